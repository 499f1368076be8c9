#include "scan/stats.h"

#include <stdlib.h>
#include <string.h>

#include "scan/entries.h"
#include "scan/first_nan.h"
#include "scan/kernels.h"

enum {
    BLOCK_BYTES = 1 << 18, /* so that a block stays in the cache between its copy and its scan */
};

_Static_assert((int)BLOCK_BYTES <= (int)MAX_KERNEL_COUNT, "a kernel takes a whole block");

struct job {
    const struct walk *walk;
    struct value_decoder decoder;
    int64_t tasks;
    bool with_fingerprint;
    struct tally *tallies; /* one for each task, to be merged in order */
};

static void clear_tallies(void *context)
{
    struct job *job = context;
    memset(job->tallies, 0, (size_t)job->tasks * sizeof(*job->tallies));
}

static uint64_t mix(uint64_t state, uint64_t word)
{
    state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return state ^ state >> 32;
}

/* Four chains run side by side, since one would take longer than the statistics do. */
static uint64_t fingerprint_of(const unsigned char *bytes, size_t length, uint64_t seed)
{
    uint64_t chains[4] = {0}, words[COUNT(chains)];
    for (size_t at = 0; at < length; at += sizeof(words)) {
        if (length - at >= sizeof(words))
            memcpy(words, bytes + at, sizeof(words));
        else
            memcpy(memset(words, 0, sizeof(words)), bytes + at, length - at);
#pragma GCC unroll 4
        for (size_t i = 0; i < COUNT(chains); i++)
            chains[i] = mix(chains[i], words[i]);
    }
    for (size_t i = 0; i < COUNT(chains); i++)
        seed = mix(seed + 1, chains[i]);
    return seed;
}

/* The same bytes are other values in a transposed, conjugated or negated view. */
static uint64_t mix_view(uint64_t state, const struct walk *walk)
{
    for (int axis = 0; axis < walk->rank; axis++)
        state = mix(state + 1, (uint64_t)walk->axes[axis].weight);
    return mix(state + 1, 2U * walk->tensor->conjugated + walk->tensor->negated);
}

static tpk_error *tally_share(void *context, struct share *share)
{
    struct job *job = context;
    AUTO_BLOCK block = {.on_worker = share->on_worker};
    TRY(block_init(&block, job->walk));
    /* Only the earliest NaN of all is wanted, so each tally gets the earliest that this thread has
     * seen, which spares most blocks the search. */
    int64_t first_nan = INT64_MAX;
    while (share_next(share)) {
        TRY(block_read(&block, job->walk, share->block));
        struct tally tally =
            tally_elements(&job->decoder, (struct elements){block.bytes, block.count, block.first});
        if (tally.nan)
            find_first_nan(&block, job->walk, &job->decoder, &first_nan);
        tally.first_nan = first_nan;
        if (job->with_fingerprint)
            tally.fingerprint =
                fingerprint_of(block.bytes, (size_t)block.count * job->walk->tensor->dtype->size,
                               (uint64_t)share->block);
        tally_merge(&job->tallies[share->task], &tally);
    }
    return NULL;
}

static tpk_error *walk_stats(const struct walk *walk, struct scan_options options,
                             struct tally *ret)
{
    struct job job = {
        .walk = walk, .tasks = scan_task_count(walk), .with_fingerprint = options.with_fingerprint};
    TRY(value_decoder_init(&job.decoder, walk->tensor, options.portable));
    AUTO_FREE struct tally *tallies = job.tallies = calloc((size_t)job.tasks + 1, sizeof(*tallies));
    if (!tallies)
        return error_no_memory();
    TRY(scan_run(&(struct scan){walk, 1, &job, clear_tallies, tally_share}, options.threads));
    *ret = (struct tally){0};
    for (int64_t i = 0; i < job.tasks; i++)
        tally_merge(ret, &tallies[i]);
    if (options.with_fingerprint)
        ret->fingerprint = mix_view(ret->fingerprint, walk);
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
    for (int64_t i = 0; options.with_fingerprint && i < entries->count; i++)
        ret->fingerprint = mix(ret->fingerprint + 1, (uint64_t)entries->items[i].position);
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
    return walk_plan(tensor, IN_MEMORY_ORDER, BLOCK_BYTES / element_size(tensor), walk);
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
