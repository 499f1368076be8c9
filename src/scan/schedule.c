#include "scan/schedule.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/workers.h"

enum {
    MAX_TASKS = 4096,
    STEP_BYTES = 1 << 21, /* a task is a whole number of steps, and each step begins with a poll */
};

struct schedule {
    const struct scan *scan;
    int64_t blocks_per_step, blocks_per_task, tasks;
    _Atomic int64_t next_task;
    atomic_bool failed;
    pthread_mutex_t lock;
};

static void divide(const struct walk *walk, struct schedule *schedule)
{
    int64_t block_bytes = walk->block_elements * walk->tensor->dtype->size;
    int64_t step = block_bytes > 0 && block_bytes < STEP_BYTES ? STEP_BYTES / block_bytes : 1;
    schedule->blocks_per_step = step;
    schedule->blocks_per_task = (walk->blocks / MAX_TASKS / step + 1) * step;
    schedule->tasks = (walk->blocks + schedule->blocks_per_task - 1) / schedule->blocks_per_task;
}

int64_t scan_task_count(const struct walk *walk)
{
    struct schedule schedule;
    divide(walk, &schedule);
    return schedule.tasks;
}

bool share_next(struct share *share)
{
    struct schedule *schedule = share->schedule;
    const struct walk *walk = schedule->scan->walks;
    if (++share->block % schedule->blocks_per_task == 0) {
        share->task = smaller(schedule->next_task++, schedule->tasks);
        share->block = share->task * schedule->blocks_per_task;
    }
    if (share->block >= walk->blocks || schedule->failed)
        return false;
    if (!share->on_worker && share->block % schedule->blocks_per_step == 0)
        share->interruption =
            target_poll(walk->tensor->target, (uint64_t)share->block, (uint64_t)walk->blocks);
    return !share->interruption;
}

void share_lock(struct share *share)
{
    pthread_mutex_lock(&share->schedule->lock);
}

void share_unlock(struct share *share)
{
    pthread_mutex_unlock(&share->schedule->lock);
}

static tpk_error *run_share(void *context, bool on_worker)
{
    struct schedule *schedule = context;
    struct share share = {.schedule = schedule, .on_worker = on_worker, .block = -1};
    tpk_error *error = schedule->scan->run(schedule->scan->job, &share);
    if (share.interruption) {
        tpk_error_free(error);
        error = share.interruption;
    }
    if (error)
        schedule->failed = true;
    return error;
}

static bool workers_can_read(const tpk_tensor *tensor)
{
    return tensor->space < 0 ||
           (tensor->space == TPK_SPACE_HOST && target_reads_on_any_thread(tensor->target));
}

tpk_error *scan_run(const struct scan *scan, int threads)
{
    struct schedule schedule = {.scan = scan, .lock = PTHREAD_MUTEX_INITIALIZER};
    divide(scan->walks, &schedule);
    for (int i = 0; i < scan->walk_count; i++)
        threads = workers_can_read(scan->walks[i].tensor) ? threads : 1;
    scan->reset(scan->job);
    tpk_error *error = run_on_threads(run_share, &schedule, threads, schedule.tasks);
    if (error || !schedule.failed)
        return error;
    schedule.failed = false;
    schedule.next_task = 0;
    scan->reset(scan->job);
    return run_share(&schedule, false);
}
