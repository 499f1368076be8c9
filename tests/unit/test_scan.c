/* Walks, statistics, comparisons, plots and files, beside the plain element-by-element reader. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "export/npy.h"
#include "export/save.h"
#include "scan/blocks.h"
#include "scan/density.h"
#include "scan/diff.h"
#include "target/process.h"
#include "tensor/gather.h"
#include "tensor/slice.h"
#include "tensor/view.h"
#include "unit.h"

static const char *const dtypes[] = {
    "float32",     "float16",         "bfloat16",      "float64",   "bool",       "int8",
    "uint8",       "int16",           "uint16",        "int32",     "uint32",     "int64",
    "uint64",      "complex32",       "bcomplex32",    "complex64", "complex128", "float8_e4m3fn",
    "float8_e5m2", "float8_e4m3fnuz", "float8_e8m0fnu"};

static int64_t below(int64_t end)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (int64_t)((state >> 33) % (uint64_t)end);
}

/* The test's own process, which worker threads can read too. */
struct bed {
    struct self self;
    struct target target;
    struct arena arena;
};

static void bed_init(struct bed *bed)
{
    *bed = (struct bed){.self = HEALTHY_SELF};
    ASSERT_OK(target_init(&bed->target, &self_callbacks, &bed->self));
    ASSERT_OK(process_open(getpid(), &bed->target.process));
}

static void bed_deinit(struct bed *bed)
{
    arena_free(&bed->arena);
    target_deinit(&bed->target);
}

enum filling {
    ANY_BITS,
    NEAR_ONE_VALUE, /* so the mean is far larger than the spread, and many distances are equal */
    RARELY_ANY_BITS,
    MOSTLY_ONES, /* of the bits, which is NaN in most floats */
    FILLINGS,
};

static void fill(unsigned char *bytes, size_t length, size_t number_size, enum filling filling)
{
    unsigned char base[8];
    for (size_t i = 0; i < number_size; i++)
        base[i] = filling == MOSTLY_ONES ? 0xff : (unsigned char)below(256);
    for (size_t at = 0; at < length; at += number_size) {
        bool any = filling == ANY_BITS || (filling != NEAR_ONE_VALUE && below(300) == 0);
        for (size_t i = 0; i < number_size; i++)
            bytes[at + i] = any ? (unsigned char)below(256) : base[i];
        bytes[at] ^= filling == NEAR_ONE_VALUE ? (unsigned char)below(4) : 0;
        if (below(500) == 0 && filling != NEAR_ONE_VALUE)
            memset(bytes + at, 0, number_size);
    }
}

/* A tensor over new memory, which is filled at random. */
static tpk_tensor *strided_tensor(struct bed *bed, const char *name, struct strided layout,
                                  enum filling filling)
{
    const struct dtype *dtype = dtype_named(name);
    struct extent extent = {0, dtype->size};
    for (int dim = 0; dim < layout.rank; dim++)
        extent_widen(&extent, layout.shape[dim], layout.strides[dim] * dtype->size);
    size_t length = (size_t)(extent.high - extent.low);
    unsigned char *bytes = ARENA_NEW(&bed->arena, unsigned char, length);
    fill(bytes, length, dtype_component_size(dtype), filling);
    tpk_tensor like = {.arena = &bed->arena,
                       .target = &bed->target,
                       .dtype = dtype,
                       .data = (uintptr_t)(bytes - extent.low)},
               *tensor = NULL;
    ASSERT_OK(tensor_over_memory(&like, &layout, &tensor));
    return tensor;
}

/* Its dimensions lie in memory in any order, and may be stepped, reversed, spread or expanded. */
static tpk_tensor *random_view(struct bed *bed, const char *dtype, int rank, const int64_t *shape)
{
    static const int64_t steps[] = {1, 1, 1, 1, 1, 1, -1, 2, -3, 0};
    int64_t strides[4], stride = 1;
    int start = (int)below(rank), turn = below(2) ? 1 : rank - 1;
    for (int i = 0; i < rank; i++) {
        int dim = (start + i * turn) % rank;
        int64_t step = steps[below(COUNT(steps))];
        strides[dim] = stride * step;
        stride *= step ? shape[dim] * llabs(step) : 1;
        stride += i == rank - 2 && shape[(dim + turn) % rank] < 50 && below(3) == 0 ? 4100 : 0;
    }
    tpk_tensor *tensor =
        strided_tensor(bed, dtype, (struct strided){rank, shape, .strides = strides},
                       (enum filling)below(FILLINGS));
    tensor->conjugated = tensor->dtype->complex && below(3) == 0;
    tensor->negated = dtype_can_negate(tensor->dtype) && below(8) == 0;
    tensor->byte_swapped = below(8) == 0;
    return tensor;
}

static tpk_tensor *random_tensor(struct bed *bed)
{
    int rank = 1 + (int)below(4);
    int64_t *shape = ARENA_NEW(&bed->arena, int64_t, 4);
    for (int dim = 0; dim < rank; dim++)
        shape[dim] = 1 + below(rank > 2 ? 6 : 20);
    shape[below(rank)] = 1 + below(below(4) ? 70 : 1200 / rank);
    return random_view(bed, dtypes[below(COUNT(dtypes))], rank, shape);
}

static struct element *read_singly(const tpk_tensor *tensor)
{
    struct element *elements = NULL;
    ASSERT_OK(tensor_read_first(tensor, tensor->numel, &elements));
    return elements;
}

static long double exact_part(const tpk_tensor *tensor, const struct element *element, int part)
{
    if (tensor->dtype->kind == DTYPE_FLOAT || tensor->dtype->size != 8 || part)
        return element->value[part];
    return tensor->dtype->kind == DTYPE_SIGNED ? (long double)(int64_t)element->bits[0]
                                               : (long double)element->bits[0];
}

static long double exact_real(const tpk_tensor *tensor, const struct element *element)
{
    return tensor->dtype->complex ? dtype_magnitude(element->value)
                                  : exact_part(tensor, element, 0);
}

/* Every position must come once, with its own bytes. */
static void check_blocks(const struct walk *walk, const struct element *elements)
{
    const struct dtype *dtype = walk->tensor->dtype;
    AUTO_BLOCK block = {0};
    AUTO_FREE bool *seen = calloc((size_t)walk->tensor->numel, sizeof(*seen));
    ASSERT_OK(block_init(&block, walk));
    int64_t count = 0, wrong = 0;
    size_t size = dtype_component_size(dtype);
    for (int64_t number = 0; number < walk->blocks; number++, count += block.count) {
        wrong += block_read(&block, walk, number) != NULL;
        int64_t run = block_run_length(&block, walk), previous = 0;
        for (int64_t i = 0; i < block.count; i++) {
            int64_t position = block_position(&block, walk, i);
            wrong += seen[position] || (i % run && position != previous + 1);
            seen[previous = position] = true;
            for (size_t part = 0; part < dtype_components(dtype); part++)
                wrong += memcmp(block.bytes + i * dtype->size + part * size,
                                &elements[position].bits[part], size) != 0;
        }
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_eq(count * walk->repeats, walk->tensor->numel);
}

static void check_walks(const tpk_tensor *tensor, const struct element *elements, int64_t limit)
{
    struct walk walk;
    ASSERT_OK(walk_plan(tensor, IN_ROW_MAJOR_ORDER, 1 + below(limit), &walk));
    check_blocks(&walk, elements);
    int64_t tile = 2 + below(4 * limit);
    ASSERT_OK(walk_plan_tiles(tensor, (struct tiling){1 + below(limit), tile, 1 + below(tile / 2)},
                              &walk));
    check_blocks(&walk, elements);
}

static struct tally plain_tally(const tpk_tensor *tensor, const struct element *elements)
{
    struct tally tally = {.min = INFINITY, .max = -INFINITY};
    long double shift = 0, sum = 0;
    for (int64_t i = tensor->numel - 1; i >= 0; i--) {
        long double value = exact_real(tensor, &elements[i]);
        tally.first_nan = isnan(value) ? i : tally.first_nan;
        tally.nan += isnan(value) != 0;
        tally.inf += isinf(value) != 0;
        tally.zeros += value == 0;
        if (!isfinite(value))
            continue;
        shift = tally.finite++ ? shift : value;
        sum += value - shift;
        tally.min = fminl(tally.min, value);
        tally.max = fmaxl(tally.max, value);
    }
    long double offset = tally.finite ? sum / (long double)tally.finite : 0;
    tally.mean = shift + offset;
    for (int64_t i = 0; i < tensor->numel; i++) {
        long double distance = exact_real(tensor, &elements[i]) - shift - offset;
        tally.scatter += isfinite(distance) ? distance * distance : 0;
    }
    return tally;
}

static void check_stats(const tpk_tensor *tensor, const struct element *elements, bool portable)
{
    struct tally got, alone, right = plain_tally(tensor, elements);
    ASSERT_OK(
        tensor_stats(tensor, (struct scan_options){.threads = 3, .portable = portable}, &got));
    ASSERT_OK(
        tensor_stats(tensor, (struct scan_options){.threads = 1, .portable = portable}, &alone));
    ck_assert(got.mean == alone.mean && got.scatter == alone.scatter);
    ck_assert_int_eq(got.finite, right.finite);
    ck_assert_int_eq(got.nan, right.nan);
    ck_assert_int_eq(got.inf, right.inf);
    ck_assert_int_eq(got.zeros, right.zeros);
    ck_assert_int_eq(got.nan ? got.first_nan : 0, right.first_nan);
    if (right.finite == 0)
        return;
    long double size = fmaxl(-right.min, right.max), count = (long double)right.finite;
    /* A magnitude may be off in its last bit. */
    long double slack = tensor->dtype->complex ? 0x1p-52L * size + 0x1p-1074 : 0;
    long double std = sqrtl(right.scatter / count), got_std = sqrtl(got.scatter / count);
    ck_assert_msg(fabsl(got.min - right.min) <= slack && fabsl(got.max - right.max) <= slack &&
                      fabsl(got.mean - right.mean) <= 1e-12L * size + slack &&
                      fabsl(got_std - std) <= 1e-9L * std + slack,
                  "%s: %Lg to %Lg, mean %Lg, std %.12Lg; not %Lg to %Lg, mean %Lg, std %.12Lg",
                  tensor->dtype->name, got.min, got.max, got.mean, got_std, right.min, right.max,
                  right.mean, std);
}

/* Infinite if only one is NaN, and negative if they agree. */
static long double plain_distance(const tpk_tensor *a, const struct element *x, const tpk_tensor *b,
                                  const struct element *y, struct tolerance tolerance)
{
    long double parts[] = {exact_part(a, x, 0), x->value[1], exact_part(b, y, 0), y->value[1]};
    bool x_is_nan = isnan(parts[0]) || isnan(parts[1]),
         y_is_nan = isnan(parts[2]) || isnan(parts[3]);
    if ((x_is_nan && y_is_nan) || (parts[0] == parts[2] && parts[1] == parts[3]))
        return -1;
    long double distance = hypotl(parts[0] - parts[2], parts[1] - parts[3]);
    if (!isfinite(distance))
        return INFINITY;
    return distance <= tolerance.atol + tolerance.rtol * hypotl(parts[2], parts[3]) ? -1 : distance;
}

static void check_diff(const tpk_tensor *a, const struct element *left, const tpk_tensor *b,
                       bool portable)
{
    static const struct tolerance tolerances[] = {{0, 0}, {1e-5, 1e-8}, {0.0137, 1.4321}};
    struct tolerance tolerance = tolerances[below(COUNT(tolerances))];
    AUTO_FREE struct element *right = read_singly(b);
    int64_t count = 0, first = 0, worst = 0;
    long double furthest = -1;
    for (int64_t i = 0; i < a->numel; i++) {
        long double distance = plain_distance(a, &left[i], b, &right[i], tolerance);
        first = count ? first : i;
        count += distance >= 0;
        worst = distance > furthest ? i : worst;
        furthest = fmaxl(distance, furthest);
    }
    struct difference got, alone;
    ASSERT_OK(tensor_diff(a, b, tolerance, &got,
                          (struct scan_options){.threads = 3, .portable = portable}));
    ASSERT_OK(tensor_diff(a, b, tolerance, &alone,
                          (struct scan_options){.threads = 1, .portable = portable}));
    ck_assert_int_eq(got.count, count);
    ck_assert_int_eq(got.worst.position, alone.worst.position);
    if (count == 0)
        return;
    ck_assert_int_eq(got.first.position, first);
    ck_assert(got.first.distance == plain_distance(a, &left[first], b, &right[first], tolerance));
    /* In doubles, an earlier pair may tie with the worst although it is a little nearer. */
    int64_t at = got.worst.position;
    ck_assert(got.worst.distance == plain_distance(a, &left[at], b, &right[at], tolerance));
    ck_assert(at == worst || (!portable && got.worst.distance < furthest &&
                              got.worst.distance >= furthest * (1 - 0x1p-51L)));
}

static void check_density(const tpk_tensor *tensor, const struct element *elements, bool portable)
{
    struct density got = {.rows = 1 + below(30), .columns = 1 + below(300), .bin_count = 16};
    ASSERT_OK(
        tensor_density(tensor, (struct scan_options){.threads = 3, .portable = portable}, &got));
    struct plain_cell {
        long double sum;
        int64_t finite;
        bool has_nan, has_inf;
    } *cells = ARENA_NEW(tensor->arena, struct plain_cell, (size_t)(got.rows * got.columns));
    /* Bin i may start anywhere from fewest[i] to most[i] values up, to allow for rounding. */
    int64_t fewest[17] = {0}, most[17] = {0}, wrong = 0, before = 0;
    long double range = got.tally.max - got.tally.min;
    long double slack = tensor->dtype->complex ? 0x1p-51L * got.tally.max + 0x1p-1073 : 0;
    for (int64_t i = 0; i < tensor->numel; i++) {
        long double offset = exact_real(tensor, &elements[i]) - got.low;
        struct plain_cell *cell =
            &cells[i / got.tensor_columns * got.rows / got.tensor_rows * got.columns +
                   i % got.tensor_columns * got.columns / got.tensor_columns];
        cell->has_nan |= isnan(offset) != 0;
        cell->has_inf |= isinf(offset) != 0;
        if (!isfinite(offset))
            continue;
        cell->sum += offset;
        cell->finite++;
        long double blur =
            slack + (range > 0x1p40 || tensor->dtype->kind == DTYPE_FLOAT ? 0x1p-50L * range : 0);
        for (int64_t bin = 1; bin < got.bin_count; bin++) {
            fewest[bin] += offset + blur < got.bin_width * (long double)bin;
            most[bin] += offset - blur < got.bin_width * (long double)bin;
        }
    }
    for (int64_t bin = 0; bin < got.bin_count; before += got.bins[bin++])
        wrong += before < fewest[bin] || before > most[bin];
    ck_assert_int_eq(before, got.tally.finite);
    for (int64_t i = 0; i < got.rows * got.columns; i++) {
        const struct cell *cell = &got.cells[i];
        wrong += cell->finite != cells[i].finite || cell->has_nan != cells[i].has_nan ||
                 cell->has_inf != cells[i].has_inf;
        wrong += cell->finite &&
                 fabsl(cell_level(&got, cell) * range - cells[i].sum / (long double)cell->finite) >
                     1e-7L * range + slack;
    }
    ck_assert_msg(wrong == 0, "%s", tensor->dtype->name);
}

static void check_saved(const tpk_tensor *tensor, const struct element *elements)
{
    char directory[] = "/tmp/tensorpeek-test-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(directory));
    const char *path = arena_printf(tensor->arena, "%s/saved.npy", directory);
    AUTO_TEXT notes = {0};
    AUTO_CLOSE int descriptor = -1;
    ASSERT_OK(tensor_save(tensor, path, &notes));
    ASSERT_OK(file_open(path, &descriptor));
    unlink(path);
    rmdir(directory);
    const tpk_tensor *file;
    ASSERT_OK(npy_read(descriptor, tensor, &file));
    ck_assert(tensor_is_contiguous(file) && file->numel == tensor->numel);
    size_t size = file->dtype->size;
    AUTO_FREE unsigned char *bytes = malloc((size_t)file->numel * size);
    ck_assert(file_read_at(descriptor, file->data, bytes, (size_t)file->numel * size));
    int64_t wrong = 0;
    for (int64_t i = 0; i < file->numel; i++) {
        struct element saved;
        element_decode(file, bytes + (size_t)i * size, 0, &saved);
        for (int part = 0; part < 2; part++)
            wrong += file->dtype == tensor->dtype
                         ? saved.bits[part] != elements[i].bits[part]
                         : saved.value[part] != elements[i].value[part] &&
                               !(isnan(saved.value[part]) && isnan(elements[i].value[part]));
    }
    ck_assert_int_eq(wrong, 0);
}

/* The test of small views is looped over these, so that a failure of one does not hide the others.
 */
enum {
    WALKS,
    STATS,
    DIFF,
    DENSITY,
    SAVING,
    SCANS,
};

START_TEST(scans_of_small_views_agree_with_single_reads)
{
    static const char *const slices[] = {"...", "...", "::-1", "None,...,1::2", "-1"};
    for (int round = 0; round < (_i == SAVING ? 75 : 1500); round++) {
        CLEANUP(bed_deinit) struct bed bed;
        bed_init(&bed);
        const tpk_tensor *tensor = NULL;
        ASSERT_OK(tensor_slice(random_tensor(&bed), slices[below(COUNT(slices))], &tensor));
        if (tensor->numel == 0 || tensor->rank == 0 || tensor->rank > 4)
            continue;
        AUTO_FREE struct element *elements = read_singly(tensor);
        const char *other = below(2) ? tensor->dtype->name : dtypes[below(COUNT(dtypes))];
        bool portable = round % 4 == 0;
        if (_i == WALKS)
            check_walks(tensor, elements, 300);
        else if (_i == STATS)
            check_stats(tensor, elements, portable);
        else if (_i == DIFF)
            check_diff(tensor, elements, random_view(&bed, other, tensor->rank, tensor->shape),
                       portable);
        else if (_i == DENSITY)
            check_density(tensor, elements, portable);
        else
            check_saved(tensor, elements);
    }
}
END_TEST

/* These take several blocks, tasks and tiles, and are staged to be transposed. */
static const struct {
    const char *dtype;
    int64_t shape[3], strides[3];
    enum filling filling;
} large_views[] = {
    {"float32", {1, 1100, 1000}, {1, 1, 2400}, RARELY_ANY_BITS},
    {"float64", {40, 30, 500}, {1, 20000, 40}, NEAR_ONE_VALUE},
    {"bfloat16", {1, 3, 400000}, {1, 1, 3}, RARELY_ANY_BITS},
    {"int8", {2, 9000, 70}, {0, 1, 14000}, ANY_BITS},
    {"complex128", {1, 70000, 3}, {1, -1, 80000}, RARELY_ANY_BITS},
};

START_TEST(scans_of_large_views_agree_with_single_reads)
{
    CLEANUP(bed_deinit) struct bed bed;
    bed_init(&bed);
    const int64_t *shape = large_views[_i].shape, row_major[] = {shape[1] * shape[2], shape[2], 1};
    const tpk_tensor *tensor = strided_tensor(
        &bed, large_views[_i].dtype, (struct strided){3, shape, .strides = large_views[_i].strides},
        large_views[_i].filling);
    const tpk_tensor *other =
        strided_tensor(&bed, large_views[_i].dtype,
                       (struct strided){3, shape, .strides = row_major}, NEAR_ONE_VALUE);
    AUTO_FREE struct element *elements = read_singly(tensor);
    check_stats(tensor, elements, false);
    check_diff(tensor, elements, other, false);
    check_density(tensor, elements, false);
    check_saved(tensor, elements);
    struct walk walk;
    ASSERT_OK(walk_plan_tiles(tensor, (struct tiling){1 << 12, 600000, 60}, &walk));
    check_blocks(&walk, elements);
}
END_TEST

/* Dtypes of one byte have their own ways of comparing. */
START_TEST(pairs_of_bytes_are_judged_as_long_doubles_judge_them)
{
    for (size_t i = 0; i < COUNT(dtypes) * 8; i++) {
        if (dtype_named(dtypes[i / 8])->size != 1)
            continue;
        CLEANUP(bed_deinit) struct bed bed;
        bed_init(&bed);
        /* An eighth of all bytes meet the positive finite ones, so the worst is mostly finite. */
        struct strided layout = {1, &(int64_t){32L * 112}, .strides = &(int64_t){1}};
        const tpk_tensor *a = strided_tensor(&bed, dtypes[i / 8], layout, ANY_BITS),
                         *b = strided_tensor(&bed, dtypes[i / 8], layout, ANY_BITS);
        for (size_t at = 0; at < (size_t)a->numel; at++) {
            ((unsigned char *)a->data)[at] = (unsigned char)(i % 8 * 32 + at % 32);
            ((unsigned char *)b->data)[at] = (unsigned char)(at / 32);
        }
        AUTO_FREE struct element *elements = read_singly(a);
        for (int tries = 0; tries < 6; tries++)
            check_diff(a, elements, b, false);
    }
}
END_TEST

/* A block of equal extremes is the worst case for the kernels' narrow counters and sums. */
START_TEST(a_block_of_one_extreme_value_overflows_nothing)
{
    static const unsigned char patterns[][2] = {{0xff, 0xff}, {0x00, 0x80}, {0xff, 0x7f}, {0, 0}};
    for (size_t i = 0; i < COUNT(dtypes) * COUNT(patterns); i++) {
        CLEANUP(bed_deinit) struct bed bed;
        bed_init(&bed);
        const char *name = dtypes[i / COUNT(patterns)];
        const struct dtype *dtype = dtype_named(name);
        int64_t count = (1 << 18) / dtype->size, size = dtype_component_size(dtype);
        const tpk_tensor *tensor = strided_tensor(
            &bed, name, (struct strided){1, &count, .strides = &(int64_t){1}}, NEAR_ONE_VALUE);
        for (int64_t at = 0; at < 1 << 18; at++)
            ((unsigned char *)tensor->data)[at] =
                patterns[i % COUNT(patterns)][at % size == size - 1];
        struct element element;
        element_decode(tensor, (const void *)tensor->data, 0, &element);
        long double value = exact_real(tensor, &element);
        struct tally got;
        ASSERT_OK(tensor_stats(tensor, (struct scan_options){.threads = 1}, &got));
        ck_assert_int_eq(isnan(value) ? got.nan : got.finite, count);
        ck_assert_int_eq(got.zeros, value == 0 ? count : 0);
        ck_assert_msg(isnan(value) || (got.min == value && got.mean == value && got.scatter == 0),
                      "%s", name);
    }
}
END_TEST

/* The reads are counted, since their number is what made this superlinear. */
START_TEST(a_transposed_matrix_is_saved_with_few_reads)
{
    CLEANUP(bed_deinit) struct bed bed;
    bed_init(&bed);
    process_close(bed.target.process);
    bed.target.process = NULL;
    const tpk_tensor *tensor = strided_tensor(
        &bed, "float32",
        (struct strided){2, (int64_t[]){768, 3000}, .strides = (int64_t[]){1, 768}}, ANY_BITS);
    AUTO_FREE struct element *elements = read_singly(tensor);
    bed.self = HEALTHY_SELF;
    check_saved(tensor, elements);
    ck_assert_uint_eq(bed.self.bytes, (size_t)tensor->numel * sizeof(float));
    ck_assert_uint_lt(bed.self.reads, 100);
}
END_TEST

START_TEST(a_damaged_npy_header_is_refused_or_fits_the_file)
{
    static const char junk[] = "09-(),'\xff";
    AUTO_TEXT file = {0};
    npy_add_header(&file, dtype_named("int16"), (int64_t[]){2, 3}, 2);
    size_t header = file.length, refused = 0;
    text_repeat(&file, 1, 12);
    int descriptor = memfd_create("npy", 0);
    for (size_t i = 0; i < header * sizeof(junk); i++) {
        AUTO_ARENA arena = {0};
        ck_assert(pwrite(descriptor, file.data, file.length, 0) > 0);
        ck_assert(pwrite(descriptor, &junk[i % sizeof(junk)], 1, (off_t)(i / sizeof(junk))) == 1);
        const tpk_tensor *tensor;
        tpk_error *error = npy_read(descriptor, &(tpk_tensor){.arena = &arena}, &tensor);
        refused += error != NULL;
        ck_assert(error ||
                  tensor->data + (uint64_t)tensor->numel * tensor->dtype->size <= file.length);
        tpk_error_free(error);
    }
    close(descriptor);
    ck_assert_uint_gt(refused, 300);
}
END_TEST

void add_scan_tests(TCase *tests)
{
    tcase_add_loop_test(tests, scans_of_small_views_agree_with_single_reads, 0, SCANS);
    tcase_add_loop_test(tests, scans_of_large_views_agree_with_single_reads, 0, COUNT(large_views));
    tcase_add_test(tests, pairs_of_bytes_are_judged_as_long_doubles_judge_them);
    tcase_add_test(tests, a_block_of_one_extreme_value_overflows_nothing);
    tcase_add_test(tests, a_transposed_matrix_is_saved_with_few_reads);
    tcase_add_test(tests, a_damaged_npy_header_is_refused_or_fits_the_file);
}
