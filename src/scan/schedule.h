/* Sharing the blocks of a walk among threads. A task is a fixed run of blocks, whichever thread
 * takes it, so results that are merged task by task do not depend on the number of threads. */
#pragma once

#include "scan/walk.h"

struct scan_options {
    int threads;           /* 0 for one per processor, up to 16 */
    bool portable;         /* use no instructions that the processor might lack */
    bool with_fingerprint; /* for tensor_stats; see struct tally */
};

/* One thread's way through the blocks. */
struct share {
    struct schedule *schedule;
    bool on_worker; /* so the debugger must not be called */
    int64_t task, block;
    tpk_error *interruption;
};

/* Moves to the thread's next block, and on the calling thread polls the target now and then. False
 * when no block is left, or when the scan has failed or been interrupted. */
bool share_next(struct share *share);

struct scan {
    const struct walk *walks; /* they have the same blocks, and all are read */
    int walk_count;
    void *job; /* for the two functions */
    /* Clears the job's results. */
    void (*reset)(void *job);
    /* Runs once on each thread, and takes blocks until share_next has none. */
    tpk_error *(*run)(void *job, struct share *share);
};

/* If a worker fails, all is done again on the calling thread, which alone may ask the debugger for
 * bytes or for the cause. After a failure the job's results mean nothing. */
tpk_error *scan_run(const struct scan *scan, int threads);

/* At most 4096. */
int64_t scan_task_count(const struct walk *walk);

/* Between these, a thread may add what it has found to the job's results. */
void share_lock(struct share *share);
void share_unlock(struct share *share);
