#include "cli/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

enum {
    MAX_OUTPUT = 1 << 20,
};

static volatile sig_atomic_t interrupted, child_group;

const char *find_program(const char *name, struct arena *arena)
{
    if (strchr(name, '/'))
        return access(name, X_OK) == 0 ? name : NULL;
    for (const char *at = getenv("PATH"); at && *at; at += strspn(at, ":")) {
        int length = (int)strcspn(at, ":");
        const char *path = arena_printf(arena, "%.*s/%s", length, at, name);
        if (length && access(path, X_OK) == 0)
            return path;
        at += length;
    }
    return NULL;
}

const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *chosen_gdb(void)
{
    return setting("TENSORPEEK_GDB") ? setting("TENSORPEEK_GDB") : "gdb";
}

static void on_signal(int number)
{
    (void)number;
    interrupted = 1;
    if (child_group)
        kill(-child_group, SIGTERM);
}

/* In a group of its own, so that one signal reaches a compiler's helpers too. */
static int spawn(const char *const *argv, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int failure = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static void handle_interruptions(void (*handler)(int))
{
    static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = handler}, NULL);
}

static void do_nothing(int number)
{
    (void)number;
}

static void on_signal_insist(int number)
{
    static const struct itimerval often = {{0, 50000}, {0, 50000}};
    on_signal(number);
    setitimer(ITIMER_REAL, &often, NULL);
}

void interrupt_waits(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    handle_interruptions(on_signal_insist);
    sigaction(SIGQUIT, &(struct sigaction){.sa_handler = on_signal_insist}, NULL);
}

void catch_interruptions(void)
{
    handle_interruptions(on_signal);
}

void release_interruptions(void)
{
    handle_interruptions(SIG_DFL);
}

bool was_interrupted(void)
{
    return interrupted;
}

tpk_error *run_program(const char *const *argv, struct text *output, bool *succeeded)
{
    catch_interruptions();
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno("cannot run %s", argv[0]);
    AUTO_CLOSE int reader = ends[0];
    pid_t pid;
    int failure = spawn(argv, ends[1], &pid);
    close(ends[1]);
    errno = failure;
    if (failure)
        return error_from_errno("cannot run %s", argv[0]);
    child_group = pid;
    if (interrupted)
        kill(-pid, SIGTERM);

    char buffer[4096];
    for (ssize_t length; (length = TEMP_FAILURE_RETRY(read(reader, buffer, sizeof(buffer)))) > 0;)
        if (output->length < MAX_OUTPUT)
            text_add_bytes(output, buffer, (size_t)length);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    child_group = 0;
    if (interrupted)
        return error_cancelled();
    if (WIFSIGNALED(status))
        return error_new(TPK_SYSTEM, "%s was killed by signal %d", argv[0], WTERMSIG(status));
    *succeeded = WEXITSTATUS(status) == 0;
    return text_check(output);
}
