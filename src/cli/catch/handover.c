#include "cli/catch/handover.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/process.h"

tpk_error *write_core(int pid, const char *path)
{
    AUTO_ARENA arena = {0};
    AUTO_TEXT output = {0};
    bool succeeded;
    const char *line[] = {chosen_gdb(), "-nx",
                          "-batch",     "-readnever",
                          "-iex",       "set auto-solib-add off",
                          "-p",         arena_printf(&arena, "%d", pid),
                          "-ex",        arena_printf(&arena, "gcore %s", path),
                          NULL};
    TRY(arena_check(&arena));
    TRY(run_program(line, &output, &succeeded));
    if (succeeded && strstr(text_string(&output), "Saved corefile"))
        return NULL;
    const char *last = output.length > 1 ? memrchr(output.data, '\n', output.length - 1) : NULL;
    last = last ? last + 1 : text_string(&output);
    return error_new(TPK_SYSTEM, "gdb could not write %s: %.*s", path, (int)strcspn(last, "\n"),
                     last);
}

tpk_error *hand_to_gdb(int pid, int thread, const char *arguments)
{
    AUTO_ARENA arena = {0};
    const char *loader;
    TRY(find_data(LOADER, &arena, &loader));
    const char *line[] = {
        chosen_gdb(),
        "-q",
        "-ix",
        loader,
        "-p",
        arena_printf(&arena, "%d", pid),
        "-ex",
        arena_printf(&arena, "python import tensorpeek_gdb.caught as c; c.take_over(%d, '%s')",
                     thread, arguments),
        NULL};
    TRY(arena_check(&arena));
    posix_spawnattr_t attributes;
    sigset_t all;
    pid_t child;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    errno = posix_spawnp(&child, line[0], NULL, &attributes, (char *const *)line, environ);
    posix_spawnattr_destroy(&attributes);
    if (errno)
        return error_from_errno("cannot run %s", line[0]);
    /* The program may be our child too, and a gdb that kills it waits until it is collected. */
    for (pid_t ended; (ended = wait(NULL)) != child && (ended >= 0 || errno == EINTR);)
        continue;
    return NULL;
}
