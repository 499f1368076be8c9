/* The files that are installed with the program. */
#include "cli/cli.h"
#include "config.h"

tpk_error *find_data(const char *name, struct arena *arena, const char **ret)
{
    const char *bin = path_directory(arena, path_resolve(arena, "/proc/self/exe"));
    *ret = path_resolve(arena, arena_printf(arena, "%s/%s/%s", bin, TPK_DATA_FROM_BIN, name));
    TRY(arena_check(arena));
    return file_exists(*ret) ? NULL : error_from_errno("the installation lacks %s", *ret);
}
