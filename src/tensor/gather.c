#include "tensor/gather.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* One read fetches a whole block when little of it is wasted: a read costs far more than a byte. */
enum {
    FREE_BYTES = 256,
    /* A read from a device takes 2 ms, in which 140 KB could be copied. */
    FREE_DEVICE_BYTES = 1 << 17,
    WASTE_FACTOR = 8,
    MAX_WINDOW = 32 << 20,
    MAX_RUN = 1 << 16,
};

/* The sub-tensor that remains when the dimensions before one are fixed. */
struct block {
    struct extent extent;
    int64_t shown;
};

struct gatherer {
    const tpk_tensor *tensor;
    const struct sample *sample;
    struct block *blocks; /* one for each dimension, and one for a single element */
    int64_t filled;
    int64_t channel; /* the index along the axis of quantization */
    unsigned char *window;
    size_t window_capacity;
    struct extent held; /* which of the tensor's bytes are in the window */
};

int64_t sample_size(const tpk_tensor *tensor, int64_t edge)
{
    int64_t count = tensor->numel ? 1 : 0;
    for (int dim = 0; dim < tensor->rank; dim++)
        count *= sample_elides(edge, tensor->shape[dim]) ? 2 * edge : tensor->shape[dim];
    return count;
}

static tpk_error *fetch_if_dense(struct gatherer *gatherer, int64_t offset, struct block block)
{
    const tpk_tensor *tensor = gatherer->tensor;
    struct extent wanted = {offset + block.extent.low, offset + block.extent.high};
    int64_t length = wanted.high - wanted.low, left = gatherer->sample->count - gatherer->filled;
    int64_t useful = (block.shown < left ? block.shown : left) * tensor->dtype->size;
    if ((wanted.low >= gatherer->held.low && wanted.high <= gatherer->held.high) ||
        length > MAX_WINDOW ||
        length > (tensor->on_device ? FREE_DEVICE_BYTES : FREE_BYTES) + WASTE_FACTOR * useful)
        return NULL;
    if ((size_t)length > gatherer->window_capacity) {
        free(gatherer->window);
        gatherer->window = malloc((size_t)length);
        if (!gatherer->window)
            return error_no_memory();
        gatherer->window_capacity = (size_t)length;
    }
    gatherer->held = wanted;
    if (tensor->space == SPACE_OWN) {
        memcpy(gatherer->window, (const char *)tensor->data + wanted.low, (size_t)length);
        return NULL;
    }
    return target_read_values(tensor->target, tensor->space, tensor->data + (uint64_t)wanted.low,
                              gatherer->window, (size_t)length);
}

void element_decode(const tpk_tensor *tensor, const void *bytes, int64_t channel,
                    struct element *element)
{
    const struct dtype *dtype = tensor->dtype;
    size_t size = dtype_component_size(dtype);
    *element = (struct element){0};
    for (unsigned i = 0; i < dtype_components(dtype); i++) {
        memcpy(&element->bits[i], (const char *)bytes + i * size, size);
        if (tensor->byte_swapped)
            element->bits[i] = swap_bytes(element->bits[i], size);
        if (tensor->negated != (i == 1 && tensor->conjugated))
            element->bits[i] = dtype_negate(dtype, element->bits[i]);
        element->value[i] = dtype_to_double(dtype, element->bits[i]);
    }
    if (tensor->quantization)
        element->value[0] = dequantized(tensor->quantization, channel, element->value[0]);
}

static tpk_error *gather_block(struct gatherer *gatherer, int dim, int64_t offset);

static tpk_error *gather_range(struct gatherer *gatherer, int dim, int64_t offset, int64_t first,
                               int64_t end)
{
    int64_t stride = gatherer->tensor->byte_strides[dim];
    for (int64_t i = first; i < end && gatherer->filled < gatherer->sample->count; i++) {
        if ((i - first) % MAX_RUN == 0) {
            int64_t length = end - i < MAX_RUN ? end - i : MAX_RUN;
            struct block run = gatherer->blocks[dim + 1];
            extent_widen(&run.extent, length, stride);
            run.shown *= length;
            TRY(fetch_if_dense(gatherer, offset + i * stride, run));
        }
        if (gatherer->tensor->quantization && gatherer->tensor->quantization->axis == dim)
            gatherer->channel = i;
        TRY(gather_block(gatherer, dim + 1, offset + i * stride));
    }
    return NULL;
}

static tpk_error *gather_block(struct gatherer *gatherer, int dim, int64_t offset)
{
    const tpk_tensor *tensor = gatherer->tensor;
    TRY(fetch_if_dense(gatherer, offset, gatherer->blocks[dim]));
    if (dim == tensor->rank) {
        element_decode(tensor, gatherer->window + (offset - gatherer->held.low), gatherer->channel,
                       &gatherer->sample->elements[gatherer->filled++]);
        return NULL;
    }
    int64_t size = tensor->shape[dim], edge = gatherer->sample->edge;
    if (!sample_elides(edge, size))
        return gather_range(gatherer, dim, offset, 0, size);
    TRY(gather_range(gatherer, dim, offset, 0, edge));
    return gather_range(gatherer, dim, offset, size - edge, size);
}

tpk_error *tensor_gather(const tpk_tensor *tensor, const struct sample *sample)
{
    if (sample->count == 0)
        return NULL;
    if (tensor->values == VALUES_UNKNOWN)
        return error_new(TPK_UNREADABLE, "%s", tensor->why_no_values);
    if (tensor->values == VALUES_ALL_ZERO) {
        static const unsigned char zeros[sizeof(sample->elements->bits)];
        for (int64_t i = 0; i < sample->count; i++)
            element_decode(tensor, zeros, 0, &sample->elements[i]);
        return NULL;
    }
    AUTO_FREE struct block *blocks = calloc((size_t)tensor->rank + 1, sizeof(*blocks));
    if (!blocks)
        return error_no_memory();
    blocks[tensor->rank] = (struct block){{0, tensor->dtype->size}, 1};
    for (int dim = tensor->rank - 1; dim >= 0; dim--) {
        int64_t size = tensor->shape[dim];
        blocks[dim] = blocks[dim + 1];
        if (!extent_widen(&blocks[dim].extent, size, tensor->byte_strides[dim]))
            return error_new(TPK_CORRUPT, "the strides overflow");
        blocks[dim].shown *= sample_elides(sample->edge, size) ? 2 * sample->edge : size;
    }
    struct gatherer gatherer = {.tensor = tensor, .sample = sample, .blocks = blocks};
    tpk_error *error = gather_block(&gatherer, 0, 0);
    free(gatherer.window);
    return error;
}

tpk_error *tensor_read_first(const tpk_tensor *tensor, int64_t count, struct element **ret)
{
    if (tensor->values == VALUES_UNKNOWN)
        return error_new(TPK_UNREADABLE, "%s", tensor->why_no_values);
    if (count > tensor->numel || tensor->dtype->kind == DTYPE_OPAQUE)
        return error_new(TPK_CORRUPT, "a tensor lacks the %" PRId64 " numbers expected in it",
                         count);
    *ret = calloc((size_t)count + 1, sizeof(**ret));
    return *ret ? tensor_gather(tensor, &(struct sample){KEEP_ALL, count, *ret})
                : error_no_memory();
}
