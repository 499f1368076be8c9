/* tensorpeek gdb */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "cli/cli.h"
#include "cli/process.h"

/* Whether gdb's arguments choose the Debug Adapter Protocol, as -i=dap and --interpreter dap do. */
static bool asks_for_dap(int argc, char **argv)
{
    bool is_dap = false;
    for (int i = 1; i < argc; i++) {
        if (argv[i][0] != '-')
            continue;
        const char *name = argv[i] + (argv[i][1] == '-' ? 2 : 1);
        if (!*name || strcmp(name, "args") == 0)
            break; /* The rest are not gdb's options. */
        size_t length = strcspn(name, "=");
        if (length && strncmp(name, "interpreter", length) == 0) {
            const char *value = name[length] ? name + length + 1 : argv[i + 1];
            is_dap = value && strcmp(value, "dap") == 0;
        }
    }
    return is_dap;
}

static tpk_error *check_for_dap(void)
{
    const char *gdb = chosen_gdb();
    const char *test = "python import importlib.util; assert importlib.util.find_spec('gdb.dap')";
    const char *line[] = {gdb, "-nx", "-batch", "-ex", test, NULL};
    AUTO_TEXT output = {0};
    bool has_dap;
    tpk_error *error = run_program(line, &output, &has_dap);
    release_interruptions();
    if (error || has_dap)
        return error;
    return error_new(TPK_SYSTEM,
                     "%s cannot be a debug adapter: that needs gdb 14 or newer, with Python. "
                     "Choose another with TENSORPEEK_GDB, or with \"gdb\" in launch.json",
                     gdb);
}

/* Skips one DAP message on stdin. Returns false if there is none. */
static bool skip_message(void)
{
    static const char header[] = "Content-Length:";
    char line[256];
    long length = 0;
    while (fgets(line, sizeof(line), stdin) && line[0] != '\r')
        if (starts_with(line, header))
            length = strtol(line + strlen(header), NULL, 10);
    while (length > 0 && getchar() != EOF)
        length--;
    return !feof(stdin) && !ferror(stdin);
}

/* Fails an IDE's first request, which is always `initialize` with the number 1. An IDE shows that
 * to the user, whereas it hides an adapter's stderr. */
static void refuse_client(const char *message)
{
    if (isatty(STDIN_FILENO) || !skip_message())
        return;
    AUTO_TEXT response = {0};
    struct json json = {.out = &response};
    json_begin_object(&json, NULL);
    json_put_integer(&json, "seq", 1);
    json_put_string(&json, "type", "response");
    json_put_integer(&json, "request_seq", 1);
    json_put_string(&json, "command", "initialize");
    json_put_bool(&json, "success", false);
    json_put_string(&json, "message", message);
    json_end_object(&json);
    if (response.failed)
        return;
    printf("Content-Length: %zu\r\n\r\n%s", response.length, text_string(&response));
    fflush(stdout);
    /* Wait for its `disconnect`. If we ended first, it might report that instead. */
    skip_message();
}

/* Returns only if gdb cannot be started. */
static tpk_error *become_gdb(int argc, char **argv, struct arena *arena)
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

static tpk_error *run(int argc, char **argv, struct arena *arena)
{
    if (!asks_for_dap(argc, argv))
        return become_gdb(argc, argv, arena);
    tpk_error *error = check_for_dap();
    if (!error)
        error = become_gdb(argc, argv, arena);
    if (!error_is_fatal(error))
        refuse_client(tpk_error_message(error));
    return error;
}

const struct subcommand gdb_command = {
    "gdb",
    "Start gdb with the printers loaded.",
    "usage: tensorpeek gdb [GDB ARGUMENTS]\n\n"
    "Starts gdb with the printers loaded. Set TENSORPEEK_GDB to run another gdb than the first\n"
    "on PATH. With -i=dap this is a debug adapter for an IDE, which needs gdb 14 or newer.\n",
    run,
};
