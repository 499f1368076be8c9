#include "frameworks/torch/build/install.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum {
    MAX_VERSION_FILE = 1 << 18,
};

/* A file that states the release, after `marker`. */
static const struct witness {
    enum {
        BESIDE_LIBRARY,
        AMONG_HEADERS
    } place;
    const char *pattern, *marker;
} witnesses[] = {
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

/* Takes in one statement of the version, such as "2.14.1+cpu". */
static void hear_version(struct torch_install *install, const char *version, const char *source,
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

static tpk_error *hear_witness(struct torch_install *install, const struct witness *witness,
                               const char *directory, struct arena *arena)
{
    const char *path = directory ? path_glob(arena, directory, witness->pattern) : NULL;
    if (!path)
        return NULL;
    /* A copy of the package that has a library of its own speaks for that one. */
    const char *sibling = arena_printf(arena, "%s/lib/libc10.so", path_directory(arena, path));
    if (file_exists(sibling) && strcmp(path_resolve(arena, sibling), install->library) != 0)
        return NULL;
    AUTO_TEXT contents = {0};
    TRY(file_read(path, MAX_VERSION_FILE, &contents));
    const char *found = strstr(text_string(&contents), witness->marker);
    if (found)
        hear_version(install, found + strlen(witness->marker), path, arena);
    return NULL;
}

static const char *find_headers(const char *library_dir, struct arena *arena)
{
    const char *parent = path_directory(arena, library_dir);
    const char *grandparent = path_directory(arena, parent);
    const char *root = arena_printf(arena, "%s/include", parent);
    if (strcmp(path_base(parent), "lib") == 0) /* Debian's lib/TRIPLET */
        root = arena_printf(arena, "%s/include", grandparent);
    else if (strcmp(path_base(parent), "build") == 0 && !file_exists(root)) /* a source tree */
        root = arena_printf(arena, "%s/torch/include", grandparent);
    return file_exists(arena_printf(arena, "%s/c10/core/TensorImpl.h", root)) ? root : NULL;
}

static tpk_error *read_neighbours(struct torch_install *install, struct arena *arena)
{
    const char *directory = path_directory(arena, install->library);
    install->include_dir = find_headers(directory, arena);
    for (const struct witness *witness = witnesses; witness < witnesses + COUNT(witnesses);
         witness++) {
        const char *place = witness->place == BESIDE_LIBRARY ? directory : install->include_dir;
        TRY(error_keep_fatal(hear_witness(install, witness, place, arena)));
    }
    return NULL;
}

static bool takes_old_string(const char *name, const char *prefix)
{
    return starts_with(name, prefix) && strstr(name, "Ss");
}

tpk_error *torch_install_read(struct torch_install *ret, const struct elf_file *file,
                              const char *path, bool is_replaced, struct arena *arena)
{
    struct tpk_symbol singleton, vtable = {0}, constructor;
    if (!elf_file_symbol(file, UNDEFINED_TENSOR_SYMBOL, &singleton))
        return error_new(TPK_NOT_FOUND, "%s is not PyTorch's libc10", path);
    elf_file_symbol(file, "_ZTVN3c1010TensorImplE", &vtable);
    bool old_abi = elf_file_match_symbol(file, takes_old_string, "_ZN3c105ErrorC2E", &constructor);
    unsigned machine = file->header.e_machine;
    struct torch_install install = {
        .library = is_replaced ? arena_copy(arena, path) : path_resolve(arena, path),
        .cxx11 = !old_abi,
        .machine = machine == EM_X86_64    ? "x86_64"
                   : machine == EM_AARCH64 ? "aarch64"
                                           : arena_printf(arena, "elf-%u", machine),
        .build_id = elf_file_build_id(file, arena),
        .impl_size = singleton.size,
        .vtable_size = vtable.size,
    };
    /* The name of an executable and the files around it say nothing of what was linked into it. */
    const char *soname_version = strstr(path_base(install.library), ".so.");
    if (is_c10_library(install.library) && soname_version)
        hear_version(&install, soname_version + strlen(".so."), install.library, arena);
    if (is_c10_library(install.library) && !is_replaced)
        TRY(read_neighbours(&install, arena));
    if (!install.release && !install.why_no_release)
        install.why_no_release = is_replaced
                                     ? "it was removed or upgraded after the process loaded it"
                                     : "no file installed with it names the release";
    TRY(arena_check(arena));
    *ret = install;
    return NULL;
}
