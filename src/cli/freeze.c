#include "cli/freeze.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

enum {
    MAX_STATUS = 1 << 16,
    PAUSE_NANOSECONDS = 50 * 1000,
    MOST_PAUSES = 5000,
};

long proc_number(const char *path, const char *label)
{
    AUTO_TEXT contents = {0};
    tpk_error_free(file_read(path, MAX_STATUS, &contents));
    const char *found = contents.length ? strstr(contents.data, label) : NULL;
    return found ? strtol(found + strlen(label), NULL, 10) : -1;
}

long ptrace_scope(void)
{
    long scope = proc_number("/proc/sys/kernel/yama/ptrace_scope", "");
    return scope < 0 ? 0 : scope;
}

const char *why_not_traceable(int pid, struct arena *arena)
{
    const char *status = arena_printf(arena, "/proc/%d/status", pid), *cure;
    long tracer = proc_number(status, "\nTracerPid:"), owner = proc_number(status, "\nUid:");
    if (owner < 0)
        return arena_printf(arena, "there is no process %d", pid);
    if (tracer > 0)
        cure = arena_printf(arena,
                            "process %ld traces it already; detach that, or if it is gdb, "
                            "use `tensor list` there",
                            tracer);
    else if (ptrace_scope() >= 3)
        cure = "kernel.yama.ptrace_scope is 3, which bars it until a reboot; take a core with "
               "`kill -ABRT`, if the process may end";
    else if (geteuid() != 0 && owner != (long)geteuid())
        cure = "it belongs to another user; run as that user, or with sudo";
    else if (geteuid() != 0 && ptrace_scope() > 0)
        cure = "Yama restricts ptrace; use sudo, or `sudo sysctl kernel.yama.ptrace_scope=0`";
    else
        cure = "use sudo; a container needs --cap-add=SYS_PTRACE";
    return arena_printf(arena, "ptrace of process %d was refused: %s", pid, cure);
}

static bool holds(const struct freeze *freeze, pid_t thread)
{
    FOR_EACH (pid_t, held, &freeze->threads)
        if (*held == thread)
            return true;
    return false;
}

/* The stop is looked at but not collected: a signal that it holds then survives our death. */
static bool has_stopped(pid_t thread, int *signal)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)thread, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return true;
    *signal = info.si_code == CLD_TRAPPED && info.si_status >> 8 == 0 ? info.si_status : 0;
    return info.si_pid != 0;
}

static bool is_dead(int pid, pid_t thread)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/status", pid, thread);
    return proc_number(path, "\nVmSize:") < 0;
}

static tpk_error *seize(struct freeze *freeze, int pid, pid_t thread)
{
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0) {
        AUTO_ARENA arena = {0};
        bool gone = errno == ESRCH || is_dead(pid, thread);
        return gone ? NULL : error_new(TPK_SYSTEM, "%s", why_not_traceable(pid, &arena));
    }
    TRY(ARRAY_PUSH(&freeze->threads, pid_t, thread));
    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    return NULL;
}

static tpk_error *seize_new_threads(struct freeze *freeze, int pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    DIR *tasks = opendir(path);
    if (!tasks)
        return error_new(TPK_NOT_FOUND, "process %d has ended", pid);
    tpk_error *error = NULL;
    for (const struct dirent *task; !error && (task = readdir(tasks));) {
        pid_t thread = (pid_t)strtol(task->d_name, NULL, 10);
        if (thread > 0 && !holds(freeze, thread))
            error = seize(freeze, pid, thread);
    }
    closedir(tasks);
    return error;
}

static void mask_suspension(int how)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    sigprocmask(how, &signals, NULL);
}

tpk_error *freeze_begin(struct freeze *freeze, int pid)
{
    mask_suspension(SIG_BLOCK); /* Ctrl-Z would leave the process stopped with us */
    int pauses = 0, signal;
    /* Until a thread has stopped, it can start another. */
    for (size_t before = 0;; before = freeze->threads.count) {
        TRY(seize_new_threads(freeze, pid));
        if (freeze->threads.count == before)
            return before ? NULL : error_new(TPK_NOT_FOUND, "process %d has ended", pid);
        /* One that is stuck in the kernel will stop before it runs any of the program. */
        FOR_EACH (pid_t, thread, &freeze->threads)
            while (!has_stopped(*thread, &signal) && pauses++ < MOST_PAUSES)
                nanosleep(&(struct timespec){0, PAUSE_NANOSECONDS}, NULL);
    }
}

void freeze_end(struct freeze *freeze)
{
    FOR_EACH (pid_t, thread, &freeze->threads) {
        int signal = 0;
        /* One that has not stopped is let go when we exit. */
        if (has_stopped(*thread, &signal))
            ptrace(PTRACE_DETACH, *thread, NULL, (void *)(intptr_t)signal);
    }
    array_free(&freeze->threads);
    mask_suspension(SIG_UNBLOCK);
}
