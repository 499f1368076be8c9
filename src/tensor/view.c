#include "tensor/view.h"
#include "tensor/place.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool tensor_is_contiguous(const tpk_tensor *tensor)
{
    int64_t expected = tensor->dtype->size;
    for (int dim = tensor->rank - 1;
         dim >= 0 && tensor->values == VALUES_IN_MEMORY && tensor->numel; dim--) {
        if (tensor->shape[dim] > 1 && tensor->byte_strides[dim] != expected)
            return false;
        if (__builtin_mul_overflow(expected, tensor->shape[dim], &expected))
            return false;
    }
    return true;
}

static void add_strides(tpk_tensor *tensor)
{
    int64_t *strides = ARENA_NEW(tensor->arena, int64_t, (size_t)tensor->rank), rest = 0;
    for (int dim = 0; strides && dim < tensor->rank; dim++) {
        strides[dim] = tensor->byte_strides[dim] / tensor->dtype->size;
        rest |= tensor->byte_strides[dim] % tensor->dtype->size;
    }
    if (strides)
        tensor_add_integers(tensor, IN_SUMMARY, rest ? "byte_strides" : "strides",
                            rest ? tensor->byte_strides : strides, tensor->rank);
}

static void add_slice_attributes(const tpk_tensor *whole, tpk_tensor *slice)
{
    if (!tensor_is_contiguous(slice))
        add_strides(slice);
    for (const struct attribute *item = whole->attributes; item; item = item->next) {
        struct attribute *copy =
            item->lasting ? tensor_add_text(slice, item->prominence, "", "") : NULL;
        if (copy) {
            *copy = *item;
            copy->next = NULL;
        }
    }
}

static const struct quantization *narrow_quantization(const tpk_tensor *tensor, int dim,
                                                      struct range range, bool drop)
{
    struct quantization *map =
        tensor->quantization ? ARENA_NEW(tensor->arena, struct quantization, 1) : NULL;
    if (!map)
        return NULL;
    *map = *tensor->quantization;
    if (map->axis == dim) {
        map->scales += range.first * map->step;
        map->zero_points += range.first * map->step;
        map->step *= range.step;
    }
    if (drop && map->axis >= dim)
        map->axis = map->axis == dim ? NO_AXIS : map->axis - 1;
    return map;
}

static tpk_error *make_view(const tpk_tensor *tensor, int dim, struct range range, bool drop,
                            const tpk_tensor **ret)
{
    size_t rank = (size_t)tensor->rank;
    tpk_tensor *view = ARENA_NEW(tensor->arena, tpk_tensor, 1);
    int64_t *shape = ARENA_NEW(tensor->arena, int64_t, rank),
            *strides = ARENA_NEW(tensor->arena, int64_t, rank);
    if (!view || !shape || !strides)
        return error_no_memory();
    /* With one index the step means nothing, and a huge one could make the products below
     * overflow. */
    range.step = range.count > 1 ? range.step : 1;
    range.first = range.count > 0 ? range.first : 0;
    *view = *tensor;
    view->is_slice = true;
    view->attributes = NULL;
    view->parts = NULL;
    view->part_count = 0;
    view->quantization = narrow_quantization(tensor, dim, range, drop);
    memcpy(shape, tensor->shape, rank * sizeof(*shape));
    shape[dim] = range.count;
    if (tensor->values == VALUES_IN_MEMORY) {
        memcpy(strides, tensor->byte_strides, rank * sizeof(*strides));
        view->data += (uint64_t)(range.first * strides[dim]);
        strides[dim] *= range.step;
    }
    view->byte_strides = strides;
    if (drop) {
        size_t after = (rank - (size_t)dim - 1) * sizeof(*shape);
        memmove(shape + dim, shape + dim + 1, after);
        memmove(strides + dim, strides + dim + 1, after);
    }
    TRY(tensor_set_shape(view, tensor->rank - drop, shape));
    add_slice_attributes(tensor, view);
    *ret = view;
    return arena_check(tensor->arena);
}

static tpk_error *check_indexable(const tpk_tensor *tensor, int dim)
{
    if (!tensor->dtype || tensor->rank == NO_SHAPE || tensor->is_composite)
        return error_new(TPK_INVALID, "it cannot be indexed: %s", tensor->why_no_values);
    if (dim >= tensor->rank)
        return error_new(TPK_INVALID, "too many indices for the tensor");
    return NULL;
}

tpk_error *tensor_narrow(const tpk_tensor *tensor, int dim, struct range range,
                         const tpk_tensor **ret)
{
    tensor = tensor_unwrap(tensor);
    TRY(check_indexable(tensor, dim));
    return make_view(tensor, dim, range, false, ret);
}

tpk_error *tensor_select(const tpk_tensor *tensor, int dim, int64_t index, const tpk_tensor **ret)
{
    tensor = tensor_unwrap(tensor);
    TRY(check_indexable(tensor, dim));
    int64_t size = tensor->shape[dim];
    if (index < -size || index >= size)
        return error_new(TPK_INVALID, "index %" PRId64 " is out of range for size %" PRId64, index,
                         size);
    return make_view(tensor, dim, (struct range){index < 0 ? index + size : index, 1, 1}, true,
                     ret);
}

tpk_error *tensor_unsqueeze(const tpk_tensor *tensor, int dim, const tpk_tensor **ret)
{
    tpk_tensor wider = *tensor_unwrap(tensor);
    TRY(check_indexable(&wider, dim - 1));
    int64_t *shape = ARENA_NEW(wider.arena, int64_t, (size_t)wider.rank + 1),
            *strides = ARENA_NEW(wider.arena, int64_t, (size_t)wider.rank + 1);
    if (!shape || !strides || wider.rank == MAX_RANK)
        return shape && strides ? error_new(TPK_INVALID, "too many dimensions") : error_no_memory();
    for (int i = 0; i < wider.rank; i++) {
        shape[i + (i >= dim)] = wider.shape[i];
        strides[i + (i >= dim)] = wider.values == VALUES_IN_MEMORY ? wider.byte_strides[i] : 0;
    }
    struct quantization map = wider.quantization ? *wider.quantization : (struct quantization){0};
    map.axis += map.axis >= dim;
    wider.quantization = wider.quantization ? &map : NULL;
    wider.shape = shape;
    wider.byte_strides = strides;
    wider.rank++;
    return make_view(&wider, dim, (struct range){0, 1, 1}, false, ret);
}

static tpk_error *set_strides(tpk_tensor *tensor, const struct strided *layout)
{
    int64_t *byte_strides = ARENA_NEW(tensor->arena, int64_t, (size_t)tensor->rank), inner = 1,
            unit = layout->strides && layout->in_bytes ? 1 : tensor->dtype->size;
    TRY(arena_check(tensor->arena));
    tensor->byte_strides = byte_strides;
    bool overflow = false;
    for (int dim = tensor->rank - 1; dim >= 0 && tensor->numel; inner *= tensor->shape[dim--]) {
        /* The stride of a dimension of size 1 can be anything. */
        if (__builtin_mul_overflow(layout->strides ? layout->strides[dim] : inner, unit,
                                   &byte_strides[dim]) ||
            byte_strides[dim] == INT64_MIN) {
            overflow |= tensor->shape[dim] > 1;
            byte_strides[dim] = 0;
        }
    }
    if (overflow || (tensor->numel && !tensor_extent(tensor, &(struct extent){0})))
        return error_new(TPK_CORRUPT, "its strides overflow");
    return NULL;
}

tpk_error *tensor_over_memory(const tpk_tensor *like, const struct strided *layout,
                              tpk_tensor **ret)
{
    tpk_tensor *tensor = ARENA_NEW(like->arena, tpk_tensor, 1);
    if (!tensor)
        return error_no_memory();
    *tensor = *like;
    tensor->values = VALUES_IN_MEMORY;
    TRY(tensor_set_shape(tensor, layout->rank, layout->shape));
    *ret = tensor;
    if (tensor->dtype->size) {
        TRY(set_strides(tensor, layout));
        if (!tensor_is_contiguous(tensor))
            add_strides(tensor);
    }
    if (layout->device)
        tensor_add_device(tensor, layout->device);
    if (tensor->dtype->size)
        return tensor_place(tensor, layout->device);
    tensor_lacks_values(tensor,
                        arena_printf(like->arena, "%s values are not decoded", like->dtype->name));
    return arena_check(like->arena);
}

enum {
    MAX_TRIES = 1 << 20, /* strides that overlap can make the search long */
};

struct index_search {
    const tpk_tensor *tensor;
    int dims[64], count; /* the dimensions that change the address, largest stride first */
    int64_t *index, tries;
};

/* `offset` counts from the lowest element, and `reach` is the length of what the remaining
 * dimensions span. */
static bool search_index(struct index_search *search, int level, int64_t *offset, int64_t reach)
{
    if (level == search->count)
        return *offset < reach;
    int dim = search->dims[level];
    int64_t stride = llabs(search->tensor->byte_strides[dim]),
            last = search->tensor->shape[dim] - 1;
    reach -= last * stride;
    for (int64_t i = *offset / stride < last ? *offset / stride : last; i >= 0; i--) {
        int64_t rest = *offset - i * stride;
        if (rest >= reach || ++search->tries > MAX_TRIES)
            break;
        if (search_index(search, level + 1, &rest, reach)) {
            search->index[dim] = search->tensor->byte_strides[dim] < 0 ? last - i : i;
            *offset = rest;
            return true;
        }
    }
    return false;
}

tpk_error *tensor_index_at(const tpk_tensor *tensor, uint64_t address, const int64_t **index,
                           int64_t *byte)
{
    struct extent extent;
    *index = NULL;
    if (!tensor->numel)
        return NULL;
    if (!tensor->byte_strides || !tensor->data || !tensor->dtype->size ||
        !tensor_extent(tensor, &extent))
        return error_new(TPK_INVALID, "the places of its elements are not known");
    struct index_search search = {.tensor = tensor,
                                  .index = ARENA_NEW(tensor->arena, int64_t, (size_t)tensor->rank)};
    TRY(arena_check(tensor->arena));
    for (int dim = 0; dim < tensor->rank; dim++) {
        if (tensor->shape[dim] == 1 || tensor->byte_strides[dim] == 0)
            continue;
        int at = search.count++;
        for (; at > 0 &&
               llabs(tensor->byte_strides[search.dims[at - 1]]) < llabs(tensor->byte_strides[dim]);
             at--)
            search.dims[at] = search.dims[at - 1];
        search.dims[at] = dim;
    }
    *byte = (int64_t)(address - tensor->data - (uint64_t)extent.low);
    if (*byte >= 0 && search_index(&search, 0, byte, extent.high - extent.low))
        *index = search.index;
    return search.tries > MAX_TRIES ? error_new(TPK_INVALID, "its strides overlap too much") : NULL;
}
