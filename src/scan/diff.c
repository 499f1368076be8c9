#include "scan/diff.h"

#include <string.h>

#include "scan/earliest.h"

enum {
    BLOCK_BYTES = 1 << 17, /* on each side, so that both stay in the cache */
    TILE_BYTES = 1 << 22,  /* on each side, if their orders in memory differ */
};

struct findings {
    struct difference difference;
    /* The distance by which the worst pair was chosen, which compare_quickly may have rounded. */
    long double furthest;
};

#define NO_FINDINGS \
    ((struct findings){.difference = {.first.position = INT64_MAX, .worst.position = INT64_MAX}})

struct job {
    struct walk walks[2];
    struct comparison comparison;
    bool same_bytes_agree;
    struct findings findings;
};

/* One thread's pair of blocks. */
struct pair {
    const struct job *job;
    struct block blocks[2];
    bool needs_exactness; /* compare_quickly has refused a part of these blocks */
    long double sought;   /* the least distance that a search is after */
};

static void pair_deinit(struct pair *pair)
{
    block_deinit(&pair->blocks[0]);
    block_deinit(&pair->blocks[1]);
}

static struct verdict compare_stretch(struct pair *pair, struct stretch stretch)
{
    const struct job *job = pair->job;
    struct decoded rooms[2];
    struct elements a = block_elements(&pair->blocks[0], &job->walks[0], stretch, &rooms[0]),
                    b = block_elements(&pair->blocks[1], &job->walks[1], stretch, &rooms[1]);
    struct verdict verdict = {0};
    if (job->same_bytes_agree &&
        memcmp(a.bytes, b.bytes, (size_t)a.count * job->walks[0].tensor->dtype->size) == 0)
        return verdict;
    if (!pair->needs_exactness && compare_quickly(&job->comparison, a, b, &verdict))
        return verdict;
    pair->needs_exactness = true;
    return compare_exactly(&job->comparison, a, b);
}

/* One way of comparing judges the whole block, so that a search finds the distance given here. */
static struct verdict compare_blocks(struct pair *pair)
{
    struct verdict total = {0};
    int64_t count = pair->blocks[0].count;
    bool began_exactly = pair->needs_exactness;
    for (int64_t first = 0; first < count; first += DECODED_AT_ONCE) {
        struct verdict verdict = compare_stretch(
            pair, (struct stretch){first, 1, smaller(DECODED_AT_ONCE, count - first)});
        if (pair->needs_exactness != began_exactly)
            return compare_blocks(pair);
        total.count += verdict.count;
        total.furthest = verdict.furthest > total.furthest ? verdict.furthest : total.furthest;
    }
    return total;
}

static bool holds_sought_pair(void *context, struct stretch stretch)
{
    struct pair *pair = context;
    struct verdict verdict = compare_stretch(pair, stretch);
    return verdict.count && verdict.furthest >= pair->sought;
}

/* Replaces `mismatch` with the blocks' earliest that is at least `distance` apart, if that comes
 * before `position`. */
static void seek(struct pair *pair, long double distance, int64_t position,
                 struct mismatch *mismatch)
{
    const struct job *job = pair->job;
    pair->sought = distance;
    int64_t nth = block_find_earliest(&pair->blocks[0], &job->walks[0], holds_sought_pair, pair,
                                      DECODED_AT_ONCE, &position);
    if (nth < 0)
        return;
    struct stretch one = {nth, 1, 1};
    *mismatch =
        describe_pair(&job->comparison, block_elements(&pair->blocks[0], &job->walks[0], one, NULL),
                      block_elements(&pair->blocks[1], &job->walks[1], one, NULL));
    mismatch->position = position;
}

static void examine_blocks(struct pair *pair, struct findings *findings)
{
    struct difference *difference = &findings->difference;
    pair->needs_exactness = false;
    struct verdict verdict = compare_blocks(pair);
    if (verdict.count == 0)
        return;
    difference->count += verdict.count;
    seek(pair, 0, difference->first.position, &difference->first);
    if (verdict.furthest < findings->furthest)
        return;
    bool ties = verdict.furthest == findings->furthest;
    seek(pair, verdict.furthest, ties ? difference->worst.position : INT64_MAX, &difference->worst);
    findings->furthest = verdict.furthest;
}

static void merge_findings(struct findings *into, const struct findings *other)
{
    const struct difference *more = &other->difference;
    into->difference.count += more->count;
    if (more->first.position < into->difference.first.position)
        into->difference.first = more->first;
    if (other->furthest > into->furthest ||
        (other->furthest == into->furthest &&
         more->worst.position < into->difference.worst.position)) {
        into->difference.worst = more->worst;
        into->furthest = other->furthest;
    }
}

static void clear_findings(void *context)
{
    ((struct job *)context)->findings = NO_FINDINGS;
}

static tpk_error *compare_share(void *context, struct share *share)
{
    struct job *job = context;
    struct findings findings = NO_FINDINGS;
    CLEANUP(pair_deinit) struct pair pair = {.job = job};
    for (int side = 0; side < 2; side++) {
        pair.blocks[side].on_worker = share->on_worker;
        TRY(block_init(&pair.blocks[side], &job->walks[side]));
    }
    while (share_next(share)) {
        for (int side = 0; side < 2; side++)
            TRY(block_read(&pair.blocks[side], &job->walks[side], share->block));
        examine_blocks(&pair, &findings);
    }
    share_lock(share);
    merge_findings(&job->findings, &findings);
    share_unlock(share);
    return NULL;
}

tpk_error *tensor_diff(const tpk_tensor *a, const tpk_tensor *b, struct tolerance tolerance,
                       struct difference *ret, struct scan_options options)
{
    struct job job = {.comparison.tolerance = tolerance};
    int64_t size = element_size(a) > element_size(b) ? element_size(a) : element_size(b);
    int64_t tile = TILE_BYTES / size;
    TRY(walk_plan_pair(a, b, (struct tiling){BLOCK_BYTES / size, tile, square_side(tile)},
                       job.walks));
    a = job.walks[0].tensor;
    b = job.walks[1].tensor;
    TRY(value_decoder_init(&job.comparison.sides[0], a, options.portable));
    TRY(value_decoder_init(&job.comparison.sides[1], b, options.portable));
    job.same_bytes_agree = a->dtype == b->dtype && !a->quantization && !b->quantization;
    TRY(scan_run(&(struct scan){job.walks, 2, &job, clear_findings, compare_share},
                 options.threads));
    *ret = job.findings.difference.count ? job.findings.difference : (struct difference){0};
    return NULL;
}
