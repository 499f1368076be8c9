#include "scan/stats.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/workers.h"
#include "scan/entries.h"

enum {
    BLOCK_BYTES = 1 << 18, /* so that a block stays in the cache between its copy and its scan */
    MAX_TASKS = 4096,
    MIN_BLOCKS_PER_TASK = 8,
};

/* Tasks are fixed runs of blocks, and their tallies are merged in order. */
struct job {
    const struct walk *walk;
    bool portable;
    int64_t tasks, blocks_per_task;
    struct tally *tallies;
    _Atomic int64_t next;
    atomic_bool failed;
};

static tpk_error *run_task(struct job *job, struct block *block, int64_t task)
{
    const struct walk *walk = job->walk;
    int64_t first = task * job->blocks_per_task;
    job->tallies[task] = (struct tally){0};
    for (int64_t i = first; i < first + job->blocks_per_task && i < walk->blocks && !job->failed;
         i++) {
        if (!block->on_worker && i % MIN_BLOCKS_PER_TASK == 0)
            TRY(target_poll(walk->tensor->target, (uint64_t)i, (uint64_t)walk->blocks));
        TRY(block_read(block, walk, i));
        struct tally tally = tally_block(block, walk, job->portable);
        tally_merge(&job->tallies[task], &tally);
    }
    return NULL;
}

static tpk_error *run_tasks(void *context, bool on_worker)
{
    struct job *job = context;
    AUTO_BLOCK block = {.on_worker = on_worker};
    tpk_error *error = block_init(&block, job->walk);
    for (int64_t task; !error && !job->failed && (task = job->next++) < job->tasks;)
        error = run_task(job, &block, task);
    if (error)
        job->failed = true;
    return error;
}

static tpk_error *run_job(struct job *job, int threads)
{
    tpk_error *error = run_on_threads(run_tasks, job, threads, job->tasks);
    if (error || !job->failed)
        return error;
    /* A worker could not read. Only this thread may ask the debugger, or learn why not. */
    job->failed = false;
    job->next = 0;
    return run_tasks(job, false);
}

static tpk_error *walk_stats(const struct walk *walk, struct scan_options options,
                             struct tally *ret)
{
    struct job job = {.walk = walk, .portable = options.portable};
    job.blocks_per_task =
        (walk->blocks / MAX_TASKS / MIN_BLOCKS_PER_TASK + 1) * MIN_BLOCKS_PER_TASK;
    job.tasks = (walk->blocks + job.blocks_per_task - 1) / job.blocks_per_task;
    AUTO_FREE struct tally *tallies = job.tallies = calloc((size_t)job.tasks + 1, sizeof(*tallies));
    if (!tallies)
        return error_no_memory();
    const tpk_tensor *tensor = walk->tensor;
    bool shareable = tensor->space < 0 || (tensor->space == TPK_SPACE_HOST &&
                                           target_reads_on_any_thread(tensor->target));
    TRY(run_job(&job, shareable ? options.threads : 1));
    *ret = (struct tally){0};
    for (int64_t i = 0; i < job.tasks; i++)
        tally_merge(ret, &tallies[i]);
    ret->finite *= walk->repeats;
    ret->nan *= walk->repeats;
    ret->inf *= walk->repeats;
    ret->zeros *= walk->repeats;
    ret->scatter *= (long double)walk->repeats;
    return NULL;
}

/* The stored values are scanned, and the rest counted. */
static tpk_error *sparse_stats(const struct walk *walk, struct scan_options options,
                               struct tally *ret)
{
    const struct sparse_entries *entries = walk->entries;
    tpk_tensor stored = {.target = walk->tensor->target,
                         .dtype = entries->dtype,
                         .values = VALUES_IN_MEMORY,
                         .space = SPACE_OWN,
                         .data = (uintptr_t)entries->items + offsetof(struct sparse_entry, bytes),
                         .byte_strides = &(int64_t){sizeof(struct sparse_entry)}};
    TRY(tensor_set_shape(&stored, 1, &entries->count));
    TRY(tensor_stats(&stored, options, ret));
    if (ret->nan)
        ret->first_nan = entries->items[ret->first_nan].position;
    int64_t absent = walk->tensor->numel - entries->count;
    tally_merge(ret, &(struct tally){.finite = absent, .zeros = absent});
    return NULL;
}

static tpk_error *plan(const tpk_tensor *tensor, struct walk *walk)
{
    if (tensor->dtype && tensor->dtype->kind == DTYPE_OPAQUE)
        return error_new(TPK_INVALID, "%s values are not decoded", tensor->dtype->name);
    return walk_plan(tensor, IN_MEMORY_ORDER,
                     BLOCK_BYTES / (tensor->dtype ? tensor->dtype->size : 1), walk);
}

tpk_error *tensor_stats(const tpk_tensor *tensor, struct scan_options options, struct tally *ret)
{
    struct walk walk;
    TRY(plan(tensor, &walk));
    return walk.entries ? sparse_stats(&walk, options, ret) : walk_stats(&walk, options, ret);
}

int64_t stats_cost(const tpk_tensor *tensor)
{
    enum {
        MOST_PER_ELEMENT = 256 /* beyond this stride an element costs a read, whatever the gap */
    };
    struct walk walk;
    int64_t cost;
    tpk_error *error = plan(tensor, &walk);
    if (error) {
        tpk_error_free(error);
        return 0;
    }
    int64_t stride = llabs(walk.axes[walk.rank - 1].byte_stride);
    stride = stride < tensor->dtype->size ? tensor->dtype->size
             : stride < MOST_PER_ELEMENT  ? stride
                                          : MOST_PER_ELEMENT;
    return __builtin_mul_overflow(walk.count, stride, &cost) ? INT64_MAX : cost;
}
