#include "scan/walk.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "scan/entries.h"

/* Starts a walk with an axis for each dimension of two elements or more, in row-major order. */
static tpk_error *list_axes(const tpk_tensor *tensor, struct walk *walk)
{
    tensor = tensor_unwrap(tensor);
    *walk = (struct walk){.tensor = tensor, .data = tensor->data, .repeats = 1};
    if (tensor->sparsity)
        TRY(sparse_entries_read(tensor, &walk->entries));
    else if (tensor->values == VALUES_UNKNOWN)
        return error_new(TPK_UNREADABLE, "%s", tensor->why_no_values);
    int64_t weight = tensor->numel;
    for (int dim = 0; dim < tensor->rank && tensor->numel; dim++) {
        int64_t stride = tensor->values == VALUES_IN_MEMORY ? tensor->byte_strides[dim] : 0;
        weight /= tensor->shape[dim];
        if (tensor->shape[dim] > 1)
            walk->axes[walk->rank++] = (struct axis){tensor->shape[dim], stride, weight};
    }
    return NULL;
}

/* Sparse entries and a channel's scale are found from a range of positions. */
static bool needs_row_major_order(const struct walk *walk)
{
    const struct quantization *map = walk->tensor->quantization;
    return walk->entries || (map && map->axis != NO_AXIS);
}

/* Lists the axes from the longest stride to the shortest. Those with a stride of 0 come first,
 * since stepping along them leads to no more bytes. */
static void find_memory_order(const struct walk *walk, int order[MAX_AXES])
{
    uint64_t keys[MAX_AXES];
    for (int i = 0; i < walk->rank; i++) {
        int place = i;
        keys[i] = (uint64_t)llabs(walk->axes[i].byte_stride) - 1;
        for (; place > 0 && keys[order[place - 1]] < keys[i]; place--)
            order[place] = order[place - 1];
        order[place] = i;
    }
}

static void reorder_axes(struct walk *walk, const int order[MAX_AXES])
{
    struct axis before[MAX_AXES];
    memcpy(before, walk->axes, (size_t)walk->rank * sizeof(*before));
    for (int i = 0; i < walk->rank; i++)
        walk->axes[i] = before[order[i]];
}

/* Makes every stride positive, and counts the axes with a stride of 0 as repeats. */
static void ascend_through_memory(struct walk *walk)
{
    int kept = 0;
    for (int i = 0; i < walk->rank; i++) {
        struct axis axis = walk->axes[i];
        if (axis.byte_stride < 0) {
            walk->data += (uint64_t)((axis.size - 1) * axis.byte_stride);
            walk->origin += (axis.size - 1) * axis.weight;
            axis = (struct axis){axis.size, -axis.byte_stride, -axis.weight};
        }
        if (axis.byte_stride == 0)
            walk->repeats *= axis.size;
        else
            walk->axes[kept++] = axis;
    }
    walk->rank = kept;
}

/* Lengthens the tile along one axis as far as `limit` elements allow; true if it is then whole. */
static bool grow_tile(struct walk *walk, int axis, int64_t limit)
{
    int64_t others = walk->block_elements / walk->tile[axis];
    if (limit / others > walk->tile[axis])
        walk->tile[axis] = smaller(limit / others, walk->axes[axis].size);
    walk->block_elements = others * walk->tile[axis];
    return walk->tile[axis] == walk->axes[axis].size;
}

/* Sets the tile to one run of at most `limit` elements, in the order of the axes. */
static void tile_as_run(struct walk *walk, int64_t limit)
{
    if (walk->rank == 0)
        walk->axes[walk->rank++] = (struct axis){1, walk->tensor->dtype->size, 1};
    walk->block_elements = 1;
    for (int i = 0; i < walk->rank; i++)
        walk->tile[i] = 1;
    for (int i = walk->rank - 1; i >= 0 && grow_tile(walk, i, limit);)
        i--;
}

/* Whether the axes that a block cuts across, or holds one index of, come first in memory too. */
static bool blocks_are_runs_in_memory(const struct walk *walk, const int order[MAX_AXES])
{
    bool cut = false;
    for (int i = walk->rank - 1; i >= 0; i--) {
        if (walk->axes[order[i]].byte_stride == 0)
            break;
        if (cut && walk->tile[order[i]] > 1)
            return false;
        cut |= walk->tile[order[i]] < walk->axes[order[i]].size;
    }
    return true;
}

static void choose_tile(struct walk *walk, struct tiling tiling, bool row_major_only)
{
    int order[MAX_AXES];
    tile_as_run(walk, tiling.block_elements);
    find_memory_order(walk, order);
    if (row_major_only || blocks_are_runs_in_memory(walk, order))
        return;
    tile_as_run(walk, tiling.run);
    for (int i = walk->rank - 1; i >= 0 && grow_tile(walk, order[i], tiling.tile_elements);)
        i--;
}

static void count_blocks(struct walk *walk)
{
    walk->count = walk->tensor->numel / walk->repeats;
    walk->blocks = walk->count > 0;
    for (int i = 0; i < walk->rank; i++)
        walk->blocks *= (walk->axes[i].size - 1) / walk->tile[i] + 1;
}

tpk_error *walk_plan(const tpk_tensor *tensor, enum walk_order order, int64_t block_elements,
                     struct walk *ret)
{
    TRY(list_axes(tensor, ret));
    if (order == IN_MEMORY_ORDER && !needs_row_major_order(ret)) {
        int memory_order[MAX_AXES];
        ascend_through_memory(ret);
        find_memory_order(ret, memory_order);
        reorder_axes(ret, memory_order);
    }
    tile_as_run(ret, block_elements);
    count_blocks(ret);
    return NULL;
}

tpk_error *walk_plan_tiles(const tpk_tensor *tensor, struct tiling tiling, struct walk *ret)
{
    TRY(list_axes(tensor, ret));
    choose_tile(ret, tiling, needs_row_major_order(ret));
    count_blocks(ret);
    return NULL;
}

static tpk_error *check_same_shape(const tpk_tensor *a, const tpk_tensor *b)
{
    if (a->rank == b->rank &&
        (a->rank == 0 || memcmp(a->shape, b->shape, (size_t)a->rank * sizeof(*a->shape)) == 0))
        return NULL;
    AUTO_TEXT shapes = {0};
    text_add_integers(&shapes, a->shape, (size_t)a->rank);
    text_add(&shapes, "] and [");
    text_add_integers(&shapes, b->shape, (size_t)b->rank);
    return error_new(TPK_INVALID, "the shapes differ: [%s]", text_string(&shapes));
}

tpk_error *walk_plan_pair(const tpk_tensor *first, const tpk_tensor *second, struct tiling tiling,
                          struct walk ret[2])
{
    TRY(list_axes(first, &ret[0]));
    TRY(list_axes(second, &ret[1]));
    TRY(check_same_shape(ret[0].tensor, ret[1].tensor));
    bool row_major_only = needs_row_major_order(&ret[0]) || needs_row_major_order(&ret[1]);
    if (!row_major_only) {
        int order[MAX_AXES];
        find_memory_order(&ret[0], order);
        reorder_axes(&ret[0], order);
        reorder_axes(&ret[1], order);
    }
    /* The axes are in the first tensor's order, so the second's strides decide on the tile. */
    choose_tile(&ret[1], tiling, row_major_only);
    tile_as_run(&ret[0], 1);
    memcpy(ret[0].tile, ret[1].tile, sizeof(ret[0].tile));
    ret[0].block_elements = ret[1].block_elements;
    count_blocks(&ret[0]);
    count_blocks(&ret[1]);
    return NULL;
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
