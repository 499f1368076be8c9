/* What the subcommands of the tensorpeek program share. */
#pragma once

#include "base/file.h"

enum exit_status {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_INTERRUPTED = 130,
};

struct command {
    const char *name, *summary, *help;
    /* argv[0] is the subcommand. Strings may be kept in the arena. */
    tpk_error *(*run)(int argc, char **argv, struct arena *arena);
};

extern const struct command gdb_command, setup_command, layout_command;

/* An error that ends the program with STATUS_USAGE. */
#define usage_error(...) error_new(TPK_INVALID, __VA_ARGS__)

/* The installed tensorpeek-gdb.py. */
tpk_error *find_loader(struct arena *arena, const char **ret);
