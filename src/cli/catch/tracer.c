#include "cli/catch/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/process.h"

#define FOLLOW_ALL \
    (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC)

enum {
    CANNOT_RUN = 126, /* as in a shell */
    NOT_FOUND = 127,
    MAX_STATUS = 1 << 16,
    POLLS_BEFORE_SLEEP = 4000, /* a few milliseconds */
    WAITS_WITHOUT_POLLS = 500, /* after a poll that had to share the processor */
};

struct tracee *tracee_with_id(const struct tracer *tracer, int id)
{
    FOR_EACH (struct tracee, tracee, &tracer->tracees)
        if (tracee->id == id)
            return tracee;
    return NULL;
}

static void set_space(struct tracee *tracee, struct space *space)
{
    struct space *earlier = tracee->space;
    if ((tracee->space = space))
        space->users++;
    if (!earlier)
        return;
    judge_forget_thread(&earlier->judge, (uint64_t)tracee->id);
    if (--earlier->users == 0)
        space_free(earlier);
}

/* These two move the other tracees. */
static tpk_error *add_tracee(struct tracer *tracer, int id, struct tracee **ret)
{
    if (!tracee_with_id(tracer, id))
        TRY(ARRAY_PUSH(&tracer->tracees, struct tracee, .id = id));
    *ret = tracee_with_id(tracer, id);
    return NULL;
}

static void drop_tracee(struct tracer *tracer, struct tracee *tracee)
{
    set_space(tracee, NULL);
    *tracee = ((struct tracee *)tracer->tracees.items)[--tracer->tracees.count];
}

static tpk_error *give_new_space(struct tracer *tracer, struct tracee *tracee,
                                 const struct space *parent)
{
    struct space *space = NULL;
    tpk_error *error = space_create(tracee->id, parent, tracer->options, &space);
    if (space)
        set_space(tracee, space);
    if (space && tracer->is_leaving)
        space_disarm(space);
    return error;
}

tpk_error *tracer_launch(struct tracer *tracer, char **argv)
{
    struct tracee *tracee;
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0 || (tracer->pid = fork()) < 0)
        return error_from_errno("cannot start %s", argv[0]);
    if (tracer->pid == 0) {
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) != 1)
            _exit(CANNOT_RUN);
        execvp(argv[0], argv);
        int cause = errno;
        fprintf(stderr, "tensorpeek: cannot run %s: %s\n", argv[0], strerror(cause));
        _exit(cause == ENOENT ? NOT_FOUND : CANNOT_RUN);
    }
    close(gate[0]);
    AUTO_CLOSE int opener = gate[1];
    AUTO_ARENA arena = {0};
    /* If we are killed, the next breakpoint would kill the program anyway, and leave a core. */
    if (ptrace(PTRACE_SEIZE, tracer->pid, NULL, FOLLOW_ALL | PTRACE_O_EXITKILL) != 0)
        return error_new(TPK_SYSTEM, "%s", why_not_traceable(tracer->pid, &arena));
    TRY(add_tracee(tracer, tracer->pid, &tracee));
    TRY(give_new_space(tracer, tracee, NULL));
    return write(opener, "", 1) == 1 ? NULL : error_from_errno("cannot start %s", argv[0]);
}

/* Every thread is held until all are ours, so that none can meet a breakpoint untraced. */
tpk_error *tracer_attach(struct tracer *tracer, int pid)
{
    CLEANUP(freeze_end) struct freeze freeze = {0};
    struct space *space = NULL;
    tracer->pid = pid;
    TRY(freeze_begin(&freeze, pid));
    FOR_EACH (pid_t, thread, &freeze.threads) {
        struct tracee *tracee;
        /* This fails for a thread that is stuck in the kernel, which gets them when it stops. */
        ptrace(PTRACE_SETOPTIONS, *thread, NULL, FOLLOW_ALL);
        if (!space)
            TRY(space_create(pid, NULL, tracer->options, &space));
        TRY(add_tracee(tracer, *thread, &tracee));
        set_space(tracee, space);
    }
    freeze.threads.count = 0;
    tracer->follows_late = true;
    TRY(space_watch_loader(space));
    TRY(space_arm(space));
    tracer->was_armed = space->shared != NULL;
    return NULL;
}

/* Another stop may come between a breakpoint and its SIGTRAP. */
static bool has_trap_pending(int thread)
{
    AUTO_ARENA arena = {0};
    AUTO_TEXT status = {0};
    tpk_error_free(file_read(arena_printf(&arena, "/proc/%d/task/%d/status", thread, thread),
                             MAX_STATUS, &status));
    const char *pending = strstr(text_string(&status), "\nSigPnd:"),
               *blocked = strstr(text_string(&status), "\nSigBlk:");
    return pending && blocked &&
           strtoull(pending + strlen("\nSigPnd:"), NULL, 16) &
               ~strtoull(blocked + strlen("\nSigBlk:"), NULL, 16) & UINT64_C(1) << (SIGTRAP - 1);
}

/* `request` is how it would go on if we stayed. */
static void resume(struct tracer *tracer, struct tracee *tracee, int request, int signal)
{
    if (tracer->is_leaving && !has_trap_pending(tracee->id)) {
        /* If this fails, the thread is dying, and its end is yet to be collected. */
        if (ptrace(PTRACE_DETACH, tracee->id, NULL, (void *)(intptr_t)signal) == 0)
            drop_tracee(tracer, tracee);
        return;
    }
    ptrace(tracer->is_leaving ? PTRACE_CONT : (enum __ptrace_request)request, tracee->id, NULL,
           (void *)(intptr_t)signal);
}

static tpk_error *on_new_task(struct tracer *tracer, int parent, int event)
{
    struct space *space = tracee_with_id(tracer, parent)->space;
    struct tracee *child;
    unsigned long id;
    if (ptrace(PTRACE_GETEVENTMSG, parent, NULL, &id) != 0)
        return NULL;
    TRY(add_tracee(tracer, (int)id, &child));
    if (event == PTRACE_EVENT_FORK)
        return give_new_space(tracer, child, space);
    /* After vfork, the child is in its parent's memory until it calls exec. */
    set_space(child, space);
    return NULL;
}

/* The thread that has called exec takes the number of the process, and the others are gone. */
static tpk_error *on_exec(struct tracer *tracer, int pid)
{
    unsigned long former = (unsigned long)pid;
    ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former);
    if ((int)former != pid && tracee_with_id(tracer, (int)former))
        drop_tracee(tracer, tracee_with_id(tracer, (int)former));
    struct tracee *tracee = tracee_with_id(tracer, pid);
    TRY(give_new_space(tracer, tracee, NULL));
    return tracer->is_leaving ? NULL : space_watch_loader(tracee->space);
}

static tpk_error *on_stop(struct tracer *tracer, struct tracee *tracee, int status)
{
    int id = tracee->id, event = status >> 16, signal = WSTOPSIG(status), request = PTRACE_CONT;
    bool is_ours = event != 0;
    tpk_error *error = NULL;
    if (event == PTRACE_EVENT_STOP && tracer->follows_late)
        ptrace(PTRACE_SETOPTIONS, id, NULL, FOLLOW_ALL);
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
        request = PTRACE_LISTEN; /* The whole process has been stopped, as by Ctrl-Z. */
    else if (event == PTRACE_EVENT_EXEC)
        error = on_exec(tracer, id);
    else if (event && event != PTRACE_EVENT_STOP)
        error = on_new_task(tracer, id, event);
    else if (!event && signal == SIGTRAP)
        error = handle_trap(tracer, tracee, &is_ours);
    tracee = tracee_with_id(tracer, id);
    if (!tracee->is_held && !tracee->has_event)
        resume(tracer, tracee, request, is_ours ? 0 : signal);
    if (request == PTRACE_LISTEN && id == tracer->pid && tracer->on_suspended)
        tracer->on_suspended();
    /* Any other failure means that the process has just been killed. */
    return error_drop_unless_fatal(error);
}

/* How often another task has taken our processor. */
static long times_displaced(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

/* Waking a processor that has gone idle costs several times as much as the stop itself, and most
 * stops follow the last closely. So this keeps ours awake for a while, unless others want it. */
static pid_t wait_for_any(struct tracer *tracer, int *status)
{
    if (tracer->waits_without_polls > 0) {
        tracer->waits_without_polls--;
        return waitpid(-1, status, __WALL);
    }
    long displaced = times_displaced();
    pid_t found = waitpid(-1, status, __WALL | WNOHANG);
    for (int i = 0; found == 0 && i < POLLS_BEFORE_SLEEP; i++) {
        sched_yield();
        if (times_displaced() != displaced) {
            /* Once may be the kernel's own work. */
            tracer->waits_without_polls = tracer->was_displaced ? WAITS_WITHOUT_POLLS : 0;
            break;
        }
        found = waitpid(-1, status, __WALL | WNOHANG);
    }
    tracer->was_displaced = times_displaced() != displaced;
    /* A signal that came during the polls would not end the sleep. */
    errno = found ? errno : EINTR;
    return found ? found : was_interrupted() ? -1 : waitpid(-1, status, __WALL);
}

/* To wait for that thread alone could take for ever: if its process is killed meanwhile, the end of
 * the first thread is told only once those of the others have been collected. */
tpk_error *collect_event(struct tracer *tracer, int id)
{
    const struct space *space = tracee_with_id(tracer, id)->space;
    while (!tracee_with_id(tracer, id)->has_event) {
        struct tracee *tracee;
        int status;
        pid_t found = waitpid(-1, &status, __WALL);
        if (found < 0 && errno == EINTR)
            continue;
        if (found < 0)
            break;
        TRY(add_tracee(tracer, found, &tracee));
        tracee->has_event = true;
        tracee->event = status;
        /* The thread may be the one that has called exec, and so has lost its number. */
        if (status >> 16 == PTRACE_EVENT_EXEC && tracee->space == space)
            break;
    }
    return NULL;
}

/* Deals with one event. *is_done is set if there will be no more. */
static tpk_error *take_event(struct tracer *tracer, bool *is_done)
{
    struct tracee *tracee = NULL;
    int status = 0;
    FOR_EACH (struct tracee, waiting, &tracer->tracees)
        if (waiting->has_event && (waiting->space || !WIFSTOPPED(waiting->event)))
            tracee = waiting;
    if (tracee) {
        status = tracee->event;
    } else {
        pid_t id = wait_for_any(tracer, &status);
        *is_done = id < 0 && errno != EINTR;
        if (id < 0)
            return NULL;
        TRY(add_tracee(tracer, id, &tracee));
    }
    tracee->has_event = false;
    if (WIFSTOPPED(status) && tracee->space)
        return on_stop(tracer, tracee, status);
    if (WIFSTOPPED(status)) {
        /* A new thread's first stop may come before its parent's. */
        tracee->has_event = true;
        tracee->event = status;
        return NULL;
    }
    if (tracee->id == tracer->pid) {
        tracer->has_ended = true;
        tracer->status = status;
    }
    drop_tracee(tracer, tracee);
    return NULL;
}

tpk_error *tracer_run(struct tracer *tracer)
{
    tpk_error *error = NULL;
    for (bool is_done = false;
         !error && !is_done && !tracer->has_ended && !tracer->held_pid && !was_interrupted();)
        error = take_event(tracer, &is_done);
    if (!was_interrupted())
        return error;
    tpk_error_free(error);
    return NULL;
}

/* A process's first thread that has ended before the others tells of it only after they have. */
static bool can_stop(const struct tracee *tracee)
{
    AUTO_ARENA arena = {0};
    AUTO_TEXT status = {0};
    tpk_error_free(
        file_read(arena_printf(&arena, "/proc/%d/task/%d/status", tracee->id, tracee->id),
                  MAX_STATUS, &status));
    return tracee->has_event || strstr(text_string(&status), "\nVmSize:");
}

static bool waits_for_any(const struct tracer *tracer)
{
    FOR_EACH (struct tracee, tracee, &tracer->tracees)
        if (tracee->space && !tracee->is_held && can_stop(tracee))
            return true;
    return false;
}

static void drop_all(struct tracer *tracer)
{
    while (tracer->tracees.count)
        drop_tracee(tracer, tracer->tracees.items);
    array_free(&tracer->tracees);
}

void tracer_leave(struct tracer *tracer, bool leaves_stopped)
{
    tracer->is_leaving = true;
    FOR_EACH (struct tracee, tracee, &tracer->tracees) {
        if (tracee->space)
            space_disarm(tracee->space);
        if (!tracee->is_held && !tracee->has_event)
            ptrace(PTRACE_INTERRUPT, tracee->id, NULL, NULL);
    }
    for (bool is_done = false; !is_done && waits_for_any(tracer);)
        tpk_error_free(take_event(tracer, &is_done));
    if (tracer->held_thread)
        ptrace(PTRACE_DETACH, tracer->held_thread, NULL,
               (void *)(intptr_t)(leaves_stopped ? SIGSTOP : 0));
    drop_all(tracer);
}

void tracer_kill(struct tracer *tracer)
{
    FOR_EACH (struct tracee, tracee, &tracer->tracees)
        kill(tracee->id, SIGKILL);
    while (!tracer->has_ended) {
        pid_t id = waitpid(-1, &tracer->status, __WALL);
        tracer->has_ended =
            (id == tracer->pid && !WIFSTOPPED(tracer->status)) || (id < 0 && errno != EINTR);
    }
    drop_all(tracer);
}
