/* tensorpeek gdb */
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/process.h"

static tpk_error *run(int argc, char **argv, struct arena *arena)
{
    const char *loader;
    TRY(find_data(LOADER, arena, &loader));
    const char **line = ARENA_NEW(arena, const char *, (size_t)argc + 3);
    if (!line)
        return error_no_memory();
    line[0] = chosen_gdb();
    /* Before the program and any core are loaded, so that the first frame shows its tensors. */
    line[1] = "-ix";
    line[2] = loader;
    memcpy(line + 3, argv + 1, (size_t)(argc - 1) * sizeof(*line));
    execvp(line[0], (char *const *)line);
    return error_from_errno("cannot run %s", line[0]);
}

const struct subcommand gdb_command = {
    "gdb",
    "Start gdb with the printers loaded.",
    "usage: tensorpeek gdb [GDB ARGUMENTS]\n\n"
    "Starts gdb with the printers loaded. Set TENSORPEEK_GDB to run another gdb than the first\n"
    "on PATH.\n",
    run,
};
