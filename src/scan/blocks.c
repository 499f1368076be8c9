#include "scan/blocks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "scan/entries.h"
#include "scan/repack.h"
#include "scan/simd.h"

enum {
    WINDOW = 1 << 18,  /* holds one read whose bytes are not yet in the wanted order */
    STAGING = 1 << 20, /* holds several, so that they can be transposed together */
    /* A read costs about as much as copying a page, so a smaller gap is read along. */
    LARGEST_GAP = PAGE - 1,
    LINE = 64, /* of the cache */
    HUGE_PAGE = 1 << 21,
    READS_PER_POLL = 1 << 13,
};

tpk_error *block_init(struct block *block, const struct walk *walk)
{
    size_t size = (size_t)walk->block_elements * walk->tensor->dtype->size;
    /* Aligned, as the kernel copies and the vector units load faster so. */
    size_t alignment = size < HUGE_PAGE ? LINE : HUGE_PAGE;
    size = (size + alignment - 1) / alignment * alignment;
    block->bytes = aligned_alloc(alignment, size);
    /* A large block is quicker to fault in, and to transpose into, in huge pages. */
    if (block->bytes && alignment == HUGE_PAGE)
        madvise(block->bytes, size, MADV_HUGEPAGE);
    return block->bytes ? NULL : error_no_memory();
}

void block_deinit(struct block *block)
{
    free(block->bytes);
    free(block->window);
    free(block->staging);
}

/* Most walks need neither the window nor the staging area, so those are allocated on first use. */
static tpk_error *allocate_once(unsigned char **buffer, size_t size)
{
    if (!*buffer)
        *buffer = aligned_alloc(64, size);
    return *buffer ? NULL : error_no_memory();
}

static tpk_error *fetch(struct block *block, const struct walk *walk, uint64_t address,
                        void *buffer, int64_t length)
{
    const tpk_tensor *tensor = walk->tensor;
    if (!block->on_worker && ++block->reads % READS_PER_POLL == 0)
        TRY(target_poll(tensor->target, (uint64_t)block->number, (uint64_t)walk->blocks));
    if (tensor->space == SPACE_OWN) {
        memcpy(buffer, (const void *)address, (size_t)length);
        return NULL;
    }
    if (tensor->space == SPACE_FILE) {
        bool whole = file_read_at(tensor->descriptor, address, buffer, (size_t)length);
        return whole ? NULL : error_new(TPK_UNREADABLE, "the file cannot be read to its end");
    }
    if (!block->on_worker)
        return target_read_values(tensor->target, tensor->space, address, buffer, (size_t)length);
    return target_read_on_any_thread(tensor->target, tensor->space, address, buffer, (size_t)length)
               ? NULL
               : error_cancelled();
}

/* How a box lies in the tensor's memory. Its axes are sorted by their strides there, longest first;
 * those along which it does not move are left out of account. */
struct survey {
    struct extent extent;
    int64_t useful;                              /* bytes */
    bool packed;                                 /* it is one run, in the wanted order */
    bool dense;                                  /* no gap in it is larger than LARGEST_GAP */
    int innermost_in_source, innermost_in_block; /* axes, or -1 */
};

static struct survey survey_box(const struct move *axes, int rank, int64_t size)
{
    struct survey survey = {{0, size}, size, true, true, -1, -1};
    for (int i = rank - 1; i >= 0; i--) {
        if (axes[i].size == 1)
            continue;
        survey.packed &= axes[i].from == survey.useful && axes[i].to == survey.useful;
        if (axes[i].from == 0)
            continue;
        survey.dense &=
            llabs(axes[i].from) - (survey.extent.high - survey.extent.low) <= LARGEST_GAP;
        extent_widen(&survey.extent, axes[i].size, axes[i].from);
        survey.useful *= axes[i].size;
        if (survey.innermost_in_source < 0)
            survey.innermost_in_source = i;
        if (survey.innermost_in_block < 0 || axes[i].to < axes[survey.innermost_in_block].to)
            survey.innermost_in_block = i;
    }
    return survey;
}

static tpk_error *read_box(struct block *block, const struct walk *walk, uint64_t address,
                           unsigned char *to, struct move *axes, int rank);

/* Collects the box in the order of the tensor's memory, and then transposes all of it at once. */
static tpk_error *read_staged(struct block *block, const struct walk *walk, uint64_t address,
                              unsigned char *to, const struct move *axes, int rank)
{
    struct move inward[MAX_AXES], onward[MAX_AXES];
    int64_t stride = walk->tensor->dtype->size;
    for (int i = rank - 1; i >= 0; stride *= inward[i--].size) {
        bool moves = axes[i].from != 0;
        /* Rows that are a power of two apart would compete for a few sets of the cache. */
        if (i == 0 && stride % (16L * LINE) == 0)
            stride += LINE;
        inward[i] = (struct move){moves ? axes[i].size : 1, axes[i].from, stride};
        onward[i] = (struct move){axes[i].size, moves ? stride : 0, axes[i].to};
    }
    TRY(allocate_once(&block->staging, STAGING + STAGING / 16));
    TRY(read_box(block, walk, address, block->staging, inward, rank));
    repack(block->staging, to, onward, rank, walk->tensor->dtype->size);
    return NULL;
}

/* Reads a box, halving it until one read can serve. It leaves `axes` as it found them. */
static tpk_error *read_box(struct block *block, const struct walk *walk, uint64_t address,
                           unsigned char *to, struct move *axes, int rank)
{
    for (; rank > 0 && axes->size == 1; rank--)
        axes++;
    int64_t size = walk->tensor->dtype->size;
    struct survey box = survey_box(axes, rank, size);
    if (box.packed)
        return fetch(block, walk, address, to, box.useful);
    int64_t length = box.extent.high - box.extent.low;
    if (length <= WINDOW && (box.dense || walk->tensor->on_device)) {
        TRY(allocate_once(&block->window, WINDOW));
        TRY(fetch(block, walk, address + (uint64_t)box.extent.low, block->window, length));
        repack(block->window - box.extent.low, to, axes, rank, (size_t)size);
        return NULL;
    }
    struct move *halved = axes;
    if (box.innermost_in_source != box.innermost_in_block) {
        /* A transposition is slow unless it writes whole lines of the cache. */
        bool is_thin = box.innermost_in_block == 0 && axes->size * size < 2L * LINE;
        if (box.useful <= (is_thin ? STAGING : WINDOW))
            return read_staged(block, walk, address, to, axes, rank);
        while (is_thin && (halved == axes || halved->size == 1))
            halved++;
    }
    /* An even split leaves odd sizes, which transpose slowly at their edges. But it needs the
     * fewest reads, and those are what costs on a device. */
    int64_t whole = halved->size;
    int64_t half = whole < 32 || walk->tensor->on_device ? whole / 2 : whole / 32 * 16;
    halved->size = half;
    TRY(read_box(block, walk, address, to, axes, rank));
    halved->size = whole - half;
    TRY(read_box(block, walk, address + (uint64_t)(half * halved->from), to + half * halved->to,
                 axes, rank));
    halved->size = whole;
    return NULL;
}

INLINE void swap_numbers(unsigned char *bytes, int64_t count, size_t size)
{
    for (int64_t i = 0; i < count; i++, bytes += size) {
        uint64_t bits = 0;
        memcpy(&bits, bytes, size);
        bits = swap_bytes(bits, size);
        memcpy(bytes, &bits, size);
    }
}

static void swap_block(const struct block *block, const struct dtype *dtype)
{
    int64_t count = block->count * dtype_components(dtype);
    if (dtype_component_size(dtype) == 2)
        swap_numbers(block->bytes, count, 2);
    else if (dtype_component_size(dtype) == 4)
        swap_numbers(block->bytes, count, 4);
    else if (dtype_component_size(dtype) == 8)
        swap_numbers(block->bytes, count, 8);
}

/* Whether a lazy negation or conjugation changes the sign of a block's nth number. */
static bool is_negated(const tpk_tensor *tensor, size_t nth)
{
    return tensor->negated != (tensor->conjugated && tensor->dtype->complex && nth % 2);
}

static void negate_block(const struct block *block, const tpk_tensor *tensor)
{
    const struct dtype *dtype = tensor->dtype;
    size_t size = dtype_component_size(dtype), length = (size_t)block->count * dtype->size;
    if (dtype->kind == DTYPE_FLOAT && size > 1) {
        /* The sign is the top bit of each number. block_init left room to round the length up. */
        typedef unsigned char piece __attribute__((vector_size(16), may_alias));
        piece signs = {0};
        for (size_t i = 0; i < sizeof(signs) / size; i++)
            signs[(i + 1) * size - 1] = is_negated(tensor, i) ? 0x80 : 0;
        for (size_t at = 0; at < length; at += sizeof(signs))
            *(piece *)(block->bytes + at) ^= signs;
        return;
    }
    for (size_t at = 0; at < length && tensor->negated; at += size) {
        uint64_t bits = 0;
        memcpy(&bits, block->bytes + at, size);
        bits = dtype_negate(dtype, bits);
        memcpy(block->bytes + at, &bits, size);
    }
}

/* Describes a block in `block`, and in `box` for read_box. Returns its first element's address. */
static uint64_t locate_block(struct block *block, const struct walk *walk, int64_t number,
                             struct move *box)
{
    uint64_t address = walk->data;
    block->number = number;
    block->first = walk->origin;
    block->count = 1;
    block->reads = 0;
    for (int i = walk->rank - 1; i >= 0; block->count *= block->sizes[i--]) {
        const struct axis *axis = &walk->axes[i];
        int64_t tiles = (axis->size - 1) / walk->tile[i] + 1,
                start = number % tiles * walk->tile[i];
        number /= tiles;
        address += (uint64_t)(start * axis->byte_stride);
        block->first += start * axis->weight;
        block->sizes[i] = smaller(walk->tile[i], axis->size - start);
        int place = i;
        for (; place + 1 < walk->rank && llabs(box[place + 1].from) > llabs(axis->byte_stride);
             place++)
            box[place] = box[place + 1];
        box[place] = (struct move){block->sizes[i], axis->byte_stride,
                                   block->count * walk->tensor->dtype->size};
    }
    return address;
}

tpk_error *block_read(struct block *block, const struct walk *walk, int64_t number)
{
    const tpk_tensor *tensor = walk->tensor;
    struct move box[MAX_AXES];
    uint64_t address = locate_block(block, walk, number, box);
    if (tensor->values != VALUES_IN_MEMORY) {
        memset(block->bytes, 0, (size_t)block->count * tensor->dtype->size);
        if (walk->entries)
            sparse_entries_place(walk->entries, block->first, block->count, block->bytes);
        return NULL;
    }
    TRY(read_box(block, walk, address, block->bytes, box, walk->rank));
    if (tensor->byte_swapped)
        swap_block(block, tensor->dtype);
    if (tensor->negated || tensor->conjugated)
        negate_block(block, tensor);
    return NULL;
}

int64_t block_position(const struct block *block, const struct walk *walk, int64_t nth)
{
    int64_t position = block->first;
    for (int i = walk->rank - 1; nth > 0; nth /= block->sizes[i--])
        position += nth % block->sizes[i] * walk->axes[i].weight;
    return position;
}

int64_t block_run_length(const struct block *block, const struct walk *walk)
{
    int64_t length = 1;
    for (int i = walk->rank - 1; i >= 0 && walk->axes[i].weight == length; i--)
        length *= block->sizes[i];
    return length;
}
