#include "scan/blocks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "scan/entries.h"
#include "tensor/gather.h"

enum {
    WINDOW = 1 << 18,
    FREE_BYTES = 2048, /* a read costs as much as copying these */
    WASTE_FACTOR = 8,
};

static void sort_by_stride(struct axis *axes, int rank)
{
    for (int i = 1; i < rank; i++) {
        struct axis moved = axes[i];
        int j = i;
        for (; j > 0 && llabs(axes[j - 1].byte_stride) < llabs(moved.byte_stride); j--)
            axes[j] = axes[j - 1];
        axes[j] = moved;
    }
}

static void list_axes(struct walk *walk, enum walk_order order)
{
    const tpk_tensor *tensor = walk->tensor;
    int64_t weight = tensor->numel;
    for (int dim = 0; dim < tensor->rank && tensor->numel; dim++) {
        struct axis axis = {tensor->shape[dim],
                            tensor->values == VALUES_IN_MEMORY ? tensor->byte_strides[dim] : 0, 0};
        axis.weight = weight /= axis.size;
        if (order == IN_MEMORY_ORDER && axis.byte_stride < 0) {
            walk->data += (uint64_t)((axis.size - 1) * axis.byte_stride);
            walk->origin += (axis.size - 1) * axis.weight;
            axis = (struct axis){axis.size, -axis.byte_stride, -axis.weight};
        }
        if (order == IN_MEMORY_ORDER && axis.byte_stride == 0)
            walk->repeats *= axis.size;
        else if (axis.size > 1)
            walk->axes[walk->rank++] = axis;
    }
    if (order == IN_MEMORY_ORDER)
        sort_by_stride(walk->axes, walk->rank);
    if (walk->rank == 0)
        walk->axes[walk->rank++] = (struct axis){1, tensor->dtype->size, 1};
}

tpk_error *walk_plan(const tpk_tensor *tensor, enum walk_order order, int64_t block_elements,
                     struct walk *ret)
{
    tensor = tensor_unwrap(tensor);
    *ret = (struct walk){.tensor = tensor, .data = tensor->data, .repeats = 1};
    if (tensor->sparsity)
        TRY(sparse_entries_read(tensor, &ret->entries));
    else if (tensor->values == VALUES_UNKNOWN)
        return error_new(TPK_UNREADABLE, "%s", tensor->why_no_values);
    /* A scale is found from the row-major position. */
    bool by_channel = tensor->quantization && tensor->quantization->axis != NO_AXIS;
    list_axes(ret, by_channel || tensor->sparsity ? IN_ROW_MAJOR_ORDER : order);
    ret->count = tensor->numel / ret->repeats;
    ret->row_size = 1;
    for (ret->split = ret->rank - 1;
         ret->split > 0 && ret->axes[ret->split].size <= block_elements / ret->row_size;
         ret->split--)
        ret->row_size *= ret->axes[ret->split].size;
    int64_t size = ret->axes[ret->split].size, rows = block_elements / ret->row_size;
    ret->rows = rows < size ? rows : size;
    ret->blocks = ret->count / ret->row_size / size * ((size - 1) / ret->rows + 1);
    return NULL;
}

int64_t walk_position(const struct walk *walk, int64_t nth)
{
    int64_t position = walk->origin;
    for (int i = walk->rank - 1; i >= 0; nth /= walk->axes[i--].size)
        position += nth % walk->axes[i].size * walk->axes[i].weight;
    return position;
}

tpk_error *block_init(struct block *block, const struct walk *walk)
{
    size_t size = (size_t)(walk->rows * walk->row_size) * walk->tensor->dtype->size;
    /* Aligned, as the kernel copies and the vector units load faster so. */
    block->bytes = aligned_alloc(64, size / 64 * 64 + 64);
    block->window = malloc(WINDOW);
    return block->bytes && block->window ? NULL : error_no_memory();
}

void block_deinit(struct block *block)
{
    free(block->bytes);
    free(block->window);
}

static tpk_error *fetch(const struct block *block, const tpk_tensor *tensor, uint64_t address,
                        void *buffer, int64_t length)
{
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

/* In a box, an axis's weight is its stride in the packed bytes. */
static void scatter(const unsigned char *from, unsigned char *to, const struct axis *axes, int rank,
                    size_t size)
{
    if (rank == 1 && axes->byte_stride == (int64_t)size && axes->weight == (int64_t)size) {
        memcpy(to, from, (size_t)axes->size * size);
        return;
    }
    for (int64_t i = 0; i < axes->size; i++) {
        const unsigned char *source = from + i * axes->byte_stride;
        if (rank > 1)
            scatter(source, to + i * axes->weight, axes + 1, rank - 1, size);
        else if (size == sizeof(float))
            memcpy(to + i * axes->weight, source, sizeof(float));
        else
            memcpy(to + i * axes->weight, source, size);
    }
}

/* Reads a box whose axes are sorted by stride, halving it until one read can serve. */
static tpk_error *read_box(const struct block *block, const tpk_tensor *tensor, uint64_t address,
                           unsigned char *to, struct axis *axes, int rank)
{
    for (; rank > 0 && axes->size == 1; rank--)
        axes++;
    int64_t size = tensor->dtype->size, useful = size;
    struct extent extent = {0, size};
    bool packed = true;
    for (int i = rank - 1; i >= 0; useful *= axes[i--].size) {
        extent_widen(&extent, axes[i].size, axes[i].byte_stride);
        packed &= axes[i].size == 1 || (axes[i].byte_stride == useful && axes[i].weight == useful);
    }
    if (packed)
        return fetch(block, tensor, address, to, useful);
    int64_t length = extent.high - extent.low;
    if (length <= WINDOW && (tensor->on_device || length <= FREE_BYTES + WASTE_FACTOR * useful)) {
        TRY(fetch(block, tensor, address + (uint64_t)extent.low, block->window, length));
        scatter(block->window - extent.low, to, axes, rank, (size_t)size);
        return NULL;
    }
    int64_t whole = axes->size, half = axes->size = whole / 2;
    TRY(read_box(block, tensor, address, to, axes, rank));
    axes->size = whole - half;
    TRY(read_box(block, tensor, address + (uint64_t)(half * axes->byte_stride),
                 to + half * axes->weight, axes, rank));
    axes->size = whole;
    return NULL;
}

static void apply_flags(const struct block *block, const tpk_tensor *tensor)
{
    size_t size = dtype_component_size(tensor->dtype);
    for (int64_t i = 0; i < block->count * dtype_components(tensor->dtype); i++) {
        uint64_t bits = 0;
        memcpy(&bits, block->bytes + (size_t)i * size, size);
        if (tensor->byte_swapped)
            bits = swap_bytes(bits, size);
        if (tensor->negated != (tensor->conjugated && tensor->dtype->complex && i % 2))
            bits = dtype_negate(tensor->dtype, bits);
        memcpy(block->bytes + (size_t)i * size, &bits, size);
    }
}

tpk_error *block_read(struct block *block, const struct walk *walk, int64_t number)
{
    const tpk_tensor *tensor = walk->tensor;
    struct axis box[MAX_AXES];
    int rank = walk->rank - walk->split;
    memcpy(box, walk->axes + walk->split, (size_t)rank * sizeof(*box));
    int64_t per_axis = (box->size - 1) / walk->rows + 1, outer = number / per_axis,
            row = number % per_axis * walk->rows;
    block->first = (outer * box->size + row) * walk->row_size;
    box->size = box->size - row < walk->rows ? box->size - row : walk->rows;
    block->count = box->size * walk->row_size;
    if (tensor->values != VALUES_IN_MEMORY) {
        memset(block->bytes, 0, (size_t)block->count * tensor->dtype->size);
        if (walk->entries)
            sparse_entries_place(walk->entries, block->first, block->count, block->bytes);
        return NULL;
    }
    uint64_t address = walk->data + (uint64_t)(row * box->byte_stride);
    for (int i = walk->split - 1; i >= 0; outer /= walk->axes[i--].size)
        address += (uint64_t)(outer % walk->axes[i].size * walk->axes[i].byte_stride);
    int64_t weight = tensor->dtype->size;
    for (int i = rank - 1; i >= 0; weight *= box[i--].size)
        box[i].weight = weight;
    sort_by_stride(box, rank);
    TRY(read_box(block, tensor, address, block->bytes, box, rank));
    if (tensor->negated || tensor->conjugated || tensor->byte_swapped)
        apply_flags(block, tensor);
    return NULL;
}

static void dequantize(const struct block *block, const tpk_tensor *tensor, int64_t first,
                       int64_t count, double *values)
{
    const struct quantization *map = tensor->quantization;
    int64_t inner = 1, channels = map->axis == NO_AXIS ? 1 : tensor->shape[map->axis];
    for (int dim = map->axis + 1; dim < tensor->rank; dim++)
        inner *= tensor->shape[dim];
    for (int64_t i = 0; i < count; i++)
        values[i] = dequantized(
            map, channels > 1 ? (block->first + first + i) / inner % channels : 0, values[i]);
}

#define WIDEN(type)                       \
    for (int64_t i = 0; i < numbers; i++) \
        out[i] = (double)((const type *)bytes)[i];

void block_to_doubles(const struct block *block, const struct walk *walk, int64_t first,
                      int64_t count, double *out)
{
    const struct dtype *dtype = walk->tensor->dtype;
    const void *bytes = block->bytes + first * dtype->size;
    int64_t numbers = count * dtype_components(dtype);
    size_t size = dtype_component_size(dtype);
    if (dtype->kind == DTYPE_FLOAT && size == sizeof(float)) {
        WIDEN(float)
    } else if (dtype->kind == DTYPE_FLOAT && size == sizeof(double)) {
        WIDEN(double)
    } else if (dtype->kind == DTYPE_SIGNED && size == sizeof(int32_t)) {
        WIDEN(int32_t)
    } else if (dtype->kind == DTYPE_SIGNED && size == 1) {
        WIDEN(int8_t)
    } else if (dtype->kind == DTYPE_UNSIGNED && size == 1) {
        WIDEN(uint8_t)
    } else {
        for (int64_t i = 0; i < numbers; i++) {
            uint64_t bits = 0;
            memcpy(&bits, (const char *)bytes + (size_t)i * size, size);
            out[i] = dtype_to_double(dtype, bits);
        }
    }
    if (walk->tensor->quantization)
        dequantize(block, walk->tensor, first, count, out);
}

void add_index(struct text *out, const tpk_tensor *tensor, int64_t position)
{
    int64_t weight = tensor->numel;
    text_add(out, "[");
    for (int dim = 0; dim < tensor->rank; dim++) {
        weight /= tensor->shape[dim];
        text_printf(out, "%s%" PRId64, dim ? ", " : "", position / weight % tensor->shape[dim]);
    }
    text_add(out, "]");
}
