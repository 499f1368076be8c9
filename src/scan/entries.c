#include "scan/entries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "scan/blocks.h"
#include "tensor/sparse.h"

enum {
    MAX_ENTRIES = 1 << 25,
};

/* A part of a sparse tensor, whole. */
struct array {
    struct block block;
    const struct dtype *dtype;
};

static void array_free(struct array *array)
{
    block_deinit(&array->block);
}

static tpk_error *array_read(struct array *array, const tpk_tensor *part)
{
    struct walk walk;
    if (!part || part->numel == 0)
        return NULL;
    if (part->sparsity || part->numel > 8L * MAX_ENTRIES)
        return error_new(TPK_INVALID, "its indices are too many, or not dense");
    array->dtype = part->dtype;
    TRY(walk_plan(part, IN_ROW_MAJOR_ORDER, part->numel, &walk));
    TRY(block_init(&array->block, &walk));
    return block_read(&array->block, &walk, 0);
}

static tpk_error *index_at(const struct array *array, int64_t at, int64_t end, int64_t *ret)
{
    uint64_t bits = 0;
    if (at >= array->block.count)
        return error_new(TPK_CORRUPT, "it has too few indices");
    memcpy(&bits, array->block.bytes + at * array->dtype->size, array->dtype->size);
    *ret = dtype_to_signed(array->dtype, bits);
    return *ret >= 0 && *ret < end
               ? NULL
               : error_new(TPK_CORRUPT, "sparse index %" PRId64 " is outside the shape", *ret);
}

static tpk_error *place_coordinates(const tpk_tensor *tensor, const struct array *indices,
                                    struct sparse_entries *entries)
{
    int64_t stored = tensor->sparsity->stored, dense = entries->count / stored;
    for (int64_t entry = 0; entry < stored; entry++) {
        int64_t position = 0, index = 0;
        for (int64_t dim = 0; dim < tensor->sparsity->indices->shape[0]; dim++) {
            TRY(index_at(indices, dim * stored + entry, tensor->shape[dim], &index));
            position = position * tensor->shape[dim] + index;
        }
        for (int64_t i = 0; i < dense; i++)
            entries->items[entry * dense + i].position = position * dense + i;
    }
    return NULL;
}

static tpk_error *place_compressed(const tpk_tensor *tensor, const struct array *indices,
                                   struct sparse_entries *entries)
{
    const struct sparsity *sparsity = tensor->sparsity;
    CLEANUP(array_free) struct array starts = {0};
    TRY(array_read(&starts, sparsity->starts));
    const int64_t *matrix = tensor->shape + sparsity->batch_dims, *block = sparsity->block;
    int major = sparsity->by_column;
    int64_t stored = sparsity->stored, batches = sparsity->indices->numel / stored,
            lines = matrix[major] / block[major];
    int64_t per_entry = entries->count / sparsity->indices->numel,
            dense = per_entry / block[0] / block[1];
    struct sparse_entry *next = entries->items;
    for (int64_t batch = 0; batch < batches; batch++) {
        int64_t at[2] = {-1, -1}, end = 0;
        for (int64_t entry = 0; entry < stored; entry++) {
            while (entry >= end) {
                if (++at[major] >= lines)
                    return error_new(TPK_CORRUPT, "its compressed indices end too soon");
                TRY(index_at(&starts, batch * (lines + 1) + at[major] + 1, stored + 1, &end));
            }
            TRY(index_at(indices, batch * stored + entry, matrix[!major] / block[!major],
                         &at[!major]));
            for (int64_t i = 0; i < per_entry; i++) {
                int64_t row = at[0] * block[0] + i / dense / block[1],
                        column = at[1] * block[1] + i / dense % block[1];
                next++->position =
                    ((batch * matrix[0] + row) * matrix[1] + column) * dense + i % dense;
            }
        }
    }
    return NULL;
}

static int by_position(const void *left, const void *right)
{
    int64_t a = ((const struct sparse_entry *)left)->position,
            b = ((const struct sparse_entry *)right)->position;
    return (a > b) - (a < b);
}

static tpk_error *add_entry(const struct dtype *dtype, struct sparse_entry *sum,
                            const struct sparse_entry *term)
{
    size_t size = dtype_component_size(dtype);
    for (size_t at = 0; at < dtype->size; at += size) {
        union {
            uint64_t bits;
            float single;
            double wide;
        } a = {0}, b = {0};
        memcpy(&a, sum->bytes + at, size);
        memcpy(&b, term->bytes + at, size);
        if (dtype->kind != DTYPE_FLOAT)
            a.bits = dtype->kind == DTYPE_BOOL ? a.bits | b.bits : a.bits + b.bits;
        else if (size == sizeof(double))
            a.wide += b.wide;
        else if (size == sizeof(float))
            a.single += b.single;
        else
            return error_new(TPK_INVALID,
                             "repeated %s entries are not added up; look at its values part",
                             dtype->name);
        memcpy(sum->bytes + at, &a, size);
    }
    return NULL;
}

tpk_error *sparse_entries_read(const tpk_tensor *tensor, const struct sparse_entries **ret)
{
    const struct sparsity *sparsity = tensor->sparsity;
    int64_t count = sparsity->values->numel;
    if (sparsity->values->values == VALUES_UNKNOWN)
        return error_new(TPK_UNREADABLE, "%s", sparsity->values->why_no_values);
    if (count > MAX_ENTRIES)
        return error_new(TPK_INVALID, "it stores over %d values", MAX_ENTRIES);
    struct sparse_entries *entries = ARENA_NEW(tensor->arena, struct sparse_entries, 1);
    struct sparse_entry *items = ARENA_NEW(tensor->arena, struct sparse_entry, (size_t)count);
    if (!entries || !items)
        return error_no_memory();
    *entries = (struct sparse_entries){tensor->dtype, items, count};
    *ret = entries;
    if (count == 0)
        return NULL;
    CLEANUP(array_free) struct array values = {0}, indices = {0};
    TRY(array_read(&values, sparsity->values));
    TRY(array_read(&indices, sparsity->indices));
    TRY(sparsity->starts ? place_compressed(tensor, &indices, entries)
                         : place_coordinates(tensor, &indices, entries));
    for (int64_t i = 0; i < count; i++)
        memcpy(items[i].bytes, values.block.bytes + i * tensor->dtype->size, tensor->dtype->size);
    qsort(items, (size_t)count, sizeof(*items), by_position);
    entries->count = 1;
    for (int64_t i = 1; i < count; i++) {
        if (items[i].position == items[entries->count - 1].position)
            TRY(add_entry(tensor->dtype, &items[entries->count - 1], &items[i]));
        else
            items[entries->count++] = items[i];
    }
    return NULL;
}

void sparse_entries_place(const struct sparse_entries *entries, int64_t first, int64_t count,
                          unsigned char *array)
{
    int64_t low = 0, size = entries->dtype->size;
    for (int64_t high = entries->count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (entries->items[middle].position < first)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < entries->count && entries->items[low].position - first < count; low++)
        memcpy(array + (entries->items[low].position - first) * size, entries->items[low].bytes,
               (size_t)size);
}
