/* Sharing a job among threads, which must never call the debugger. */
#pragma once

#include "base/error.h"

/* Takes tasks from the job until none is left. `on_worker` is false on the thread that called
 * run_on_threads, which alone may call the debugger. */
typedef tpk_error *job_runner(void *job, bool on_worker);

/* Calls `run` on this thread and on workers, and waits for them all. `threads` counts this thread
 * too; 0 means one per processor, up to 16. No more threads are used than there are tasks. Only
 * this thread's error is returned, and those of the workers are discarded. */
tpk_error *run_on_threads(job_runner *run, void *job, int threads, int64_t tasks);
