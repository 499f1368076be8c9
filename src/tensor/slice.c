#include "tensor/slice.h"

#include <stdlib.h>
#include <string.h>

#include "tensor/sparse.h"
#include "tensor/view.h"

/* A number that overflows is taken as the largest one. That does no harm, since a slice's bounds
 * are clamped to the size anyway. */
static bool take_integer(const char **text, int64_t *ret)
{
    char *end;
    int64_t value = strtoll(*text, &end, 10);
    if (end == *text)
        return false;
    *ret = value < -INT64_MAX ? -INT64_MAX : value;
    *text = end;
    return true;
}

static bool take(const char **text, const char *word)
{
    bool found = starts_with(*text, word);
    *text += found ? strlen(word) : 0;
    return found;
}

static int64_t clamp_bound(int64_t bound, int64_t size, bool backwards)
{
    bound += bound < 0 ? size : 0;
    return bound < 0 ? -backwards : bound >= size ? size - backwards : bound;
}

static tpk_error *apply_index(const char **text, const tpk_tensor **tensor, int *dim)
{
    int64_t start = 0, stop = 0, step = 1;
    bool has_start = take_integer(text, &start);
    if (!take(text, ":"))
        return has_start ? tensor_select(*tensor, *dim, start, tensor)
                         : error_new(TPK_INVALID, "an index is missing");
    bool has_stop = take_integer(text, &stop);
    if (take(text, ":"))
        take_integer(text, &step);
    if (step == 0)
        return error_new(TPK_INVALID, "the step of a slice cannot be zero");
    int64_t size = *dim < (*tensor)->rank ? (*tensor)->shape[*dim] : 0;
    bool backwards = step < 0;
    start = has_start ? clamp_bound(start, size, backwards) : backwards ? size - 1 : 0;
    stop = has_stop ? clamp_bound(stop, size, backwards) : backwards ? -1 : size;
    int64_t distance = backwards ? start - stop : stop - start;
    struct range range = {start, distance > 0 ? (distance - 1) / llabs(step) + 1 : 0, step};
    return tensor_narrow(*tensor, (*dim)++, range, tensor);
}

/* How many dimensions the items up to the next ';' use. */
static int count_indices(const char *text)
{
    int count = 0;
    for (; *text == ','; text += 1 + strcspn(text + 1, ",;"))
        count += !starts_with(text + 1, "None") && !starts_with(text + 1, "...");
    return count;
}

static tpk_error *apply_brackets(const char **text, const tpk_tensor **tensor)
{
    int dim = 0, items = 0;
    bool had_ellipsis = false;
    do {
        if (++items > MAX_RANK)
            return error_new(TPK_INVALID, "too many indices for the tensor");
        if (take(text, "...")) {
            if (had_ellipsis)
                return error_new(TPK_INVALID, "a slice can have only one \"...\"");
            had_ellipsis = true;
            int rest = (*tensor)->rank - count_indices(*text);
            dim = rest > dim ? rest : dim;
        } else if (take(text, "None")) {
            TRY(tensor_unsqueeze(*tensor, dim++, tensor));
        } else {
            TRY(apply_index(text, tensor, &dim));
        }
    } while (take(text, ","));
    return NULL;
}

/* Slices the row numbers and the column numbers, and then fetches the elements that they name. */
static tpk_error *slice_sparse(const tpk_tensor *matrix, const char *text, const tpk_tensor **ret)
{
    const tpk_tensor *numbers[2];
    for (int dim = 0; dim < 2; dim++) {
        TRY(sparse_number_elements(matrix, dim, &numbers[dim]));
        TRY(tensor_slice(numbers[dim], text, &numbers[dim]));
    }
    return sparse_take(matrix, numbers, ret);
}

tpk_error *tensor_slice(const tpk_tensor *tensor, const char *text, const tpk_tensor **ret)
{
    tensor = tensor_unwrap(tensor);
    if (tensor->sparsity && tensor->sparsity->can_expand)
        return slice_sparse(tensor, text, ret);
    do
        TRY(apply_brackets(&text, &tensor));
    while (take(&text, ";"));
    *ret = tensor;
    return *text ? error_new(TPK_INVALID, "bad slice at \"%.20s\"", text) : NULL;
}
