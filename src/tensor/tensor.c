#include "tensor/tensor.h"

#include <inttypes.h>
#include <string.h>

struct arena *tensor_arena_create(void)
{
    struct arena seed = {0};
    struct arena *arena = ARENA_NEW(&seed, struct arena, 1);
    if (arena)
        *arena = seed;
    return arena;
}

void tpk_tensor_close(tpk_tensor *tensor)
{
    if (tensor)
        arena_free(tensor->arena);
}

int tpk_tensor_rank(const tpk_tensor *tensor)
{
    return tensor->rank;
}

const int64_t *tpk_tensor_shape(const tpk_tensor *tensor)
{
    return tensor->shape;
}

const char *tpk_tensor_dtype(const tpk_tensor *tensor)
{
    return tensor->dtype ? tensor->dtype->name : NULL;
}

tpk_error *tensor_set_shape(tpk_tensor *tensor, int rank, const int64_t *shape)
{
    int64_t numel = 1;
    bool overflow = false, empty = false;
    for (int dim = 0; dim < rank; dim++) {
        if (shape[dim] < 0)
            return error_new(TPK_CORRUPT, "negative size %" PRId64 " in dimension %d", shape[dim],
                             dim);
        empty |= shape[dim] == 0;
        overflow |= __builtin_mul_overflow(numel, shape[dim], &numel);
    }
    if (overflow && !empty)
        return error_new(TPK_CORRUPT, "the product of the sizes overflows");
    tensor->rank = rank;
    tensor->shape = shape;
    tensor->numel = numel;
    return NULL;
}

void tensor_lacks_values(tpk_tensor *tensor, const char *cause)
{
    tensor->values = VALUES_UNKNOWN;
    tensor->why_no_values = cause;
}

tpk_error *value_for_dimension(const int64_t *values, int rank, int64_t dim, uint64_t *ret)
{
    if (dim < -rank || dim >= rank)
        return error_new(TPK_INVALID, "dimension %" PRId64 " is out of range for rank %d", dim,
                         rank);
    *ret = (uint64_t)values[dim < 0 ? dim + rank : dim];
    return NULL;
}

bool extent_widen(struct extent *extent, int64_t size, int64_t byte_stride)
{
    int64_t reach, length;
    if (__builtin_mul_overflow(size - 1, byte_stride, &reach))
        return false;
    int64_t *edge = reach < 0 ? &extent->low : &extent->high;
    return !__builtin_add_overflow(*edge, reach, edge) &&
           !__builtin_sub_overflow(extent->high, extent->low, &length);
}

bool tensor_extent(const tpk_tensor *tensor, struct extent *ret)
{
    *ret = (struct extent){0, tensor->dtype->size};
    for (int dim = 0; dim < tensor->rank; dim++)
        if (!extent_widen(ret, tensor->shape[dim], tensor->byte_strides[dim]))
            return false;
    return true;
}

static struct attribute *add_attribute(tpk_tensor *tensor, enum prominence prominence,
                                       const char *name, const char *text, const char *json)
{
    struct attribute **tail = &tensor->attributes;
    while (*tail)
        tail = &(*tail)->next;
    *tail = ARENA_NEW(tensor->arena, struct attribute, 1);
    if (*tail)
        **tail =
            (struct attribute){.name = name, .text = text, .json = json, .prominence = prominence};
    return *tail;
}

struct attribute *tensor_add_text(tpk_tensor *tensor, enum prominence prominence, const char *name,
                                  const char *text)
{
    return add_attribute(tensor, prominence, name, text, NULL);
}

void tensor_add_integer(tpk_tensor *tensor, enum prominence prominence, const char *name,
                        int64_t value)
{
    const char *text = arena_printf(tensor->arena, "%" PRId64, value);
    add_attribute(tensor, prominence, name, text, text);
}

void tensor_add_integers(tpk_tensor *tensor, enum prominence prominence, const char *name,
                         const int64_t *values, int count)
{
    struct text list = {0};
    text_add(&list, "[");
    text_add_integers(&list, values, (size_t)count);
    text_add(&list, "]");
    const char *text = text_move(&list, tensor->arena);
    add_attribute(tensor, prominence, name, text, text);
}

void tensor_add_bool(tpk_tensor *tensor, enum prominence prominence, const char *name, bool value)
{
    add_attribute(tensor, prominence, name, value ? "True" : "False", value ? "true" : "false");
}

struct attribute *tensor_add_address(tpk_tensor *tensor, const char *name, uint64_t address)
{
    return tensor_add_text(tensor, IN_INFO, name,
                           arena_printf(tensor->arena, "0x%" PRIx64, address));
}

void tensor_add_part(tpk_tensor *tensor, const char *name, const tpk_tensor *part)
{
    struct part *added = ARENA_NEW(tensor->arena, struct part, 1);
    if (!added)
        return;
    *added = (struct part){NULL, name, part};
    *(tensor->parts ? &tensor->last_part->next : &tensor->parts) = added;
    tensor->last_part = added;
    tensor->part_count++;
    tensor->on_device |= part->on_device;
    if (part->values_from)
        tensor->values_from = part->values_from;
}

const tpk_tensor *tensor_part(const tpk_tensor *tensor, const char *name)
{
    for (const struct part *part = tensor->parts; part; part = part->next)
        if (strcmp(part->name, name) == 0)
            return part->tensor;
    return NULL;
}

const char *tensor_attribute(const tpk_tensor *tensor, const char *name)
{
    for (const struct attribute *item = tensor->attributes; item; item = item->next)
        if (strcmp(item->name, name) == 0)
            return item->text;
    return NULL;
}
