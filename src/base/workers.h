/* Sharing a job among threads, which must never call the debugger. */
#pragma once

#include "base/error.h"

/* Takes tasks from the job until none is left. */
typedef tpk_error *job_runner(void *job, bool on_worker);

/* Runs it on this thread and on workers: `threads` in all (0 for one per processor, up to 16), and
 * no more than there are tasks. Only this thread's error is returned. */
tpk_error *run_on_threads(job_runner *run, void *job, int threads, int64_t tasks);
