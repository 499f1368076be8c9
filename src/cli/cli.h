/* What the subcommands of the tensorpeek program share. */
#pragma once

#include <getopt.h>

#include "base/file.h"

enum exit_status {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_PARTIAL = 3,
    STATUS_INTERRUPTED = 130,
};

/* A command that only the program has. The others are in src/commands/. */
struct subcommand {
    const char *name, *summary, *help;
    /* argv[0] is the subcommand. Strings may be kept in the arena. */
    tpk_error *(*run)(int argc, char **argv, struct arena *arena);
};

extern const struct subcommand gdb_command, setup_command, layout_command, debug_info_command,
    doctor_command, catch_command, job_command;

/* Runs one of the library's commands on a process or a core. argv[0] is its name. */
struct command;
tpk_error *examine(const struct command *command, int argc, char **argv);

/* An error that ends the program with STATUS_USAGE. */
#define usage_error(...) error_new(TPK_INVALID, __VA_ARGS__)

/* For a command that has printed its answer: sets the exit status, and returns NULL. */
tpk_error *end_with(enum exit_status status);

/* As getopt_long, but one dash will do, as in gdb. What it does not accept goes to bad_option. */
int next_option(int argc, char **argv, const struct option *options, int *index);
tpk_error *bad_option(int option, char **argv);
/* Decimal or hexadecimal; `what` completes "'x' is not ...". */
tpk_error *parse_number(const char *text, uint64_t most, const char *what, uint64_t *ret);

#define LOADER "tensorpeek-gdb.py"
/* A file of share/tensorpeek. */
tpk_error *find_data(const char *name, struct arena *arena, const char **ret);
