#include "census/troubles.h"

enum {
    BLOCK = 1 << 16,  /* bytes */
    LEAST_BLOCKS = 4, /* a smaller view is not worth dividing */
};

/* A stretch of an entry's memory, in bytes from its start, read as the dtype of a view. */
struct stretch {
    const struct entry *entry;
    const tpk_tensor *view;
    uint64_t start, end;
};

void troubles_free(struct trouble_counter *counter)
{
    map_free(&counter->views);
    map_free(&counter->blocks);
}

tpk_error *troubles_expect(struct trouble_counter *counter, const struct entry *entry)
{
    uint64_t start = entry->memory.start;
    return entry->memory.end - start >= (uint64_t)LEAST_BLOCKS * BLOCK
               ? map_put(&counter->views, start, map_get(&counter->views, start) + 1)
               : NULL;
}

static void add_saturating(int64_t *sum, int64_t more)
{
    *sum = more > INT64_MAX - *sum ? INT64_MAX : *sum + more;
}

static void add_trouble_to(struct trouble *sum, struct trouble more)
{
    add_saturating(&sum->nans, more.nans);
    add_saturating(&sum->infinities, more.infinities);
}

static tpk_error *scan(const tpk_tensor *tensor, struct scan_options options, struct trouble *sum)
{
    struct tally tally = {0};
    TRY(tensor_stats(tensor, options, &tally));
    add_trouble_to(sum, (struct trouble){tally.nan, tally.inf});
    return NULL;
}

static tpk_error *scan_stretch(const struct trouble_counter *counter, struct stretch stretch,
                               struct trouble *sum)
{
    AUTO_ARENA scratch = {0};
    tpk_tensor flat = *stretch.view;
    int64_t size = flat.dtype->size, length = (int64_t)(stretch.end - stretch.start) / size;
    flat.arena = &scratch;
    flat.data = stretch.entry->memory.start + stretch.start;
    flat.byte_strides = &size;
    TRY(tensor_set_shape(&flat, 1, &length));
    return scan(&flat, counter->options, sum);
}

static tpk_error *count_block(struct trouble_counter *counter, struct stretch block,
                              struct trouble *sum)
{
    /* Dtypes are the items of one table, so the low bits of their addresses tell them apart. */
    uint64_t key = (block.entry->memory.start + block.start) << 16 ^
                   (uint16_t)(uintptr_t)block.view->dtype,
             known = map_get(&counter->blocks, key);
    if (!known) {
        struct trouble own = {0};
        TRY(scan_stretch(counter, block, &own));
        known = (uint64_t)(own.nans + 1) << 32 | (uint64_t)own.infinities;
        TRY(map_put(&counter->blocks, key, known));
    }
    add_trouble_to(sum, (struct trouble){(int64_t)(known >> 32) - 1, (uint32_t)known});
    return NULL;
}

static tpk_error *count_stretch(struct trouble_counter *counter, struct stretch whole,
                                struct trouble *sum)
{
    for (struct stretch piece = whole; piece.start < whole.end; piece.start = piece.end) {
        piece.end = piece.start - piece.start % BLOCK + BLOCK;
        piece.end = piece.end < whole.end ? piece.end : whole.end;
        if (piece.start % (UINT64_C(256) * BLOCK) == 0)
            TRY(target_poll(whole.view->target, 0, 0));
        TRY(piece.end - piece.start == BLOCK ? count_block(counter, piece, sum)
                                             : scan_stretch(counter, piece, sum));
    }
    return NULL;
}

/* Whether its elements fill their extent, each once, in whatever order. */
static bool is_dense(const tpk_tensor *tensor)
{
    int64_t covered = 1;
    for (int dim = 0; dim < tensor->rank && covered < tensor->numel; dim++) {
        if (tensor->shape[dim] > 1 && tensor->byte_strides[dim] == covered * tensor->dtype->size) {
            covered *= tensor->shape[dim];
            dim = -1;
        }
    }
    return covered == tensor->numel;
}

/* Returns false unless the tensor is a large view, in whole elements, of memory that is shared. */
static bool find_stretch(const struct trouble_counter *counter, const struct entry *entry,
                         const tpk_tensor *tensor, struct stretch *ret)
{
    struct extent extent;
    if (map_get(&counter->views, entry->memory.start) < 2 || tensor->values != VALUES_IN_MEMORY ||
        tensor->is_composite || tensor->quantization || tensor->byte_swapped || !tensor->numel ||
        !tensor->dtype->size || tensor->target->journal || !tensor_extent(tensor, &extent))
        return false;
    uint64_t start = tensor->data + (uint64_t)extent.low - entry->memory.start,
             length = (uint64_t)(extent.high - extent.low),
             room = entry->memory.end - entry->memory.start;
    *ret = (struct stretch){entry, tensor, start, start + length};
    bool is_aligned = start % tensor->dtype->size == 0;
    for (int dim = 0; dim < tensor->rank; dim++)
        is_aligned &= tensor->byte_strides[dim] % tensor->dtype->size == 0;
    return is_aligned && start <= room && length <= room - start &&
           length >= (uint64_t)LEAST_BLOCKS * BLOCK && tensor->numel <= INT64_MAX / BLOCK;
}

tpk_error *troubles_count(struct trouble_counter *counter, const struct entry *entry,
                          const tpk_tensor *tensor, struct trouble *sum)
{
    struct stretch stretch;
    tensor = tensor_unwrap(tensor);
    if (tensor_is_several(tensor)) {
        for (const struct part *part = tensor->parts; part; part = part->next)
            TRY(troubles_count(counter, entry, part->tensor, sum));
        return NULL;
    }
    /* Integers are always finite. A dtype that we do not know is scanned so that it is refused. */
    if (tensor->dtype->kind != DTYPE_FLOAT && !tensor->quantization && tensor->dtype->size)
        return NULL;
    if (!find_stretch(counter, entry, tensor, &stretch))
        return scan(tensor, counter->options, sum);
    if (is_dense(tensor))
        return count_stretch(counter, stretch, sum);
    /* A view with gaps has no trouble if all that it spans has none. */
    struct trouble around = {0};
    tpk_error *error = count_stretch(counter, stretch, &around);
    if (!error && !around.nans && !around.infinities)
        return NULL;
    TRY(error_drop_unless_fatal(error));
    return scan(tensor, counter->options, sum);
}
