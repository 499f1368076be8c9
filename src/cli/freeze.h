/* Holding a process still. It is seized, not signalled, so the kernel lets it go if we die. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

struct freeze {
    struct array threads; /* of pid_t */
};

/* After a failure too, freeze_end lets go of what was seized. */
tpk_error *freeze_begin(struct freeze *freeze, int pid);
void freeze_end(struct freeze *freeze);

/* The cause of a refusal, and its cure. */
const char *why_not_traceable(int pid, struct arena *arena);
/* /proc/sys/kernel/yama/ptrace_scope; 0 without Yama. */
long ptrace_scope(void);
/* The number after `label` in a file of /proc; -1 if there is none. */
long proc_number(const char *path, const char *label);
