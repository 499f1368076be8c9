#include "cli/locate.h"

#include <string.h>

#include "base/file.h"
#include "cli/process.h"

static const char *library_under(const struct probe_recipe *recipe, const char *directory,
                                 struct arena *arena)
{
    const char *found = NULL;
    for (const char *const *pattern = recipe->file_patterns; *pattern && !found; pattern++)
        found = path_glob(arena, directory, *pattern);
    return found;
}

/* Asks a Python where the package is, without importing it. Gives NULL if it has none. */
static tpk_error *library_of_python(const struct probe_recipe *recipe, const char *python,
                                    struct arena *arena, const char **ret)
{
    const char *script = arena_printf(
        arena, "import importlib.util as u; print(u.find_spec('%s').submodule_search_locations[0])",
        recipe->python_package);
    const char *argv[] = {python, "-c", script, NULL};
    AUTO_TEXT output = {0};
    bool succeeded = false;
    TRY(run_program(argv, &output, &succeeded));
    const char *package = text_string(&output);
    package = arena_printf(arena, "%.*s", (int)strcspn(package, "\n"), package);
    *ret = succeeded ? library_under(recipe, package, arena) : NULL;
    /* A distribution may keep the library apart from the package, among its other libraries. */
    if (!*ret && starts_with(package, "/usr/lib/"))
        *ret = library_under(recipe, "/usr", arena);
    return NULL;
}

static tpk_error *find_library(const struct probe_recipe *recipe, const char *given,
                               const char **python, struct arena *arena, const char **ret)
{
    const char *library = NULL;
    if (given)
        library = recipe_names_library(recipe, given) ? given : library_under(recipe, given, arena);
    if (!library && recipe->python_package && (!given || starts_with(path_base(given), "python"))) {
        *python = find_program(given ? given : "python3", arena);
        if (*python)
            TRY(library_of_python(recipe, *python, arena, &library));
    }
    if (!library && !given)
        library = library_under(recipe, "/usr", arena);
    if (!library)
        return error_new(TPK_NOT_FOUND, "no %s %s%s; name its %s%s%s", recipe->title,
                         given ? "at " : "found", given ? given : "", recipe->file_prefix,
                         ends_with(recipe->file_prefix, ".so") ? "" : "*.so",
                         recipe->python_package ? ", folder or Python" : " or folder");
    *ret = library;
    return NULL;
}

tpk_error *locate_library(const struct probe_recipe *recipe, const char *given, const char **python,
                          struct arena *arena, struct installation *ret)
{
    const char *library = NULL;
    TRY(find_library(recipe, given, python, arena, &library));
    AUTO_ELF file = ELF_FILE_CLOSED;
    TRY(elf_file_open(&file, library, ELF_C_READ));
    return installation_read(recipe, &file, library, false, arena, ret);
}
