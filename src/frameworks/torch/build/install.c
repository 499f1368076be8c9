#include "frameworks/torch/build/install.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum {
    MAX_VERSION_FILE = 1 << 18,
};

/* The files that state the release. In each, the version follows the marker. */
static const struct version_file {
    enum {
        BESIDE_LIBRARY,
        AMONG_HEADERS
    } place;
    const char *pattern, *marker;
} version_files[] = {
    {BESIDE_LIBRARY, "../version.py", "__version__ = "},
    /* conda moves the library out of the package. */
    {BESIDE_LIBRARY, "python3*/site-packages/torch/version.py", "__version__ = "},
    {BESIDE_LIBRARY, "../build-version", ""},
    {BESIDE_LIBRARY, "../share/cmake/Torch/TorchConfigVersion.cmake", "set(PACKAGE_VERSION "},
    {BESIDE_LIBRARY, "cmake/Torch/TorchConfigVersion.cmake", "set(PACKAGE_VERSION "},
    {AMONG_HEADERS, "torch/headeronly/version.h", "#define TORCH_VERSION "},
    {AMONG_HEADERS, "torch/csrc/api/include/torch/version.h", "#define TORCH_VERSION "},
};

bool is_c10_library(const char *path)
{
    return starts_with(path_base(path), "libc10.so") || starts_with(path_base(path), "libc10-");
}

/* Takes in one statement of the version, such as "2.14.1+cpu", from the file `source`. If it is
 * that of a pre-release, or contradicts an earlier one, the release is unknown from then on. */
static void note_version(struct installation *install, const char *version, const char *source,
                         struct arena *arena)
{
    static const char digits[] = "0123456789";
    version += strspn(version, " \\\n\"'");
    size_t major = strspn(version, digits);
    size_t minor = version[major] == '.' ? strspn(version + major + 1, digits) : 0;
    if (major == 0 || minor == 0 || major + minor > 8 || install->why_no_release)
        return;
    const char *release = arena_printf(arena, "%.*s", (int)(major + 1 + minor), version);
    const char *suffix = version + strspn(version, "0123456789.");
    /* A nightly or a source build bears the number of a release whose layout may differ. */
    if (starts_with(suffix, "dev") || starts_with(suffix, "rc") || *suffix == 'a' || *suffix == 'b')
        install->why_no_release = arena_printf(arena, "it is a pre-release of %s", release);
    else if (install->release && strcmp(install->release, release) != 0)
        install->why_no_release = arena_printf(arena, "%s says %s, but another file says %s",
                                               path_base(source), release, install->release);
    install->release = install->why_no_release ? NULL : release;
}

static tpk_error *read_version_file(struct installation *install, const struct version_file *file,
                                    const char *directory, struct arena *arena)
{
    const char *path = directory ? path_glob(arena, directory, file->pattern) : NULL;
    if (!path)
        return NULL;
    /* If the package that holds this file has a different libc10, the file describes that one. */
    const char *sibling = arena_printf(arena, "%s/lib/libc10.so", path_directory(arena, path));
    if (file_exists(sibling) && strcmp(path_resolve(arena, sibling), install->library) != 0)
        return NULL;
    AUTO_TEXT contents = {0};
    TRY(file_read(path, MAX_VERSION_FILE, &contents));
    const char *found = strstr(text_string(&contents), file->marker);
    if (found)
        note_version(install, found + strlen(file->marker), path, arena);
    return NULL;
}

const char *torch_find_headers(const char *library_dir, struct arena *arena)
{
    const char *parent = path_directory(arena, library_dir);
    const char *grandparent = path_directory(arena, parent);
    const char *root = arena_printf(arena, "%s/include", parent);
    if (strcmp(path_base(parent), "lib") == 0) /* Debian uses lib/TRIPLET. */
        root = arena_printf(arena, "%s/include", grandparent);
    else if (strcmp(path_base(parent), "build") == 0 && !file_exists(root)) /* A source tree. */
        root = arena_printf(arena, "%s/torch/include", grandparent);
    return file_exists(arena_printf(arena, "%s/c10/core/TensorImpl.h", root)) ? root : NULL;
}

static tpk_error *read_neighbours(struct installation *install, struct arena *arena)
{
    const char *directory = path_directory(arena, install->library);
    install->include_dir = torch_find_headers(directory, arena);
    for (const struct version_file *file = version_files;
         file < version_files + COUNT(version_files); file++) {
        const char *place = file->place == BESIDE_LIBRARY ? directory : install->include_dir;
        TRY(error_drop_unless_fatal(read_version_file(install, file, place, arena)));
    }
    return NULL;
}

/* "Ss" is how the old ABI's std::string is mangled. */
static bool takes_old_string(const char *name, const char *prefix)
{
    return starts_with(name, prefix) && strstr(name, "Ss");
}

static tpk_error *describe(struct installation *install, const struct elf_file *file,
                           bool is_replaced, struct arena *arena)
{
    struct tpk_symbol singleton, vtable = {0}, constructor;
    if (!elf_file_symbol(file, UNDEFINED_TENSOR_SYMBOL, &singleton))
        return error_new(TPK_NOT_FOUND, "%s is not PyTorch's libc10", install->library);
    elf_file_symbol(file, "_ZTVN3c1010TensorImplE", &vtable);
    bool old_abi = elf_file_match_symbol(file, takes_old_string, "_ZN3c105ErrorC2E", &constructor);
    install->has_string_abi = true;
    install->cxx11 = !old_abi;
    install->class_size = singleton.size;
    install->vtable_size = vtable.size;
    /* The name of an executable and the files around it say nothing of what was linked into it. */
    if (!is_c10_library(install->library))
        return NULL;
    const char *soname_version = strstr(path_base(install->library), ".so.");
    if (soname_version)
        note_version(install, soname_version + strlen(".so."), install->library, arena);
    return is_replaced ? NULL : read_neighbours(install, arena);
}

_Static_assert((int)PART_CORE == FIRST_PART && (int)PART_COUNT <= MAX_PARTS, "see layout/recipe.h");

const struct probe_recipe torch_recipe = {
    .name = "torch",
    .title = "PyTorch",
    .schema = &torch_schema,
    .main_class = IMPL,
    .parts = torch_parts,
    .part_count = PART_COUNT,
    .file_prefix = "libc10.so",
    .file_patterns =
        (const char *const[]){
            "libc10.so",
            "lib/libc10.so",
            "torch/lib/libc10.so",
            "lib/python3*/site-packages/torch/lib/libc10.so",
            "lib/*-linux-gnu/libc10.so*",
            NULL,
        },
    .python_package = "torch",
    .describe = describe,
    .is_library = is_c10_library,
    .extra_include_dir = "torch/csrc/api/include",
    .probed_with_first = PART_BIT(PART_AUTOGRAD),
    /* The first needs nlohmann/json in recent releases, and the second Python.h and pybind11. */
    .suspects = {PART_BIT(PART_FUNCTORCH), PART_BIT(PART_PYTHON) | PART_BIT(PART_PYNODES)},
    .all_types_header = "torch/torch.h",
    /* From before the parts for the autograd graph, and from tensorpeek 0.1.0. */
    .earlier_members_hashes = (const char *const[]){"f2c78ff7", "5042c5e3", NULL},
};
