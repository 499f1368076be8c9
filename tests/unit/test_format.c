#include <string.h>

#include "format/describe.h"
#include "format/grid.h"
#include "format/number.h"
#include "unit.h"

static const int16_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

static void assert_grid(const int64_t shape[2], const int64_t byte_strides[2], size_t first,
                        struct tpk_print_options options, const char *wanted)
{
    struct self self = HEALTHY_SELF;
    struct target target;
    ASSERT_OK(target_init(&target, &self_callbacks, &self));
    tpk_tensor tensor = {
        .target = &target,
        .dtype = dtype_named("int16"),
        .values = VALUES_IN_MEMORY,
        .data = (uintptr_t)&numbers[first],
        .byte_strides = byte_strides,
    };
    ASSERT_OK(tensor_set_shape(&tensor, 2, shape));
    AUTO_TEXT text = {0};
    ASSERT_OK(format_grid(&tensor, &options, 0, &text));
    ck_assert_str_eq(text_string(&text), wanted);
}

START_TEST(strides_may_be_negative_or_zero)
{
    struct tpk_print_options options = TPK_PRINT_DEFAULTS;
    assert_grid((int64_t[]){2, 3}, (int64_t[]){-6, -2}, 5, options, "[[5, 4, 3],\n [2, 1, 0]]");
    assert_grid((int64_t[]){2, 2}, (int64_t[]){0, 8}, 7, options, "[[ 7, 11],\n [ 7, 11]]");
}
END_TEST

static const int64_t two_rows[] = {2, 5}, row_strides[] = {10, 2};

START_TEST(a_limit_narrows_the_edges)
{
    struct tpk_print_options options = TPK_PRINT_DEFAULTS;
    options.max_elements = 8;
    assert_grid(two_rows, row_strides, 0, options, "[[0, 1,  ..., 3, 4],\n [5, 6,  ..., 8, 9]]");
}
END_TEST

START_TEST(a_lower_limit_cuts_rows)
{
    struct tpk_print_options options = TPK_PRINT_DEFAULTS;
    options.max_elements = 2;
    assert_grid(two_rows, row_strides, 0, options, "[[0,  ..., 4], ...]");
}
END_TEST

START_TEST(the_widest_edges_overflow_nothing)
{
    struct tpk_print_options options = {0, 4, 0, INT64_MAX, INT64_MAX, -1, INT64_MAX, 0, NULL};
    assert_grid(two_rows, row_strides, 0, options, "[[0, 1, 2, 3, 4],\n [5, 6, 7, 8, 9]]");
}
END_TEST

START_TEST(impossible_shapes_are_refused)
{
    tpk_tensor tensor = {0};
    assert_fails(tensor_set_shape(&tensor, 1, (int64_t[]){-1}), TPK_CORRUPT, "negative");
    assert_fails(tensor_set_shape(&tensor, 2, (int64_t[]){INT64_MAX, 2}), TPK_CORRUPT, "overflow");
}
END_TEST

START_TEST(an_empty_shape_cannot_overflow)
{
    tpk_tensor tensor = {0};
    ASSERT_OK(tensor_set_shape(&tensor, 3, (int64_t[]){INT64_MAX, 2, 0}));
    ck_assert_int_eq(tensor.numel, 0);
}
END_TEST

START_TEST(options_from_an_older_header_get_defaults)
{
    struct tpk_print_options given = {.size = offsetof(struct tpk_print_options, threshold)}, all;
    ASSERT_OK(print_options_settle(&given, &all));
    ck_assert_int_eq(all.precision, 0);
    ck_assert_int_eq(all.threshold, 1000);
}
END_TEST

START_TEST(an_absurd_precision_is_refused)
{
    struct tpk_print_options given = TPK_PRINT_DEFAULTS, all;
    given.precision = MAX_PRECISION + 1;
    assert_fails(print_options_settle(&given, &all), TPK_INVALID, "precision");
}
END_TEST

START_TEST(doubles_are_written_as_python_does)
{
    static const double values[] = {0.1, 1, -0.0, 1e-5, 1e15, 1e16, 0.1F, 123.456, 5e-324};
    AUTO_TEXT text = {0};
    for (size_t i = 0; i < COUNT(values); i++) {
        text_add_double(&text, values[i]);
        text_add(&text, " ");
    }
    ck_assert_str_eq(text_string(&text), "0.1 1.0 -0.0 1e-05 1000000000000000.0 1e+16 "
                                         "0.10000000149011612 123.456 5e-324 ");
}
END_TEST

void add_format_tests(TCase *tests)
{
    tcase_add_test(tests, strides_may_be_negative_or_zero);
    tcase_add_test(tests, a_limit_narrows_the_edges);
    tcase_add_test(tests, a_lower_limit_cuts_rows);
    tcase_add_test(tests, the_widest_edges_overflow_nothing);
    tcase_add_test(tests, impossible_shapes_are_refused);
    tcase_add_test(tests, an_empty_shape_cannot_overflow);
    tcase_add_test(tests, options_from_an_older_header_get_defaults);
    tcase_add_test(tests, an_absurd_precision_is_refused);
    tcase_add_test(tests, doubles_are_written_as_python_does);
}
