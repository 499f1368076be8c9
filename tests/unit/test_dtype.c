#include <float.h>
#include <math.h>
#include <string.h>

#include "tensor/dtype.h"
#include "unit.h"

static void assert_same(double got, double wanted)
{
    if (isnan(wanted) ? !isnan(got) : got != wanted || !signbit(got) != !signbit(wanted))
        ck_abort_msg("%a is not %a", got, wanted);
}

START_TEST(floats_decode_as_the_hardware_does)
{
    for (uint64_t high = 0; high <= UINT16_MAX; high++) {
        uint32_t single_bits = (uint32_t)(high << 16);
        uint64_t double_bits = high << 48 | high * 0x9e3779b9;
        float single;
        double wide;
        memcpy(&single, &single_bits, sizeof(single));
        memcpy(&wide, &double_bits, sizeof(wide));
        assert_same(dtype_to_double(dtype_named("bfloat16"), high), single);
        assert_same(dtype_to_double(dtype_named("float32"), single_bits), single);
        assert_same(dtype_to_double(dtype_named("float64"), double_bits), wide);
    }
    assert_same(dtype_to_double(dtype_named("float64"), 1), DBL_TRUE_MIN);
}
END_TEST

START_TEST(small_floats_have_their_published_limits)
{
    static const struct {
        const char *dtype;
        uint64_t bits;
        double value;
    } limits[] = {
        {"float16", 0x7bff, 65504},      {"float16", 0x0001, 0x1p-24},
        {"float8_e5m2", 0x7b, 57344},    {"float8_e5m2", 0xfc, -INFINITY},
        {"float8_e4m3fn", 0x7e, 448},    {"float8_e4m3fn", 0xff, NAN},
        {"float8_e4m3fnuz", 0x7f, 240},  {"float8_e5m2fnuz", 0x80, NAN},
        {"float8_e8m0fnu", 0, 0x1p-127}, {"float8_e8m0fnu", 0xfe, 0x1p127},
    };
    for (size_t i = 0; i < COUNT(limits); i++)
        assert_same(dtype_to_double(dtype_named(limits[i].dtype), limits[i].bits), limits[i].value);
}
END_TEST

START_TEST(negating_an_integer_wraps)
{
    ck_assert_uint_eq(dtype_negate(dtype_named("int8"), 0x80), 0x80);
    ck_assert_uint_eq(dtype_negate(dtype_named("int16"), 1), 0xffff);
}
END_TEST

START_TEST(negating_zero_makes_no_nan)
{
    ck_assert_uint_eq(dtype_negate(dtype_named("float8_e4m3fnuz"), 0), 0);
}
END_TEST

START_TEST(negating_a_complex_part_flips_its_sign)
{
    ck_assert_uint_eq(dtype_negate(dtype_named("complex64"), 0), 0x80000000);
}
END_TEST

START_TEST(a_float_without_a_sign_cannot_be_negated)
{
    ck_assert(!dtype_can_negate(dtype_named("float8_e8m0fnu")));
}
END_TEST

void add_dtype_tests(TCase *tests)
{
    tcase_add_test(tests, floats_decode_as_the_hardware_does);
    tcase_add_test(tests, small_floats_have_their_published_limits);
    tcase_add_test(tests, negating_an_integer_wraps);
    tcase_add_test(tests, negating_zero_makes_no_nan);
    tcase_add_test(tests, negating_a_complex_part_flips_its_sign);
    tcase_add_test(tests, a_float_without_a_sign_cannot_be_negated);
}
