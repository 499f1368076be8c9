#include "scan/density.h"

#include <math.h>

enum {
    BLOCK_ELEMENTS = 1 << 20,
};

static int64_t scale_down(int64_t index, int64_t from, int64_t to)
{
    int64_t product;
    return __builtin_mul_overflow(index, to, &product) ? (int64_t)((__int128)index * to / from)
                                                       : product / from;
}

static void add_value(struct density *density, struct cell *cell, double value)
{
    cell->has_nan |= isnan(value) != 0;
    cell->has_inf |= isinf(value) != 0;
    if (!isfinite(value))
        return;
    cell->sum += value;
    cell->finite++;
    double bin = density->bin_width > 0 ? (double)((value - density->low) / density->bin_width) : 0;
    density->bins[bin < 0                            ? 0
                  : bin < (double)density->bin_count ? (int64_t)bin
                                                     : density->bin_count - 1]++;
}

static void add_block(struct density *density, const struct block *block, const struct walk *walk)
{
    double values[2 * DOUBLES_AT_ONCE];
    int64_t row = block->first / density->tensor_columns,
            column = block->first % density->tensor_columns;
    struct cell *line =
        density->cells + scale_down(row, density->tensor_rows, density->rows) * density->columns;
    for (int64_t first = 0; first < block->count; first += DOUBLES_AT_ONCE) {
        int64_t count =
            block->count - first < DOUBLES_AT_ONCE ? block->count - first : DOUBLES_AT_ONCE;
        block_to_doubles(block, walk, first, count, values);
        for (int64_t i = 0; i < count; i++) {
            double value =
                walk->tensor->dtype->complex ? dtype_magnitude(values + 2 * i) : values[i];
            add_value(density, line + scale_down(column, density->tensor_columns, density->columns),
                      value);
            if (++column == density->tensor_columns) {
                column = 0;
                line = density->cells +
                       scale_down(++row, density->tensor_rows, density->rows) * density->columns;
            }
        }
    }
}

static void choose_sizes(const tpk_tensor *tensor, struct density *density)
{
    density->tensor_columns = tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
    density->tensor_rows = tensor->numel / density->tensor_columns;
    density->rows = density->rows < density->tensor_rows ? density->rows : density->tensor_rows;
    density->columns =
        density->columns < density->tensor_columns ? density->columns : density->tensor_columns;
    long double range = density->tally.max - density->tally.min;
    density->low = density->tally.min;
    /* Bins of integers hold equally many of them. */
    bool integers = tensor->dtype->kind != DTYPE_FLOAT && !tensor->quantization;
    density->bin_width = integers ? ceill((range + 1) / (long double)density->bin_count)
                                  : range / (long double)density->bin_count;
    if (integers || range == 0)
        density->bin_count = range > 0 ? (int64_t)(range / density->bin_width) + 1 : 1;
}

tpk_error *tensor_density(const tpk_tensor *tensor, struct scan_options options,
                          struct density *density)
{
    struct walk walk;
    AUTO_BLOCK block = {0};
    TRY(tensor_stats(tensor, options, &density->tally));
    if (tensor->numel == 0)
        return error_new(TPK_INVALID, "an empty tensor has nothing to plot");
    choose_sizes(tensor, density);
    density->bins = ARENA_NEW(tensor->arena, int64_t, (size_t)density->bin_count);
    density->cells =
        ARENA_NEW(tensor->arena, struct cell, (size_t)(density->rows * density->columns));
    TRY(arena_check(tensor->arena));
    TRY(walk_plan(tensor, IN_ROW_MAJOR_ORDER, BLOCK_ELEMENTS, &walk));
    TRY(block_init(&block, &walk));
    for (int64_t i = 0; i < walk.blocks; i++) {
        TRY(target_poll(tensor->target, (uint64_t)i, (uint64_t)walk.blocks));
        TRY(block_read(&block, &walk, i));
        add_block(density, &block, &walk);
    }
    return NULL;
}

double cell_level(const struct density *density, const struct cell *cell)
{
    long double range = density->tally.max - density->tally.min;
    if (range <= 0 || cell->finite == 0)
        return 0.5;
    return fmin(
        1, fmax(0, (double)((cell->sum / (long double)cell->finite - density->tally.min) / range)));
}

int64_t tallest_bin(const struct density *density)
{
    int64_t tallest = 1;
    for (int64_t i = 0; i < density->bin_count; i++)
        tallest = density->bins[i] > tallest ? density->bins[i] : tallest;
    return tallest;
}
