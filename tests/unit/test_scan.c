/* Walks, slices and statistics over random strides, beside the plain element-by-element reader. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "export/npy.h"
#include "scan/stats.h"
#include "tensor/gather.h"
#include "tensor/slice.h"
#include "tensor/view.h"
#include "unit.h"

static unsigned char memory[1 << 20];

static int64_t below(int64_t end)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (int64_t)((state >> 33) % (uint64_t)end);
}

static const tpk_tensor *random_tensor(struct arena *arena, struct target *target)
{
    static const char *const dtypes[] = {"float32", "float16", "bfloat16",
                                         "float64", "int64",   "uint8"};
    static const char *const slices[] = {"...", "::-1", "None,...,1::2", "-1"};
    int rank = 1 + (int)below(4);
    int64_t *shape = ARENA_NEW(arena, int64_t, 4), strides[4];
    for (int dim = 0; dim < rank; dim++) {
        shape[dim] = 1 + below(12);
        strides[dim] = below(2) ? below(4) : below(2000) - 1000;
    }
    tpk_tensor like = {.arena = arena,
                       .target = target,
                       .dtype = dtype_named(dtypes[below(COUNT(dtypes))]),
                       .data = (uintptr_t)memory + sizeof(memory) / 2};
    tpk_tensor *tensor = NULL;
    ASSERT_OK(
        tensor_over_memory(&like, &(struct strided){rank, shape, .strides = strides}, &tensor));
    const tpk_tensor *slice = NULL;
    ASSERT_OK(tensor_slice(tensor, slices[below(COUNT(slices))], &slice));
    return slice;
}

static void check_blocks(const tpk_tensor *tensor, const struct element *elements)
{
    struct walk walk;
    AUTO_BLOCK block = {0};
    ASSERT_OK(walk_plan(tensor, IN_ROW_MAJOR_ORDER, 1 + below(300), &walk));
    ASSERT_OK(block_init(&block, &walk));
    int64_t seen = 0, wrong = 0, size = tensor->dtype->size;
    for (int64_t number = 0; number < walk.blocks; number++) {
        wrong += block_read(&block, &walk, number) != NULL || block.first != seen;
        for (int64_t i = 0; i < block.count; i++)
            wrong += memcmp(block.bytes + i * size, elements[seen++].bits, (size_t)size) != 0;
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_eq(seen, tensor->numel);
}

static void check_stats(const tpk_tensor *tensor, const struct element *elements, bool portable)
{
    struct tally got;
    ASSERT_OK(tensor_stats(tensor, (struct scan_options){2, portable}, &got));
    int64_t nan = 0, first_nan = 0;
    double max = -INFINITY;
    for (int64_t i = tensor->numel - 1; i >= 0; i--) {
        double value = elements[i].value[0];
        first_nan = isnan(value) ? i : first_nan;
        nan += isnan(value) != 0;
        max = isfinite(value) ? fmax(max, value) : max;
    }
    ck_assert_int_eq(got.nan, nan);
    ck_assert_int_eq(got.nan ? got.first_nan : 0, first_nan);
    ck_assert(got.finite == 0 || (double)got.max == max);
}

START_TEST(walks_and_statistics_agree_with_single_reads)
{
    struct self self = HEALTHY_SELF;
    struct target target;
    ASSERT_OK(target_init(&target, &self_callbacks, &self));
    for (size_t i = 0; i < sizeof(memory); i++)
        memory[i] = (unsigned char)below(256);
    for (int round = 0; round < 600; round++) {
        AUTO_ARENA arena = {0};
        const tpk_tensor *tensor = random_tensor(&arena, &target);
        AUTO_FREE struct element *elements = NULL;
        ASSERT_OK(tensor_read_first(tensor, tensor->numel, &elements));
        check_blocks(tensor, elements);
        check_stats(tensor, elements, round % 2);
    }
    target_deinit(&target);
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
    tcase_add_test(tests, walks_and_statistics_agree_with_single_reads);
    tcase_add_test(tests, a_damaged_npy_header_is_refused_or_fits_the_file);
}
