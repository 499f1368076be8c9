#include "scan/diff.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK_ELEMENTS = 1 << 20, /* large, so that a transposed tensor is read in long runs */
};

struct side {
    struct walk walk;
    struct block block;
    double values[2 * DOUBLES_AT_ONCE];
};

static void side_free(struct side *side)
{
    block_deinit(&side->block);
}

static void value_of(const struct side *side, int64_t first, int64_t i, long double ret[2])
{
    const struct dtype *dtype = side->walk.tensor->dtype;
    ret[0] = side->values[dtype->complex ? 2 * i : i];
    ret[1] = dtype->complex ? side->values[2 * i + 1] : 0;
    if (dtype->kind != DTYPE_FLOAT && dtype->size == sizeof(uint64_t)) {
        uint64_t word = ((const uint64_t *)side->block.bytes)[first + i];
        ret[0] = dtype->kind == DTYPE_SIGNED ? (long double)(int64_t)word : (long double)word;
    }
}

static long double magnitude(long double real, long double imaginary)
{
    return imaginary == 0 ? fabsl(real) : hypotl(real, imaginary);
}

static void compare(struct mismatch *pair, struct tolerance tolerance,
                    struct difference *difference)
{
    const long double *a = pair->a, *b = pair->b;
    if ((a[0] == b[0] && a[1] == b[1]) ||
        ((isnan(a[0]) || isnan(a[1])) && (isnan(b[0]) || isnan(b[1]))))
        return;
    pair->distance = magnitude(a[0] - b[0], a[1] - b[1]);
    if (!isfinite(pair->distance))
        pair->distance = INFINITY;
    else if (pair->distance <= tolerance.atol + tolerance.rtol * magnitude(b[0], b[1]))
        return;
    if (difference->count++ == 0)
        difference->first = difference->worst = *pair;
    else if (pair->distance > difference->worst.distance)
        difference->worst = *pair;
}

static void compare_blocks(struct side *a, struct side *b, struct tolerance tolerance,
                           struct difference *difference)
{
    const tpk_tensor *left = a->walk.tensor, *right = b->walk.tensor;
    bool bytes_decide = left->dtype == right->dtype && !left->quantization && !right->quantization;
    int64_t size = left->dtype->size;
    for (int64_t first = 0; first < a->block.count; first += DOUBLES_AT_ONCE) {
        int64_t count =
            a->block.count - first < DOUBLES_AT_ONCE ? a->block.count - first : DOUBLES_AT_ONCE;
        if (bytes_decide && memcmp(a->block.bytes + first * size, b->block.bytes + first * size,
                                   (size_t)(count * size)) == 0)
            continue;
        block_to_doubles(&a->block, &a->walk, first, count, a->values);
        block_to_doubles(&b->block, &b->walk, first, count, b->values);
        for (int64_t i = 0; i < count; i++) {
            struct mismatch pair;
            pair.position = a->block.first + first + i;
            value_of(a, first, i, pair.a);
            value_of(b, first, i, pair.b);
            compare(&pair, tolerance, difference);
        }
    }
}

static tpk_error *prepare(struct side *side, const tpk_tensor *tensor)
{
    TRY(walk_plan(tensor, IN_ROW_MAJOR_ORDER, BLOCK_ELEMENTS, &side->walk));
    if (tensor->dtype->kind == DTYPE_OPAQUE)
        return error_new(TPK_INVALID, "%s values are not decoded", tensor->dtype->name);
    return block_init(&side->block, &side->walk);
}

tpk_error *tensor_diff(const tpk_tensor *a, const tpk_tensor *b, struct tolerance tolerance,
                       struct difference *ret)
{
    CLEANUP(side_free) struct side left = {0}, right = {0};
    TRY(prepare(&left, a));
    TRY(prepare(&right, b));
    if (a->rank != b->rank ||
        memcmp(a->shape, b->shape, (size_t)a->rank * sizeof(*a->shape)) != 0) {
        AUTO_TEXT shapes = {0};
        text_add_integers(&shapes, a->shape, (size_t)a->rank);
        text_add(&shapes, "] and [");
        text_add_integers(&shapes, b->shape, (size_t)b->rank);
        return error_new(TPK_INVALID, "the shapes differ: [%s]", text_string(&shapes));
    }
    struct difference difference = {0};
    for (int64_t i = 0; i < left.walk.blocks; i++) {
        TRY(target_poll(a->target, (uint64_t)i, (uint64_t)left.walk.blocks));
        TRY(block_read(&left.block, &left.walk, i));
        TRY(block_read(&right.block, &right.walk, i));
        compare_blocks(&left, &right, tolerance, &difference);
    }
    *ret = difference;
    return NULL;
}
