#include "cli/locate.h"

#include <string.h>

#include "base/file.h"
#include "cli/process.h"

static const char *library_under(const char *directory, struct arena *arena)
{
    static const char *const patterns[] = {
        "libc10.so",
        "lib/libc10.so",
        "torch/lib/libc10.so",
        "lib/python3*/site-packages/torch/lib/libc10.so",
        "lib/*-linux-gnu/libc10.so*",
    };
    const char *found = NULL;
    for (size_t i = 0; i < COUNT(patterns) && !found; i++)
        found = path_glob(arena, directory, patterns[i]);
    return found;
}

/* Asks where the package is without importing it. */
static tpk_error *library_of_python(const char *python, struct arena *arena, const char **ret)
{
    const char *argv[] = {
        python, "-c",
        "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])",
        NULL};
    AUTO_TEXT output = {0};
    bool succeeded = false;
    TRY(run_program(argv, &output, &succeeded));
    const char *package = text_string(&output);
    package = arena_printf(arena, "%.*s", (int)strcspn(package, "\n"), package);
    *ret = succeeded ? library_under(package, arena) : NULL;
    if (!*ret && starts_with(package, "/usr/lib/"))
        *ret = library_under("/usr", arena);
    return NULL;
}

static tpk_error *find_library(const char *given, const char **python, struct arena *arena,
                               const char **ret)
{
    const char *library = NULL;
    if (given && is_c10_library(given))
        library = given;
    else if (given)
        library = library_under(given, arena);
    if (!library && (!given || starts_with(path_base(given), "python"))) {
        *python = find_program(given ? given : "python3", arena);
        if (*python)
            TRY(library_of_python(*python, arena, &library));
    }
    if (!library && !given)
        library = library_under("/usr", arena);
    if (!library)
        return error_new(TPK_NOT_FOUND, "no PyTorch %s%s; name its libc10.so, folder or Python",
                         given ? "at " : "found", given ? given : "");
    *ret = library;
    return NULL;
}

tpk_error *locate_torch(const char *given, const char **python, struct arena *arena,
                        struct torch_install *ret)
{
    const char *library = NULL;
    TRY(find_library(given, python, arena, &library));
    AUTO_ELF file = ELF_FILE_CLOSED;
    TRY(elf_file_open(&file, library, ELF_C_READ));
    return torch_install_read(ret, &file, library, false, arena);
}
