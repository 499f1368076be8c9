#include "target/search.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/workers.h"
#include "target/filler.h"
#include "target/process.h"

enum {
    PIECE = 1 << 18, /* stays in the cache between its copy and its search */
    BLOCK = 64,      /* words that are ruled out at once; then a group at a time */
    GROUP = 8,
    SIEVE_SIZE = 1 << 16,
    MAX_HITS = 1 << 24,
    MAX_RANGES = 1 << 22,
    PIECES_BETWEEN_POLLS = 64,
};

struct job {
    struct word_search *search;
    struct array pieces; /* of address ranges; whoever has searched one empties it */
    _Atomic size_t next;
    pthread_mutex_t lock;
    uint64_t never_set;     /* in any word sought: rules out data that are no addresses */
    bool sieve[SIEVE_SIZE]; /* by the low bits of the words sought */
};

void word_search_free(struct word_search *search)
{
    array_free(&search->words);
    array_free(&search->skipped);
    array_free(&search->hits);
}

static uint16_t sieve_slot(uint64_t word)
{
    return (uint16_t)(word >> 3);
}

typedef uint32_t half_words __attribute__((vector_size(16), aligned(8), may_alias));

/* Goes by the upper halves, since SSE2 cannot compare whole words. */
static bool lacks_addresses(const struct job *job, const uint64_t *block)
{
    uint32_t upper = (uint32_t)(job->never_set >> 32);
    half_words mask = {upper, upper, upper, upper}, any = {0};
#pragma GCC unroll 32
    for (size_t i = 0; i < BLOCK; i += 2)
        any |= (half_words)((*(const half_words *)(block + i) & mask) == 0);
    return !(any[1] | any[3]);
}

static bool passes_sieve(const struct job *job, const uint64_t *group)
{
    unsigned passes = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < GROUP; i++)
        passes |= job->sieve[sieve_slot(group[i])];
    return passes;
}

static tpk_error *sift(const struct job *job, uint64_t address, const uint64_t *words, size_t count,
                       struct array *hits)
{
    for (size_t first = 0; first < count; first += GROUP) {
        while (first % BLOCK == 0 && first + BLOCK <= count && lacks_addresses(job, words + first))
            first += BLOCK;
        bool passes = first + GROUP > count || passes_sieve(job, words + first);
        for (size_t i = first; passes && i < first + GROUP && i < count; i++)
            if (!(words[i] & job->never_set) && job->sieve[sieve_slot(words[i])] &&
                ARRAY_FIND(&job->search->words, uint64_t, words[i]))
                TRY(ARRAY_PUSH(hits, struct hit, address + i * sizeof(*words), words[i]));
    }
    return NULL;
}

/* Pages that a live process has only reserved hold no objects. */
static bool is_untouched(const struct job *job, struct address_range piece)
{
    const struct process *process = job->search->target->process;
    return process && process_never_touched(process, piece.start, piece.end - piece.start);
}

static tpk_error *keep_hits(struct job *job, const struct array *hits)
{
    struct array *all = &job->search->hits;
    pthread_mutex_lock(&job->lock);
    tpk_error *error = all->count + hits->count > MAX_HITS
                           ? error_new(TPK_CORRUPT, "over %d words look like objects", MAX_HITS)
                           : array_append(all, hits->items, hits->count, sizeof(struct hit));
    pthread_mutex_unlock(&job->lock);
    return error;
}

static tpk_error *search_quickly(void *context, bool on_worker)
{
    struct job *job = context;
    struct word_search *search = job->search;
    AUTO_FREE uint64_t *words = aligned_alloc(PAGE, PIECE);
    AUTO_ARRAY hits = {0};
    tpk_error *error = words ? NULL : error_no_memory();
    for (size_t nth, own = 0; !error && (nth = job->next++) < job->pieces.count; hits.count = 0) {
        struct address_range *piece = (struct address_range *)job->pieces.items + nth;
        size_t length = piece->end - piece->start;
        if (!is_untouched(job, *piece)) {
            if (!target_read_on_any_thread(search->target, TPK_SPACE_HOST, piece->start, words,
                                           length))
                continue;
            error = sift(job, piece->start, words, length / sizeof(*words), &hits);
        }
        error = error ? error : keep_hits(job, &hits);
        if (!error)
            piece->end = piece->start;
        if (!error && !on_worker && ++own % PIECES_BETWEEN_POLLS == 0)
            error = target_poll(search->target, search->done, search->total);
    }
    if (error && !on_worker)
        job->next = job->pieces.count;
    return error;
}

/* Through the debugger; page by page, where a piece cannot be read whole. */
static tpk_error *search_slowly(struct job *job, struct address_range piece, uint64_t *words)
{
    struct word_search *search = job->search;
    size_t length = piece.end - piece.start;
    AUTO_ARRAY hits = {0};
    tpk_error *error = target_read(search->target, piece.start, words, length);
    if (!error) {
        TRY(sift(job, piece.start, words, length / sizeof(*words), &hits));
        return keep_hits(job, &hits);
    }
    TRY(error_drop_unless_fatal(error));
    for (uint64_t page = piece.start; length > PAGE && page < piece.end; page += PAGE)
        TRY(search_slowly(
            job, (struct address_range){page, piece.end - page < PAGE ? piece.end : page + PAGE},
            words));
    return NULL;
}

static tpk_error *run_job(struct job *job, const struct address_range *ranges, size_t count)
{
    struct word_search *search = job->search;
    job->never_set = UINT64_MAX;
    FOR_EACH (uint64_t, word, &search->words) {
        job->sieve[sieve_slot(*word)] = true;
        job->never_set &= ~*word;
    }
    for (size_t i = 0; i < count; i++) {
        const struct address_range *range = &ranges[i];
        for (uint64_t start = range->start, end; start < range->end; start = end) {
            end = range->end - start < PIECE ? range->end : start + PIECE;
            const struct address_range *skip =
                last_at_most(search->skipped.items, search->skipped.count, sizeof(*skip), start);
            if (!skip || skip->end < end)
                TRY(ARRAY_PUSH(&job->pieces, struct address_range, start, end));
        }
    }
    if (target_reads_on_any_thread(search->target))
        TRY(run_on_threads(search_quickly, job, search->threads, (int64_t)job->pieces.count / 4));
    AUTO_FREE uint64_t *words = NULL;
    FOR_EACH (struct address_range, piece, &job->pieces) {
        if (piece->start == piece->end)
            continue;
        if (!words && !(words = malloc(PIECE)))
            return error_no_memory();
        TRY(target_poll(search->target, search->done, search->total));
        TRY(search_slowly(job, *piece, words));
    }
    for (size_t i = 0; i < count; i++)
        search->done += ranges[i].end - ranges[i].start;
    return target_poll(search->target, search->done, search->total);
}

tpk_error *search_ranges(struct word_search *search, const struct address_range *ranges,
                         size_t count)
{
    AUTO_FREE struct job *job = calloc(1, sizeof(*job));
    if (!job)
        return error_no_memory();
    job->search = search;
    job->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    /* The search only finds candidates, so its reads need not be confirmed. */
    struct journal *journal = search->target->journal;
    search->target->journal = NULL;
    tpk_error *error = run_job(job, ranges, count);
    search->target->journal = journal;
    array_free(&job->pieces);
    return error;
}

struct sized_range {
    uint64_t size, start;
};

static tpk_error *list_heaps(struct target *target, struct array *heaps)
{
    for (size_t i = 0; target->core && i < target->core->segment_count; i++) {
        const struct core_segment *segment = &target->core->segments[i];
        if (segment->writable)
            TRY(ARRAY_PUSH(heaps, struct sized_range,
                           filler_of(target->core, segment).doubtful - segment->start,
                           segment->start));
    }
    struct tpk_mapping mapping = {0};
    for (size_t i = 0; !target->core && i < MAX_RANGES; i++) {
        TRY(target_mapping(target, mapping.end, &mapping));
        if (!mapping.end)
            break;
        uint64_t size = mapping.end - mapping.start;
        if (!mapping.readable || mapping.no_heap)
            continue;
        /* Through a debugger, untouched pages cannot be told from the rest, and would take days. */
        if (size < VAST_MAPPING || (target->process && !target->is_replaying))
            TRY(ARRAY_PUSH(heaps, struct sized_range, size, mapping.start));
        else if (target->lost_a_read)
            *target->lost_a_read = true;
    }
    return heaps->count ? NULL
                        : error_new(TPK_NOT_FOUND, "this target does not tell what memory is "
                                                   "mapped, so its heap cannot be searched");
}

tpk_error *heap_ranges(struct target *target, uint64_t most, struct array *ranges)
{
    AUTO_ARRAY heaps = {0};
    TRY(list_heaps(target, &heaps));
    ARRAY_SORT(&heaps, struct sized_range);
    FOR_EACH (struct sized_range, heap, &heaps) {
        for (uint64_t done = 0, length; done < heap->size; done += length) {
            length = heap->size - done < most ? heap->size - done : most;
            if (ranges->count == MAX_RANGES)
                return error_new(TPK_CORRUPT, "the process has too much memory to search");
            TRY(ARRAY_PUSH(ranges, struct address_range, heap->start + done,
                           heap->start + done + length));
        }
    }
    return NULL;
}
