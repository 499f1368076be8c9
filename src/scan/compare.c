#include "scan/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scan/float8.h"
#include "scan/simd.h"

/* Element i, given what decode_numbers made of the elements. */
static void value_of(const struct value_decoder *decoder, struct elements elements,
                     const double *numbers, int64_t i, long double ret[2])
{
    bool complex = decoder->tensor->dtype->complex;
    ret[0] = numbers[complex ? 2 * i : i];
    ret[1] = complex ? numbers[2 * i + 1] : 0;
    if (decoder->format == FORMAT_INT64)
        ret[0] = (long double)((const int64_t *)elements.bytes)[i];
    else if (decoder->format == FORMAT_UINT64)
        ret[0] = (long double)((const uint64_t *)elements.bytes)[i];
}

static long double magnitude(long double real, long double imaginary)
{
    return imaginary == 0 ? fabsl(real) : hypotl(real, imaginary);
}

static long double distance_between(const long double a[2], const long double b[2])
{
    long double distance = magnitude(a[0] - b[0], a[1] - b[1]);
    return isfinite(distance) ? distance : INFINITY;
}

struct verdict compare_exactly(const struct comparison *comparison, struct elements a,
                               struct elements b)
{
    const struct value_decoder *sides = comparison->sides;
    struct tolerance tolerance = comparison->tolerance;
    struct decoded rooms[2];
    const double *left = decode_numbers(&sides[0], a, &rooms[0]),
                 *right = decode_numbers(&sides[1], b, &rooms[1]);
    struct verdict verdict = {0};
    for (int64_t i = 0; i < a.count; i++) {
        long double x[2], y[2];
        value_of(&sides[0], a, left, i, x);
        value_of(&sides[1], b, right, i, y);
        if ((x[0] == y[0] && x[1] == y[1]) ||
            ((isnan(x[0]) || isnan(x[1])) && (isnan(y[0]) || isnan(y[1]))))
            continue;
        long double distance = distance_between(x, y);
        if (distance < INFINITY &&
            distance <= tolerance.atol + tolerance.rtol * magnitude(y[0], y[1]))
            continue;
        verdict.count++;
        verdict.furthest = distance > verdict.furthest ? distance : verdict.furthest;
    }
    return verdict;
}

struct mismatch describe_pair(const struct comparison *comparison, struct elements a,
                              struct elements b)
{
    const struct value_decoder *sides = comparison->sides;
    struct decoded room;
    struct mismatch pair = {0};
    value_of(&sides[0], a, decode_numbers(&sides[0], a, &room), 0, pair.a);
    value_of(&sides[1], b, decode_numbers(&sides[1], b, &room), 0, pair.b);
    pair.distance = distance_between(pair.a, pair.b);
    return pair;
}

#ifdef __x86_64__
/* A verdict in the making, on four pairs at a time. */
struct jury {
    __m256d rtol, atol;
    __v4di agreeing;
    __m256d furthest;
};

AVX2 INLINE struct jury jury_for(struct tolerance tolerance)
{
    return (struct jury){.rtol = _mm256_set1_pd(tolerance.rtol),
                         .atol = _mm256_set1_pd(tolerance.atol)};
}

/* `same` marks the pairs that agree whatever their distance. */
AVX2 INLINE void judge(struct jury *jury, __m256d distance, __m256d size_of_b, __m256i same)
{
    /* Subtracting gives NaN, and so no agreement, when both sides are infinite. */
    __m256d excess = distance - _mm256_fmadd_pd(jury->rtol, size_of_b, jury->atol);
    __m256i agree = same | (__m256i)_mm256_cmp_pd(excess, _mm256_setzero_pd(), _CMP_LE_OQ);
    jury->agreeing -= agree;
    /* The minimum turns a NaN into its second operand. */
    distance = _mm256_min_pd(distance, _mm256_set1_pd(INFINITY));
    jury->furthest = _mm256_max_pd(jury->furthest, _mm256_andnot_pd((__m256d)agree, distance));
}

AVX2 INLINE struct verdict verdict_of(const struct jury *jury, int64_t pairs)
{
    double furthest = 0;
    for (int lane = 0; lane < 4; lane++) {
        pairs -= jury->agreeing[lane];
        furthest = jury->furthest[lane] > furthest ? jury->furthest[lane] : furthest;
    }
    return (struct verdict){pairs, furthest};
}

AVX2 INLINE __m256i are_equal(__m256d a, __m256d b)
{
    return (__m256i)_mm256_cmp_pd(a, b, _CMP_EQ_OQ);
}

AVX2 INLINE __m256i either_is_nan(__m256d a, __m256d b)
{
    return (__m256i)_mm256_cmp_pd(a, b, _CMP_UNORD_Q);
}

AVX2 INLINE void judge_reals(struct jury *jury, const void *a, const void *b)
{
    __m256d x = _mm256_loadu_pd(a), y = _mm256_loadu_pd(b);
    judge(jury, absolute(x - y), absolute(y),
          are_equal(x, y) | (either_is_nan(x, x) & either_is_nan(y, y)));
}

AVX2 INLINE void judge_complex(struct jury *jury, const void *a, const void *b)
{
    struct four_complex x = load_pairs(a), y = load_pairs(b);
    __m256i equal = are_equal(x.real, y.real) & are_equal(x.imaginary, y.imaginary);
    judge(jury, magnitudes((struct four_complex){x.real - y.real, x.imaginary - y.imaginary}),
          magnitudes(y),
          equal | (either_is_nan(x.real, x.imaginary) & either_is_nan(y.real, y.imaginary)));
}

/* The integers are subtracted before they become doubles, so their low bits count. */
AVX2 INLINE void judge_words(struct jury *jury, const void *a, const void *b, bool is_signed)
{
    __m256i x = load_vector(a), y = load_vector(b);
    __m256i flip = _mm256_set1_epi64x(is_signed ? 0 : INT64_MIN);
    __m256i below = _mm256_cmpgt_epi64(y ^ flip, x ^ flip);
    __v4du distance = (((__v4du)x - (__v4du)y) ^ (__v4du)below) - (__v4du)below;
    __m256d size = is_signed ? absolute(words_less(y ^ INT64_MIN, 1ULL << 63)) : words_less(y, 0);
    judge(jury, words_less((__m256i)distance, 0), size, _mm256_cmpeq_epi64(x, y));
}

enum pairing {
    OF_REALS,
    OF_COMPLEX,
    OF_SIGNED_WORDS,
    OF_UNSIGNED_WORDS,
};

AVX2 INLINE void judge_four(struct jury *jury, const void *a, const void *b, enum pairing pairing)
{
    if (pairing == OF_REALS)
        judge_reals(jury, a, b);
    else if (pairing == OF_COMPLEX)
        judge_complex(jury, a, b);
    else
        judge_words(jury, a, b, pairing == OF_SIGNED_WORDS);
}

AVX2 INLINE struct verdict judge_all(const void *a, const void *b, int64_t count,
                                     struct tolerance tolerance, enum pairing pairing)
{
    const int64_t size = pairing == OF_COMPLEX ? 16 : 8;
    struct jury jury = jury_for(tolerance);
    int64_t i = 0;
#pragma GCC unroll 2
    for (; i + 4 <= count; i += 4)
        judge_four(&jury, (const char *)a + i * size, (const char *)b + i * size, pairing);
    if (i < count) {
        /* The last few pairs are padded with zeros, which agree. */
        double rest[2][8] = {{0}};
        memcpy(rest[0], (const char *)a + i * size, (size_t)((count - i) * size));
        memcpy(rest[1], (const char *)b + i * size, (size_t)((count - i) * size));
        judge_four(&jury, rest[0], rest[1], pairing);
        i += 4;
    }
    return verdict_of(&jury, i);
}

/* Whether the tolerance is smaller than the gap between any two values of a float dtype. */
static bool forgives_no_difference(struct tolerance tolerance, const struct dtype *dtype)
{
    double precision = 1.0 / (1 << dtype->mantissa_bits);
    return tolerance.rtol < precision / 8 && tolerance.atol < precision / (1 << dtype->bias) / 2;
}

/* For one float8 dtype that fits_float16, a tolerance that forgives_no_difference, and a count that
 * is a multiple of sixteen. It works in floats, and returns false if one has rounded a distance. */
AVX2 static bool compare_float8(const unsigned char *a, const unsigned char *b, int64_t count,
                                const struct dtype *dtype, struct verdict *ret)
{
    struct float8_recipe recipe = float8_recipe_for(dtype);
    __m256 furthest = {0};
    __v8si agreeing = {0}, rounded = {0};
    for (int64_t i = 0; i < count; i += 16) {
        __m256 left[2], right[2];
        decode_sixteen_float8(&recipe, a + i, left);
        decode_sixteen_float8(&recipe, b + i, right);
#pragma GCC unroll 2
        for (int half = 0; half < 2; half++) {
            __m256 x = left[half], y = right[half], difference = x - y;
            __v8si same = (__v8si)_mm256_cmp_ps(x, y, _CMP_EQ_OQ) |
                          ((__v8si)_mm256_cmp_ps(x, x, _CMP_UNORD_Q) &
                           (__v8si)_mm256_cmp_ps(y, y, _CMP_UNORD_Q));
            agreeing -= same;
            rounded |= (__v8si)_mm256_cmp_ps(x - difference, y, _CMP_NEQ_OQ) |
                       (__v8si)_mm256_cmp_ps(difference + y, x, _CMP_NEQ_OQ);
            /* As an integer, a NaN is above infinity. */
            furthest = (__m256)_mm256_max_epi32((__m256i)furthest,
                                                (__m256i)((__v8si)difference & INT32_MAX & ~same));
        }
    }
    furthest = _mm256_min_ps(furthest, _mm256_set1_ps(INFINITY));
    float greatest = 0;
    for (int lane = 0; lane < 8; lane++) {
        count -= agreeing[lane];
        greatest = furthest[lane] > greatest ? furthest[lane] : greatest;
    }
    *ret = (struct verdict){count, greatest};
    return _mm256_testz_si256((__m256i)rounded, (__m256i)rounded);
}

/* For integers of one byte, and a tolerance that forgives no difference between them. */
AVX2 static struct verdict compare_bytes(const unsigned char *a, const unsigned char *b,
                                         int64_t count, enum number_format format)
{
    const unsigned char flip = format == FORMAT_INT8 ? 0x80 : 0,
                        most = format == FORMAT_BOOL ? 1 : UINT8_MAX;
    const __m256i flips = _mm256_set1_epi8((char)flip), mosts = _mm256_set1_epi8((char)most);
    __m256i furthest = {0};
    int64_t differing = 0, i = 0;
    for (; i + 32 <= count; i += 32) {
        __m256i x = _mm256_min_epu8(load_vector(a + i) ^ flips, mosts),
                y = _mm256_min_epu8(load_vector(b + i) ^ flips, mosts);
        furthest = _mm256_max_epu8(furthest, _mm256_subs_epu8(x, y) | _mm256_subs_epu8(y, x));
        differing += __builtin_popcount(~(unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi8(x, y)));
    }
    __m128i half =
        _mm_max_epu8(_mm256_castsi256_si128(furthest), _mm256_extracti128_si256(furthest, 1));
    half = _mm_max_epu16(half & _mm_set1_epi16(UINT8_MAX), _mm_srli_epi16(half, 8));
    int greatest = UINT16_MAX - _mm_extract_epi16(_mm_minpos_epu16(~half), 0);
    for (; i < count; i++) {
        int distance = format == FORMAT_BOOL ? !a[i] != !b[i] : abs((a[i] ^ flip) - (b[i] ^ flip));
        differing += distance != 0;
        greatest = distance > greatest ? distance : greatest;
    }
    return (struct verdict){differing, greatest};
}

/* Decodes one side, as complex numbers if `as_complex`. NULL if a value is too large: a 64-bit
 * integer that a double would round, or a double whose distance from another might overflow. */
AVX2 static const double *decode_side(const struct value_decoder *decoder, struct elements elements,
                                      bool as_complex, struct decoded *room)
{
    const double *numbers = decode_numbers(decoder, elements, room);
    const struct dtype *dtype = decoder->tensor->dtype;
    if (dtype_component_size(dtype) == sizeof(double)) {
        double limit = holds_64_bit_integers(decoder) ? 0x1p53 : 0x1p1022;
        int64_t count = elements.count * dtype_components(dtype), i = 0;
        __m256i large = {0};
        for (; i + 4 <= count; i += 4) {
            __m256d sizes = absolute(_mm256_loadu_pd(numbers + i));
            large |= (__m256i)(sizes >= limit) & (__m256i)(sizes < INFINITY);
        }
        for (; i < count; i++)
            large[0] |= fabs(numbers[i]) >= limit && isfinite(numbers[i]);
        if (!_mm256_testz_si256(large, large))
            return NULL;
    }
    if (!as_complex || dtype->complex)
        return numbers;
    for (int64_t i = elements.count - 1; i >= 0; i--) {
        room->values[2 * i] = numbers[i];
        room->values[2 * i + 1] = 0;
    }
    return room->values;
}

AVX2 static bool compare_avx2(const struct comparison *comparison, struct elements a,
                              struct elements b, struct verdict *ret)
{
    const struct value_decoder *sides = comparison->sides;
    struct tolerance tolerance = comparison->tolerance;
    enum number_format format = sides[0].format;
    bool alike = format == sides[1].format && !sides[0].dequantizes && !sides[1].dequantizes;
    bool of_bytes = format == FORMAT_BOOL || format == FORMAT_INT8 || format == FORMAT_UINT8;
    const struct dtype *dtype = sides[0].tensor->dtype;
    if (dtype == sides[1].tensor->dtype && fits_float16(dtype) && a.count % 16 == 0 &&
        forgives_no_difference(tolerance, dtype) &&
        compare_float8(a.bytes, b.bytes, a.count, dtype, ret))
        return true;
    if (alike && of_bytes && tolerance.atol + tolerance.rtol * UINT8_MAX < 1) {
        *ret = compare_bytes(a.bytes, b.bytes, a.count, format);
    } else if (alike && format == FORMAT_INT64) {
        *ret = judge_all(a.bytes, b.bytes, a.count, tolerance, OF_SIGNED_WORDS);
    } else if (alike && format == FORMAT_UINT64) {
        *ret = judge_all(a.bytes, b.bytes, a.count, tolerance, OF_UNSIGNED_WORDS);
    } else {
        bool complex = sides[0].tensor->dtype->complex || sides[1].tensor->dtype->complex;
        struct decoded rooms[2];
        const double *left = decode_side(&sides[0], a, complex, &rooms[0]),
                     *right = decode_side(&sides[1], b, complex, &rooms[1]);
        if (!left || !right)
            return false;
        *ret = complex ? judge_all(left, right, a.count, tolerance, OF_COMPLEX)
                       : judge_all(left, right, a.count, tolerance, OF_REALS);
    }
    return true;
}

bool compare_quickly(const struct comparison *comparison, struct elements a, struct elements b,
                     struct verdict *ret)
{
    return comparison->sides[0].use_avx2 && compare_avx2(comparison, a, b, ret);
}
#else
bool compare_quickly(const struct comparison *comparison, struct elements a, struct elements b,
                     struct verdict *ret)
{
    (void)comparison, (void)a, (void)b, (void)ret;
    return false;
}
#endif
