#include "scan/density.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scan/blocks.h"
#include "scan/levels.h"

enum {
    BLOCK_BYTES = 1 << 18,
    TILE_BYTES = 1 << 20,
    TILE_COLUMNS = 32, /* a tile needs no long rows, so it is long in the tensor's memory instead */
};

/* One dimension of the matrix that is walked, and of the grid of cells over it. */
struct span {
    int64_t size, cells;
    int64_t cell_stride; /* in the array of cells */
};

struct job {
    struct density *density;
    struct span down, across; /* of the tensor, or of its transpose if that is what is walked */
    tpk_tensor transpose;
    int64_t transpose_shape[2], transpose_strides[2];
    struct walk walk;
    struct value_decoder decoder;
    struct ruler ruler;
    int64_t *column_starts; /* of each column of cells, and then the tensor's width */
};

/* One thread's counts. They are integers, so the order in which they are added does not matter. */
struct counter {
    const struct job *job;
    struct block block;
    struct cell *cells;
    struct histogram histogram;
    int64_t not_finite;
};

static void counter_deinit(struct counter *counter)
{
    block_deinit(&counter->block);
    free(counter->cells);
}

static int64_t cell_of(struct span span, int64_t index)
{
    return (int64_t)((__int128)index * span.cells / span.size);
}

static int64_t first_index_of(struct span span, int64_t cell)
{
    return (int64_t)(((__int128)cell * span.size + span.cells - 1) / span.cells);
}

/* A rectangle of the block that lies within one row of cells. */
struct patch {
    int64_t first;  /* its first element's number in the block */
    int64_t column; /* that element's column in the tensor */
    int64_t rows, columns;
    int64_t pitch; /* the length of the block's rows */
    struct cell *cells;
};

/* `marks` has the sum of each of the patch's columns. */
static void add_to_cells(struct counter *counter, struct patch patch, const uint64_t *marks)
{
    struct span across = counter->job->across;
    const int64_t *starts = counter->job->column_starts;
    int64_t cell = cell_of(across, patch.column);
    int64_t most_columns = MAX_MARKS / patch.rows;
    for (int64_t i = 0, end; i < patch.columns; i = end) {
        cell += patch.column + i == starts[cell + 1];
        end = smaller(smaller(patch.columns, i + most_columns), starts[cell + 1] - patch.column);
        uint64_t sum = 0;
#pragma GCC unroll 4
        for (int64_t column = i; column < end; column++)
            sum += marks[column];
        struct marked marked = read_marks(&counter->job->ruler, sum);
        struct cell *into = &patch.cells[cell * across.cell_stride];
        into->levels += marked.levels;
        into->finite += (end - i) * patch.rows - marked.nan - marked.inf;
        into->has_nan |= marked.nan > 0;
        into->has_inf |= marked.inf > 0;
        counter->not_finite += marked.nan + marked.inf;
    }
}

/* Adds up the patch's rows first, so that the work for each cell is done once for all of them.
 * The patch is at most DECODED_AT_ONCE wide. */
static void add_patch(struct counter *counter, struct patch patch)
{
    const struct job *job = counter->job;
    struct elements all = {counter->block.bytes, counter->block.count, counter->block.first};
    /* Short rows that follow each other in the block are marked several at a time. */
    int64_t at_once =
        patch.columns == patch.pitch ? smaller(DECODED_AT_ONCE / patch.columns, patch.rows) : 1;
    _Alignas(64) uint64_t marks[DECODED_AT_ONCE];
    memset(marks, 0, (size_t)(at_once * patch.columns) * sizeof(*marks));
    for (int64_t row = 0; row < patch.rows; row += at_once)
        mark_elements(&job->ruler,
                      some_elements(&job->decoder, all, patch.first + row * patch.pitch,
                                    smaller(at_once, patch.rows - row) * patch.columns),
                      marks, &counter->histogram);
    for (int64_t i = (at_once - 1) * patch.columns - 1; i >= 0; i--)
        marks[i] += marks[i + patch.columns];
    add_to_cells(counter, patch, marks);
}

static void add_block(struct counter *counter)
{
    struct span down = counter->job->down;
    const struct walk *walk = &counter->job->walk;
    const struct block *block = &counter->block;
    int64_t width = counter->job->across.size;
    int axis = walk->rank - 1;
    int64_t pitch = width > 1 ? block->sizes[axis--] : 1;
    int64_t adjacent = 1; /* so many of the block's rows at a time are adjacent in the tensor */
    for (; axis >= 0 && walk->axes[axis].weight == adjacent * width; axis--)
        adjacent *= block->sizes[axis];
    for (int64_t nth = 0, rows; nth * pitch < block->count; nth += rows) {
        int64_t position = block_position(block, walk, nth * pitch), row = position / width;
        int64_t cell_row = cell_of(down, row);
        rows = smaller(smaller(adjacent - nth % adjacent, MAX_MARKS),
                       first_index_of(down, cell_row + 1) - row);
        for (int64_t i = 0; i < pitch; i += DECODED_AT_ONCE)
            add_patch(counter, (struct patch){nth * pitch + i, position % width + i, rows,
                                              smaller(DECODED_AT_ONCE, pitch - i), pitch,
                                              counter->cells + cell_row * down.cell_stride});
    }
}

static void merge_counts(const struct counter *counter, struct density *density)
{
    for (int64_t i = 0; i < density->rows * density->columns; i++) {
        const struct cell *cell = &counter->cells[i];
        density->cells[i].levels += cell->levels;
        density->cells[i].finite += cell->finite;
        density->cells[i].has_nan |= cell->has_nan;
        density->cells[i].has_inf |= cell->has_inf;
    }
    add_to_bins(&counter->job->ruler, &counter->histogram, counter->not_finite, density->bins);
}

static void clear_counts(void *context)
{
    struct density *density = ((struct job *)context)->density;
    memset(density->bins, 0, (size_t)density->bin_count * sizeof(*density->bins));
    memset(density->cells, 0, (size_t)(density->rows * density->columns) * sizeof(struct cell));
}

static tpk_error *count_share(void *context, struct share *share)
{
    struct job *job = context;
    CLEANUP(counter_deinit)
    struct counter counter = {.job = job, .block.on_worker = share->on_worker};
    counter.cells =
        calloc((size_t)(job->density->rows * job->density->columns), sizeof(struct cell));
    if (!counter.cells)
        return error_no_memory();
    TRY(block_init(&counter.block, &job->walk));
    while (share_next(share)) {
        TRY(block_read(&counter.block, &job->walk, share->block));
        add_block(&counter);
    }
    share_lock(share);
    merge_counts(&counter, job->density);
    share_unlock(share);
    return NULL;
}

static void choose_sizes(const tpk_tensor *tensor, struct density *density)
{
    density->tensor_columns = tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
    density->tensor_rows = tensor->numel / density->tensor_columns;
    density->rows = density->rows < density->tensor_rows ? density->rows : density->tensor_rows;
    density->columns =
        density->columns < density->tensor_columns ? density->columns : density->tensor_columns;
    density->bin_count = smaller(density->bin_count, MAX_BINS);
    long double range = density->tally.max - density->tally.min;
    density->low = density->tally.min;
    /* Bins of integers hold equally many of them. */
    bool integers = tensor->dtype->kind != DTYPE_FLOAT && !tensor->quantization;
    density->bin_width = integers ? ceill((range + 1) / (long double)density->bin_count)
                                  : range / (long double)density->bin_count;
    if (integers || range == 0)
        density->bin_count = range > 0 ? (int64_t)(range / density->bin_width) + 1 : 1;
}

/* Whether the tensor is a matrix, or its leading dimensions merge into one, whose columns lie
 * closer together in memory than its rows do. If so, gives the strides of its transpose. */
static bool is_transposed(const tpk_tensor *tensor, int64_t strides[2])
{
    if (tensor->rank < 2 || tensor->values != VALUES_IN_MEMORY ||
        (tensor->quantization && tensor->quantization->axis != NO_AXIS))
        return false;
    int64_t rows = 1, next;
    strides[0] = tensor->byte_strides[tensor->rank - 1];
    strides[1] = 0;
    for (int dim = tensor->rank - 2; dim >= 0; rows *= tensor->shape[dim--]) {
        if (rows == 1)
            strides[1] = tensor->byte_strides[dim];
        else if (tensor->shape[dim] > 1 && (__builtin_mul_overflow(rows, strides[1], &next) ||
                                            tensor->byte_strides[dim] != next))
            return false;
    }
    return rows > 1 && tensor->shape[tensor->rank - 1] > 1 && strides[1] != 0 &&
           llabs(strides[1]) < llabs(strides[0]);
}

/* Walking the transpose of a transposed matrix, and filling the grid by columns, moves no bytes. */
static tpk_error *plan(struct job *job, const tpk_tensor *tensor)
{
    const struct density *density = job->density;
    struct span rows = {density->tensor_rows, density->rows, density->columns},
                columns = {density->tensor_columns, density->columns, 1};
    bool swap = is_transposed(tensor, job->transpose_strides);
    job->down = swap ? columns : rows;
    job->across = swap ? rows : columns;
    if (swap) {
        job->transpose_shape[0] = columns.size;
        job->transpose_shape[1] = rows.size;
        job->transpose = *tensor;
        job->transpose.rank = 2;
        job->transpose.shape = job->transpose_shape;
        job->transpose.byte_strides = job->transpose_strides;
        tensor = &job->transpose;
    }
    int64_t size = element_size(tensor);
    return walk_plan_tiles(
        tensor, (struct tiling){BLOCK_BYTES / size, TILE_BYTES / size, TILE_COLUMNS}, &job->walk);
}

tpk_error *tensor_density(const tpk_tensor *tensor, struct scan_options options,
                          struct density *density)
{
    TRY(tensor_stats(tensor, options, &density->tally));
    tensor = tensor_unwrap(tensor);
    if (tensor->numel == 0)
        return error_new(TPK_INVALID, "an empty tensor has nothing to plot");
    struct job job = {.density = density};
    choose_sizes(tensor, density);
    TRY(plan(&job, tensor));
    TRY(value_decoder_init(&job.decoder, job.walk.tensor, options.portable));
    density->bins = ARENA_NEW(tensor->arena, int64_t, (size_t)density->bin_count);
    density->cells =
        ARENA_NEW(tensor->arena, struct cell, (size_t)(density->rows * density->columns));
    job.column_starts = ARENA_NEW(tensor->arena, int64_t, (size_t)job.across.cells + 1);
    TRY(arena_check(tensor->arena));
    for (int64_t i = 0; i <= job.across.cells; i++)
        job.column_starts[i] = first_index_of(job.across, i);
    ruler_init(&job.ruler, &job.decoder, &density->tally, density->bin_width, density->bin_count);
    density->top_level = job.ruler.top_level;
    return scan_run(&(struct scan){&job.walk, 1, &job, clear_counts, count_share}, options.threads);
}

double cell_level(const struct density *density, const struct cell *cell)
{
    if (density->top_level == 0 || cell->finite == 0)
        return 0.5;
    return fmin(1, (double)cell->levels / (double)cell->finite / (double)density->top_level);
}

int64_t tallest_bin(const struct density *density)
{
    int64_t tallest = 1;
    for (int64_t i = 0; i < density->bin_count; i++)
        tallest = density->bins[i] > tallest ? density->bins[i] : tallest;
    return tallest;
}
