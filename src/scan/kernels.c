#include "scan/kernels.h"

#include <math.h>
#include <string.h>

#include "scan/simd.h"

#ifdef __x86_64__

/* Sums of values and of their squares. Four sets of them hide the latency of adding. */
struct moments {
    __m256d sum[4], squares[4];
};

AVX2 INLINE void add_four(struct moments *moments, int set, __m256d values)
{
    /* As a multiplication by one, to leave the adders to the conversions. */
    moments->sum[set] = _mm256_fmadd_pd(values, _mm256_set1_pd(1), moments->sum[set]);
    moments->squares[set] = _mm256_fmadd_pd(values, values, moments->squares[set]);
}

/* It uses only three of the sums, which leaves registers for the rest of a long loop. */
AVX2 INLINE void add_sixteen(struct moments *moments, const __m256d values[4])
{
    moments->sum[0] += (values[0] + values[1]) + (values[2] + values[3]);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        moments->squares[i % 2] = _mm256_fmadd_pd(values[i], values[i], moments->squares[i % 2]);
}

AVX2 INLINE double add_lanes(const __m256d sets[4])
{
    __m256d total = (sets[0] + sets[1]) + (sets[2] + sets[3]);
    return (total[0] + total[1]) + (total[2] + total[3]);
}

AVX2 INLINE void fold_moments(const struct moments *moments, struct sums *sums)
{
    sums->sum = add_lanes(moments->sum);
    sums->squares = add_lanes(moments->squares);
}

/* A comparison gives -1 in each lane where it holds, so subtracting it counts. These add up such
 * counters of 16, 32 and 64 bits. */
AVX2 INLINE int64_t total_64(__v4di counters)
{
    return counters[0] + counters[1] + counters[2] + counters[3];
}

AVX2 INLINE int64_t total_32(__v8si counters)
{
    return total_64(_mm256_cvtepi32_epi64(_mm256_castsi256_si128((__m256i)counters)) +
                    _mm256_cvtepi32_epi64(_mm256_extracti128_si256((__m256i)counters, 1)));
}

AVX2 INLINE int64_t total_16(__v16hi counters)
{
    return total_32((__v8si)_mm256_madd_epi16((__m256i)counters, _mm256_set1_epi16(1)));
}

/* Sets `min` and `max` from the lanes of two vectors. */
#define FOLD_EXTREMES(sums, lowest, highest, offset)                                 \
    do {                                                                             \
        __typeof__((lowest)[0] + 0) low = (lowest)[0], high = (highest)[0];          \
        for (size_t lane = 1; lane < sizeof(lowest) / sizeof((lowest)[0]); lane++) { \
            low = (lowest)[lane] < low ? (lowest)[lane] : low;                       \
            high = (highest)[lane] > high ? (highest)[lane] : high;                  \
        }                                                                            \
        (sums)->min = (long double)low + (offset);                                   \
        (sums)->max = (long double)high + (offset);                                  \
    } while (0)

/* Numbers of 16 bits or fewer need no shift in the loop: when their mean is large against their
 * spread, their sums are exact, and so the shift can be applied afterwards. */
static void shift_afterwards(struct sums *sums, int64_t finite)
{
    long double shift = sums->min > 0 ? sums->min : sums->max < 0 ? sums->max : 0;
    long double step = shift - sums->shift, sum = sums->sum - (long double)finite * step;
    sums->squares -= step * (sums->sum + sum);
    sums->sum = sum;
    sums->shift = shift;
}

AVX2 INLINE float half_to_float(int bits, enum number_format format)
{
    __m128i lanes = _mm_cvtsi32_si128(bits);
    return (format == FORMAT_FLOAT16 ? _mm_cvtph_ps(lanes) : (__m128)_mm_slli_epi32(lanes, 16))[0];
}

/* Everything but the sums is found from the bits, sixteen at a time. Adding `lift` carries the
 * infinities and NaNs over the sign bit. Then the largest signed lane is the largest positive
 * value, and the largest unsigned lane is the most negative, if there are such values. */
AVX2 INLINE void sum_halves(const uint16_t *numbers, int64_t count, struct sums *ret,
                            enum number_format format)
{
    const short infinity = format == FORMAT_FLOAT16 ? 0x7c00 : 0x7f80,
                lift = (short)(0x8000 - infinity);
    struct moments moments = {0};
    __v16hi nan = {0}, special = {0}, zeros = {0};
    __m256i positive = {0}, negative = {0}, least = _mm256_set1_epi16(-1);
    for (int64_t i = 0; i < count; i += 16) {
        __m256i bits = load_vector(numbers + i), lifted = (__m256i)((__v16hu)bits + (uint16_t)lift);
        __v16hi magnitude = (__v16hi)bits & 0x7fff;
        __v16hi is_special = magnitude > (short)(infinity - 1);
        special -= is_special;
        nan -= magnitude > infinity;
        zeros -= magnitude == 0;
        positive = _mm256_max_epi16(positive, lifted);
        negative = _mm256_max_epu16(negative, lifted);
        least = _mm256_min_epu16(least, (__m256i)magnitude);
        bits = _mm256_andnot_si256((__m256i)is_special, bits);
        __m256d wide[4];
        if (format == FORMAT_FLOAT16) {
            __m256i stored = bits;
            THROUGH_MEMORY(stored);
            widen_eight(_mm256_cvtph_ps(((const __m128i *)&stored)[0]), wide);
            widen_eight(_mm256_cvtph_ps(((const __m128i *)&stored)[1]), wide + 2);
        } else {
            widen_eight((__m256)_mm256_slli_epi32(bits, 16), wide);
            widen_eight((__m256)(bits & _mm256_set1_epi32(-0x10000)), wide + 2);
        }
        add_sixteen(&moments, wide);
    }
    int top = 0, bottom = 0, nearest = 0x7fff;
    for (int lane = 0; lane < 16; lane++) {
        top = ((__v16hi)positive)[lane] > top ? ((__v16hi)positive)[lane] : top;
        bottom = ((__v16hu)negative)[lane] > bottom ? ((__v16hu)negative)[lane] : bottom;
        nearest = ((__v16hu)least)[lane] < nearest ? ((__v16hu)least)[lane] : nearest;
    }
    *ret = (struct sums){.nan = total_16(nan), .zeros = total_16(zeros)};
    ret->inf = total_16(special) - ret->nan;
    ret->max = half_to_float(top >= lift ? top - lift : nearest | 0x8000, format);
    ret->min = half_to_float(bottom >= 0x8000 + lift ? bottom - lift : nearest, format);
    fold_moments(&moments, ret);
    shift_afterwards(ret, count - total_16(special));
}

/* The first finite value is the shift. It also takes the place of every value that is not finite,
 * and so adds nothing to the sums and changes neither extreme. */
AVX2 static void sum_float32(const void *numbers, int64_t count, struct sums *ret)
{
    const float *values = numbers;
    __v8si nan = {0}, special = {0}, zeros = {0};
    const __v8si infinity = (__v8si)_mm256_set1_ps(INFINITY);
    float first = 0;
    int64_t i = 0;
    for (; i < count; i += 16) {
        __v8si low = (__v8si)load_vector(values + i) & INT32_MAX,
               high = (__v8si)load_vector(values + i + 8) & INT32_MAX;
        int lanes = _mm256_movemask_ps((__m256)(low < infinity)) |
                    _mm256_movemask_ps((__m256)(high < infinity)) << 8;
        if (lanes) {
            first = values[i + __builtin_ctz((unsigned)lanes)];
            break;
        }
        special += 2;
        nan -= (low > infinity) + (high > infinity);
    }
    struct moments moments = {0};
    const __m256 filler = _mm256_set1_ps(first);
    __m256 min = filler, max = filler;
    /* Nothing needs replacing until the first value that is not finite, and most blocks have none.
     */
    for (; i < count; i += 16) {
        __m256 low = _mm256_loadu_ps(values + i), high = _mm256_loadu_ps(values + i + 8);
        __m256i larger = _mm256_max_epi32((__m256i)((__v8si)low & INT32_MAX),
                                          (__m256i)((__v8si)high & INT32_MAX));
        if (_mm256_movemask_ps((__m256)((__v8si)larger > infinity - 1)))
            break;
        zeros -= (low == 0) + (high == 0);
        min = _mm256_min_ps(min, _mm256_min_ps(low, high));
        max = _mm256_max_ps(max, _mm256_max_ps(low, high));
        __m256d offsets[4];
#pragma GCC unroll 4
        for (int64_t quarter = 0; quarter < 4; quarter++)
            offsets[quarter] =
                _mm256_cvtps_pd(_mm_loadu_ps(values + i + 4 * quarter)) - (double)first;
        add_sixteen(&moments, offsets);
    }
    for (; i < count; i += 16) {
#pragma GCC unroll 2
        for (int64_t half = 0; half < 2; half++) {
            __m256 loaded = _mm256_loadu_ps(values + i + 8 * half);
            __v8si magnitude = (__v8si)loaded & INT32_MAX;
            __v8si is_special = magnitude > infinity - 1;
            special -= is_special;
            nan -= magnitude > infinity;
            zeros -= magnitude == 0;
            loaded = _mm256_blendv_ps(loaded, filler, (__m256)is_special);
            min = _mm256_min_ps(min, loaded);
            max = _mm256_max_ps(max, loaded);
            __m256d wide[2];
            widen_eight(loaded, wide);
            add_four(&moments, (int)half, wide[0] - (double)first);
            add_four(&moments, (int)half, wide[1] - (double)first);
        }
    }
    *ret = (struct sums){.nan = total_32(nan), .zeros = total_32(zeros), .shift = first};
    ret->inf = total_32(special) - ret->nan;
    FOLD_EXTREMES(ret, min, max, 0);
    fold_moments(&moments, ret);
}

/* It treats values that are not finite as sum_float32 does. */
AVX2 static void sum_float64(const void *numbers, int64_t count, struct sums *ret)
{
    const double *values = numbers;
    __v4di nan = {0}, special = {0}, zeros = {0};
    const __v4di infinity = (__v4di)_mm256_set1_pd(INFINITY);
    double first = 0;
    int64_t i = 0;
    for (; i < count; i += 8) {
        __v4di low = load_vector(values + i) & INT64_MAX,
               high = load_vector(values + i + 4) & INT64_MAX;
        int lanes = _mm256_movemask_pd((__m256d)(low < infinity)) |
                    _mm256_movemask_pd((__m256d)(high < infinity)) << 4;
        if (lanes) {
            first = values[i + __builtin_ctz((unsigned)lanes)];
            break;
        }
        special += 2;
        nan -= (__v4di)((low > infinity) + (high > infinity));
    }
    struct moments moments = {0};
    const __m256d filler = _mm256_set1_pd(first);
    __m256d min = filler, max = filler;
    for (; i < count; i += 8) {
#pragma GCC unroll 2
        for (int64_t half = 0; half < 2; half++) {
            __m256d loaded = _mm256_loadu_pd(values + i + 4 * half);
            __v4di magnitude = (__v4di)loaded & INT64_MAX;
            __m256i is_special = _mm256_cmpgt_epi64(magnitude, infinity - 1);
            special -= is_special;
            nan -= _mm256_cmpgt_epi64(magnitude, infinity);
            zeros -= (__v4di)(magnitude == 0);
            loaded = _mm256_blendv_pd(loaded, filler, (__m256d)is_special);
            min = _mm256_min_pd(min, loaded);
            max = _mm256_max_pd(max, loaded);
            add_four(&moments, (int)half, loaded - filler);
        }
    }
    *ret = (struct sums){.nan = total_64(nan), .zeros = total_64(zeros), .shift = first};
    ret->inf = total_64(special) - ret->nan;
    FOLD_EXTREMES(ret, min, max, 0);
    fold_moments(&moments, ret);
}

struct eight_complex {
    __m256 real, imaginary;
    __v8si larger; /* the bits of the larger part, less its sign; a NaN is larger than all else */
};

/* Complex elements i to i + 7, in some order. */
AVX2 INLINE struct eight_complex load_eight_complex(const unsigned char *bytes, int64_t i,
                                                    enum number_format format)
{
    struct eight_complex z;
    if (format == FORMAT_BFLOAT16) {
        z.real = (__m256)_mm256_slli_epi32(load_vector(bytes + 4 * i), 16);
        z.imaginary = (__m256)(load_vector(bytes + 4 * i) & _mm256_set1_epi32(-0x10000));
    } else {
        bool narrow = format == FORMAT_FLOAT16;
        __m256 low = narrow ? _mm256_cvtph_ps(load_half_vector(bytes + 4 * i))
                            : (__m256)load_vector(bytes + 8 * i),
               high = narrow ? _mm256_cvtph_ps(load_half_vector(bytes + 4 * i + 16))
                             : (__m256)load_vector(bytes + 8 * i + 32);
        z.real = _mm256_shuffle_ps(low, high, 0x88);
        z.imaginary = _mm256_shuffle_ps(low, high, 0xdd);
    }
    z.larger = (__v8si)_mm256_max_epi32((__m256i)((__v8si)z.real & INT32_MAX),
                                        (__m256i)((__v8si)z.imaginary & INT32_MAX));
    return z;
}

/* Sums the magnitudes of complex numbers whose parts fit floats, so that their squares are exact
 * as doubles. Square roots are the limit, and the rest is done while they are under way. It treats
 * values that are not finite as sum_float32 does. */
AVX2 INLINE void sum_magnitudes(const unsigned char *bytes, int64_t count, struct sums *ret,
                                enum number_format format)
{
    __v8si nan = {0}, special = {0}, zeros = {0};
    const __v8si infinity = (__v8si)_mm256_set1_ps(INFINITY);
    float first[2] = {0};
    int64_t i = 0;
    for (; i < count; i += 8) {
        struct eight_complex z = load_eight_complex(bytes, i, format);
        unsigned lanes = (unsigned)_mm256_movemask_ps((__m256)(z.larger < infinity));
        if (lanes) {
            float real[8], imaginary[8];
            _mm256_storeu_ps(real, z.real);
            _mm256_storeu_ps(imaginary, z.imaginary);
            first[0] = real[__builtin_ctz(lanes)];
            first[1] = imaginary[__builtin_ctz(lanes)];
            break;
        }
        special += 1;
        nan -= z.larger > infinity;
    }
    struct moments moments = {0};
    const __m256d shift =
        _mm256_set1_pd(sqrt((double)first[0] * first[0] + (double)first[1] * first[1]));
    __m256d min = shift, max = shift;
    for (; i < count; i += 8) {
        struct eight_complex z = load_eight_complex(bytes, i, format);
        __m256 is_special = (__m256)(z.larger > infinity - 1);
        special -= (__v8si)is_special;
        nan -= z.larger > infinity;
        zeros -= z.larger == 0;
        __m256d real[2], imaginary[2];
        widen_eight(_mm256_blendv_ps(z.real, _mm256_set1_ps(first[0]), is_special), real);
        widen_eight(_mm256_blendv_ps(z.imaginary, _mm256_set1_ps(first[1]), is_special), imaginary);
#pragma GCC unroll 2
        for (int half = 0; half < 2; half++) {
            __m256d magnitude = _mm256_sqrt_pd(
                _mm256_fmadd_pd(real[half], real[half], imaginary[half] * imaginary[half]));
            min = _mm256_min_pd(min, magnitude);
            max = _mm256_max_pd(max, magnitude);
            add_four(&moments, 0, magnitude - shift);
        }
    }
    *ret = (struct sums){.nan = total_32(nan), .zeros = total_32(zeros), .shift = shift[0]};
    ret->inf = total_32(special) - ret->nan;
    FOLD_EXTREMES(ret, min, max, 0);
    fold_moments(&moments, ret);
}

/* Integers i to i + 15 in signed lanes of 16 bits; uint16 is lowered by 2^15 to fit. */
AVX2 INLINE __m256i load_sixteen(const unsigned char *bytes, int64_t i, enum number_format format)
{
    switch (format) {
    case FORMAT_BOOL:
        return _mm256_cvtepu8_epi16(_mm_min_epu8(load_half_vector(bytes + i), _mm_set1_epi8(1)));
    case FORMAT_INT8:
        return _mm256_cvtepi8_epi16(load_half_vector(bytes + i));
    case FORMAT_UINT8:
        return _mm256_cvtepu8_epi16(load_half_vector(bytes + i));
    case FORMAT_INT16:
        return load_vector(bytes + 2 * i);
    default:
        return load_vector(bytes + 2 * i) ^ _mm256_set1_epi16(INT16_MIN);
    }
}

/* The sums are exact integers. */
AVX2 INLINE void sum_short_integers(const void *numbers, int64_t count, struct sums *ret,
                                    enum number_format format)
{
    const short zero = format == FORMAT_UINT16 ? INT16_MIN : 0;
    const bool of_bytes = format != FORMAT_INT16 && format != FORMAT_UINT16;
    __m256i min = load_sixteen(numbers, 0, format), max = min;
    __v16hi zeros = {0};
    __v8si sum = {0}, small_squares = {0};
    __v4di squares = {0};
    for (int64_t i = 0; i < count; i += 16) {
        __m256i values = load_sixteen(numbers, i, format),
                pairs = _mm256_madd_epi16(values, values);
        min = _mm256_min_epi16(min, values);
        max = _mm256_max_epi16(max, values);
        zeros -= (__v16hi)values == zero;
        sum += (__v8si)_mm256_madd_epi16(values, _mm256_set1_epi16(1));
        if (of_bytes)
            small_squares += (__v8si)pairs;
        else
            squares += (pairs & 0xffffffff) + _mm256_srli_epi64(pairs, 32);
    }
    *ret = (struct sums){.zeros = total_16(zeros),
                         .shift = -zero,
                         .sum = (long double)total_32(sum),
                         .squares = (long double)(total_64(squares) + total_32(small_squares))};
    FOLD_EXTREMES(ret, (__v16hi)min, (__v16hi)max, -zero);
    shift_afterwards(ret, count);
}

/* Flipping the top bit of unsigned integers lowers them by 2^31, into the range of signed ones. */
AVX2 INLINE void sum_32_bit_integers(const int32_t *values, int64_t count, struct sums *ret,
                                     enum number_format format)
{
    const int32_t flip = format == FORMAT_UINT32 ? INT32_MIN : 0, first = values[0] ^ flip;
    struct moments moments = {0};
    __m256i min = _mm256_set1_epi32(first), max = min;
    __v8si zeros = {0};
    for (int64_t i = 0; i < count; i += 16) {
#pragma GCC unroll 2
        for (int64_t half = 0; half < 2; half++) {
            __m256i loaded = load_vector(values + i + 8 * half);
            zeros -= (__v8si)loaded == 0;
            loaded ^= _mm256_set1_epi32(flip);
            min = _mm256_min_epi32(min, loaded);
            max = _mm256_max_epi32(max, loaded);
            add_four(&moments, 2 * (int)half,
                     _mm256_cvtepi32_pd(_mm256_castsi256_si128(loaded)) - (double)first);
            add_four(&moments, 2 * (int)half + 1,
                     _mm256_cvtepi32_pd(_mm256_extracti128_si256(loaded, 1)) - (double)first);
        }
    }
    *ret = (struct sums){.zeros = total_32(zeros), .shift = (long double)first - flip};
    FOLD_EXTREMES(ret, (__v8si)min, (__v8si)max, -(long double)flip);
    fold_moments(&moments, ret);
}

/* Replaces the rounded sum with an exact one, of `count` values that add up to `total`. The shift
 * moves to their mean, since a long double could not hold the sum of their distances from another.
 */
static void use_exact_total(struct sums *sums, __int128 total, int64_t count)
{
    long double scatter = sums->squares - sums->sum * sums->sum / (long double)count;
    __int128 whole_mean = total / count;
    sums->shift = (long double)whole_mean;
    sums->sum = (long double)(total % count);
    sums->squares = scatter + sums->sum * sums->sum / (long double)count;
}

/* The extremes and the sum are exact. For the squares, each value's distance from the first is
 * rounded once. */
AVX2 INLINE void sum_64_bit_integers(const int64_t *values, int64_t count, struct sums *ret,
                                     enum number_format format)
{
    const int64_t flip = format == FORMAT_UINT64 ? INT64_MIN : 0, first = values[0] ^ flip;
    struct moments moments = {0};
    __m256i min[2] = {_mm256_set1_epi64x(first), _mm256_set1_epi64x(first)},
            max[2] = {min[0], min[0]};
    __v4di zeros = {0}, low_halves = {0}, high_halves = {0};
    for (int64_t i = 0; i < count; i += 8) {
#pragma GCC unroll 2
        for (int64_t half = 0; half < 2; half++) {
            __m256i loaded = load_vector(values + i + 4 * half);
            zeros -= (__v4di)(loaded == 0);
            loaded ^= flip;
            low_halves += loaded & 0xffffffff;
            high_halves += _mm256_srli_epi64(loaded ^ INT64_MIN, 32);
            min[half] =
                _mm256_blendv_epi8(min[half], loaded, _mm256_cmpgt_epi64(min[half], loaded));
            max[half] =
                _mm256_blendv_epi8(max[half], loaded, _mm256_cmpgt_epi64(loaded, max[half]));
            add_four(&moments, (int)half,
                     words_less(loaded ^ INT64_MIN, (uint64_t)(first ^ INT64_MIN)));
        }
    }
    min[0] = _mm256_blendv_epi8(min[0], min[1], _mm256_cmpgt_epi64(min[0], min[1]));
    max[0] = _mm256_blendv_epi8(max[0], max[1], _mm256_cmpgt_epi64(max[1], max[0]));
    *ret = (struct sums){.zeros = total_64(zeros), .shift = (long double)first - (long double)flip};
    FOLD_EXTREMES(ret, min[0], max[0], -(long double)flip);
    fold_moments(&moments, ret);
    /* The halves are of unsigned numbers, so each signed one was raised by 2^63. */
    __int128 total = ((__int128)total_64(high_halves) << 32) + total_64(low_halves);
    use_exact_total(ret, format == FORMAT_UINT64 ? total : total + (__int128)INT64_MIN * count,
                    count);
}

#define KERNEL(name, loop, format)                                              \
    AVX2 static void name(const void *numbers, int64_t count, struct sums *ret) \
    {                                                                           \
        loop(numbers, count, ret, format);                                      \
    }

KERNEL(sum_bool, sum_short_integers, FORMAT_BOOL)
KERNEL(sum_int8, sum_short_integers, FORMAT_INT8)
KERNEL(sum_uint8, sum_short_integers, FORMAT_UINT8)
KERNEL(sum_int16, sum_short_integers, FORMAT_INT16)
KERNEL(sum_uint16, sum_short_integers, FORMAT_UINT16)
KERNEL(sum_int32, sum_32_bit_integers, FORMAT_INT32)
KERNEL(sum_uint32, sum_32_bit_integers, FORMAT_UINT32)
KERNEL(sum_int64, sum_64_bit_integers, FORMAT_INT64)
KERNEL(sum_uint64, sum_64_bit_integers, FORMAT_UINT64)
KERNEL(sum_float16, sum_halves, FORMAT_FLOAT16)
KERNEL(sum_bfloat16, sum_halves, FORMAT_BFLOAT16)
KERNEL(sum_complex32, sum_magnitudes, FORMAT_FLOAT16)
KERNEL(sum_bcomplex32, sum_magnitudes, FORMAT_BFLOAT16)
KERNEL(sum_complex64, sum_magnitudes, FORMAT_FLOAT32)

sum_kernel *avx2_sum_kernel(enum number_format format, bool complex)
{
    if (complex)
        return format == FORMAT_FLOAT16    ? sum_complex32
               : format == FORMAT_BFLOAT16 ? sum_bcomplex32
               : format == FORMAT_FLOAT32  ? sum_complex64
                                           : NULL;
    static sum_kernel *const kernels[] = {
        [FORMAT_BOOL] = sum_bool,         [FORMAT_INT8] = sum_int8,
        [FORMAT_UINT8] = sum_uint8,       [FORMAT_INT16] = sum_int16,
        [FORMAT_UINT16] = sum_uint16,     [FORMAT_INT32] = sum_int32,
        [FORMAT_UINT32] = sum_uint32,     [FORMAT_INT64] = sum_int64,
        [FORMAT_UINT64] = sum_uint64,     [FORMAT_FLOAT16] = sum_float16,
        [FORMAT_BFLOAT16] = sum_bfloat16, [FORMAT_FLOAT32] = sum_float32,
        [FORMAT_FLOAT64] = sum_float64,   [FORMAT_BY_TABLE] = NULL,
    };
    return kernels[format];
}
#else
sum_kernel *avx2_sum_kernel(enum number_format format, bool complex)
{
    (void)format, (void)complex;
    return NULL;
}
#endif
