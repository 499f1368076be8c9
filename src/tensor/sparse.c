#include "tensor/sparse.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tensor/gather.h"
#include "tensor/view.h"

enum {
    LINES_PER_POLL = 1 << 12,
    MAX_TAKEN = 1 << 22, /* elements in a dense copy */
    MAX_LINE = 1 << 25,  /* entries in one of the rows or columns that it is taken from */
};

static bool same_sizes(const int64_t *a, const int64_t *b, int count)
{
    for (int i = 0; i < count; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

static bool holds_integers(const tpk_tensor *part)
{
    return part->rank >= 1 && part->dtype->kind == DTYPE_SIGNED && !part->quantization;
}

static bool fits_coordinates(const tpk_tensor *tensor, struct sparsity *sparsity)
{
    const tpk_tensor *indices = sparsity->indices, *values = sparsity->values;
    if (indices->rank != 2 || values->rank < 1)
        return false;
    int dense_dims = values->rank - 1;
    sparsity->stored = values->shape[0];
    return indices->shape[0] == tensor->rank - dense_dims &&
           indices->shape[1] == sparsity->stored &&
           same_sizes(values->shape + 1, tensor->shape + indices->shape[0], dense_dims);
}

static bool fits_compressed(const tpk_tensor *tensor, struct sparsity *sparsity)
{
    const tpk_tensor *starts = sparsity->starts, *indices = sparsity->indices,
                     *values = sparsity->values;
    int batch = sparsity->batch_dims = indices->rank - 1;
    int first_dense = batch + (sparsity->blocked ? 3 : 1), dense_dims = values->rank - first_dense;
    if (!holds_integers(starts) || starts->rank != indices->rank || dense_dims < 0 ||
        tensor->rank != batch + 2 + dense_dims)
        return false;
    sparsity->stored = indices->shape[batch];
    for (int i = 0; i < 2; i++) {
        sparsity->block[i] = sparsity->blocked ? values->shape[batch + 1 + i] : 1;
        if (sparsity->block[i] == 0 || tensor->shape[batch + i] % sparsity->block[i])
            return false;
    }
    int64_t lines =
        tensor->shape[batch + sparsity->by_column] / sparsity->block[sparsity->by_column];
    /* An empty tensor may have no starts at all. */
    return (starts->shape[batch] - 1 == lines || sparsity->stored == 0) &&
           same_sizes(starts->shape, tensor->shape, batch) &&
           same_sizes(indices->shape, tensor->shape, batch) &&
           same_sizes(values->shape, indices->shape, batch + 1) &&
           same_sizes(values->shape + first_dense, tensor->shape + batch + 2, dense_dims);
}

tpk_error *tensor_set_sparsity(tpk_tensor *tensor, struct sparsity *sparsity)
{
    if (tensor->rank == NO_SHAPE || !holds_integers(sparsity->indices) ||
        sparsity->values->dtype != tensor->dtype ||
        !(sparsity->starts ? fits_compressed(tensor, sparsity)
                           : fits_coordinates(tensor, sparsity)))
        return error_new(TPK_CORRUPT, "its indices and values do not suit its shape");
    tensor->sparsity = sparsity;
    return NULL;
}

static tpk_error *check_below(const tpk_tensor *indices, int64_t most, int64_t end, int dim)
{
    int64_t count = indices->numel < most ? indices->numel : most;
    AUTO_FREE struct element *elements = NULL;
    TRY(tensor_read_first(indices, count, &elements));
    for (int64_t i = 0; i < count; i++) {
        int64_t index = dtype_to_signed(indices->dtype, elements[i].bits[0]);
        if (index < 0 || index >= end)
            return error_new(TPK_CORRUPT, "index %" PRId64 " is outside the shape in dimension %d",
                             index, dim);
    }
    return NULL;
}

tpk_error *sparse_check_indices(const tpk_tensor *tensor, int64_t most)
{
    const struct sparsity *sparsity = tensor->sparsity;
    if (sparsity->starts) {
        int minor = !sparsity->by_column, dim = sparsity->batch_dims + minor;
        return check_below(sparsity->indices, most, tensor->shape[dim] / sparsity->block[minor],
                           dim);
    }
    for (int dim = 0; dim < sparsity->indices->shape[0]; dim++) {
        const tpk_tensor *row;
        TRY(tensor_select(sparsity->indices, 0, dim, &row));
        TRY(check_below(row, most, tensor->shape[dim], dim));
    }
    return NULL;
}

/* Copies elements [first, first + count) of a contiguous part. The caller frees *ret. */
static tpk_error *copy_run(const tpk_tensor *part, int64_t first, int64_t count, char **ret)
{
    if (part->values != VALUES_IN_MEMORY)
        return error_new(TPK_UNREADABLE, "%s", part->why_no_values);
    size_t size = (size_t)count * part->dtype->size;
    uint64_t address = part->data + (uint64_t)first * part->dtype->size;
    *ret = malloc(size + 1);
    if (!*ret)
        return error_no_memory();
    if (size && part->space != SPACE_OWN)
        return target_read_values(part->target, part->space, address, *ret, size);
    if (size)
        memcpy(*ret, (const void *)address, size);
    return NULL;
}

tpk_error *sparse_copy_part(const tpk_tensor *part, char **ret)
{
    return copy_run(part, 0, part->numel, ret);
}

int64_t sparse_index_at(const struct dtype *dtype, const char *indices, int64_t nth)
{
    uint64_t bits = 0;
    memcpy(&bits, indices + nth * dtype->size, dtype->size);
    return dtype_to_signed(dtype, bits);
}

/* Some rows and columns of a matrix, and a row-major array of zeros for their elements. */
struct window {
    struct range kept[2];
    char *elements;
};

/* Fills in the nth of the window's lines. `stored` is the places of that line's entries. */
static tpk_error *place_line(const tpk_tensor *matrix, const struct window *window, int64_t nth,
                             struct range stored)
{
    const struct sparsity *sparsity = matrix->sparsity;
    int minor = !sparsity->by_column;
    struct range kept = window->kept[minor];
    int64_t size = matrix->dtype->size, at[2];
    AUTO_FREE char *indices = NULL;
    AUTO_FREE char *values = NULL;
    TRY(copy_run(sparsity->indices, stored.first, stored.count, &indices));
    TRY(copy_run(sparsity->values, stored.first, stored.count, &values));
    at[!minor] = nth;
    for (int64_t entry = 0; entry < stored.count; entry++) {
        int64_t index = sparse_index_at(sparsity->indices->dtype, indices, entry);
        if (index < 0 || index >= matrix->shape[minor])
            return error_new(TPK_CORRUPT, "index %" PRId64 " is outside the shape in dimension %d",
                             index, minor);
        at[minor] = (index - kept.first) / kept.step;
        if ((index - kept.first) % kept.step || at[minor] < 0 || at[minor] >= kept.count)
            continue;
        memcpy(window->elements + (at[0] * window->kept[1].count + at[1]) * size,
               values + entry * size, (size_t)size);
    }
    return NULL;
}

/* Makes the dense copy of a window. `layout` has as many elements, in row-major order. */
static tpk_error *copy_window(const tpk_tensor *matrix, struct window window,
                              const struct strided *layout, tpk_tensor **ret)
{
    const struct sparsity *sparsity = matrix->sparsity;
    struct range lines = window.kept[sparsity->by_column];
    int64_t count = window.kept[0].count * window.kept[1].count;
    if (count > MAX_TAKEN)
        return error_new(TPK_INVALID, "a slice of a sparse matrix can have at most %d elements",
                         MAX_TAKEN);
    window.elements = arena_array(matrix->arena, (size_t)count + 1, matrix->dtype->size);
    TRY(arena_check(matrix->arena));
    AUTO_FREE char *starts = NULL;
    TRY(sparse_copy_part(sparsity->starts, &starts));
    for (int64_t nth = 0; count && sparsity->stored && nth < lines.count; nth++) {
        int64_t line = lines.first + nth * lines.step,
                first = sparse_index_at(sparsity->starts->dtype, starts, line),
                end = sparse_index_at(sparsity->starts->dtype, starts, line + 1);
        if (first < 0 || end < first || end > sparsity->stored || end - first > MAX_LINE)
            return error_new(TPK_CORRUPT, "its compressed indices are out of order or of range");
        if ((nth + 1) % LINES_PER_POLL == 0)
            TRY(target_poll(matrix->target, (uint64_t)nth, (uint64_t)lines.count));
        if (end > first)
            TRY(place_line(matrix, &window, nth, (struct range){first, end - first, 1}));
    }
    tpk_tensor like = {.arena = matrix->arena,
                       .target = matrix->target,
                       .family = matrix->family,
                       .dtype = matrix->dtype,
                       .space = SPACE_OWN,
                       .data = (uintptr_t)window.elements,
                       .values_from = matrix->values_from,
                       .on_device = matrix->on_device};
    return tensor_over_memory(&like, layout, ret);
}

tpk_error *sparse_expand(tpk_tensor *matrix)
{
    tpk_tensor *dense = NULL;
    struct window all = {.kept = {{0, matrix->shape[0], 1}, {0, matrix->shape[1], 1}}};
    TRY(copy_window(matrix, all, &(struct strided){.rank = 2, .shape = matrix->shape}, &dense));
    dense->attributes = matrix->attributes;
    dense->parts = matrix->parts;
    dense->last_part = matrix->last_part;
    dense->part_count = matrix->part_count;
    *matrix = *dense;
    return NULL;
}

tpk_error *sparse_number_elements(const tpk_tensor *matrix, int dim, const tpk_tensor **ret)
{
    static const int64_t strides[2][2] = {{1, 0}, {0, 1}};
    tpk_tensor *numbers = ARENA_NEW(matrix->arena, tpk_tensor, 1);
    if (!numbers)
        return error_no_memory();
    *numbers = (tpk_tensor){.arena = matrix->arena,
                            .dtype = dtype_named("uint8"),
                            .values = VALUES_IN_MEMORY,
                            .byte_strides = strides[dim]};
    *ret = numbers;
    return tensor_set_shape(numbers, 2, matrix->shape);
}

/* The indices that a slice of a stand-in has kept. At most one of its dimensions moves along them.
 */
static struct range kept_by(const tpk_tensor *numbers)
{
    struct range kept = {(int64_t)numbers->data, numbers->numel ? 1 : 0, 1};
    for (int dim = 0; numbers->numel && dim < numbers->rank; dim++) {
        if (numbers->byte_strides[dim]) {
            kept.count = numbers->shape[dim];
            kept.step = numbers->byte_strides[dim];
        }
    }
    return kept;
}

tpk_error *sparse_take(const tpk_tensor *matrix, const tpk_tensor *const numbers[2],
                       const tpk_tensor **ret)
{
    tpk_tensor *dense = NULL;
    struct window window = {.kept = {kept_by(numbers[0]), kept_by(numbers[1])}};
    TRY(copy_window(matrix, window,
                    &(struct strided){.rank = numbers[0]->rank, .shape = numbers[0]->shape},
                    &dense));
    dense->is_slice = true;
    *ret = dense;
    return NULL;
}
