/* Traces a process and all that it starts, and passes the stops at breakpoints to their judges.
 *
 * A thread stops only for itself: the others run on while it is looked at. */
#pragma once

#include <sys/user.h>

#include "cli/catch/space.h"

struct tracee {
    int id;
    struct space *space; /* NULL until its parent has told us of it */
    /* A change of its state that was collected while we waited for something else. */
    bool has_event;
    int event;
    bool is_held;      /* it stays stopped at a finding */
    bool may_end_step; /* a step was cut short, and its SIGTRAP may be yet to come */
};

struct tracer {
    /* Set by the caller; the rest starts as zero. */
    const struct catch_options *options;
    /* Both are called while the thread is stopped. The second returns false to end the tracing. */
    void (*on_notice)(void *context, const char *notice);
    bool (*on_finding)(void *context, int pid, struct finding *finding);
    void (*on_suspended)(void); /* the first process has stopped, as for Ctrl-Z; may be NULL */
    void *context;

    int pid; /* of the first process */
    bool has_ended;
    int status; /* as wait() gives it, once it has */
    uint64_t checked;
    bool was_armed;
    int held_pid, held_thread; /* of the finding that has ended the tracing; or 0 */

    bool is_leaving;
    bool follows_late; /* a thread may have been seized without our options */
    struct array tracees;
    bool was_displaced; /* in the last wait, another task wanted our processor */
    int waits_without_polls;
};

/* Fails on a processor whose breakpoints the tracer does not know. Call it before the rest. */
tpk_error *check_processor(void);

/* Starts a program. If it cannot be run, the child says so and exits with 126 or 127. */
tpk_error *tracer_launch(struct tracer *tracer, char **argv);
tpk_error *tracer_attach(struct tracer *tracer, int pid);

/* Returns when the first process has ended, a finding has ended the tracing, or was_interrupted. */
tpk_error *tracer_run(struct tracer *tracer);

/* Takes out every breakpoint and lets every thread go. Call it even after a failure. With
 * `leaves_stopped`, the process of the finding is left as SIGSTOP would leave it. */
void tracer_leave(struct tracer *tracer, bool leaves_stopped);
/* Kills every process instead. */
void tracer_kill(struct tracer *tracer);

/* ---- For the files of this folder ---- */

struct tracee *tracee_with_id(const struct tracer *tracer, int id);
/* Waits until a thread has an event, and keeps those of the others for their turn. This moves the
 * tracees. */
tpk_error *collect_event(struct tracer *tracer, int id);
/* Deals with a SIGTRAP. If a breakpoint of ours has caused it, the thread is left ready to go on,
 * and *is_ours is set. It may instead be left held, or with an event. This moves the tracees. */
tpk_error *handle_trap(struct tracer *tracer, struct tracee *tracee, bool *is_ours);
