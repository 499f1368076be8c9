#include "scan/kernels.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

INLINE void add_one(struct sums *sums, double value)
{
    double offset = value - sums->shift;
    sums->min = value < sums->min ? value : sums->min;
    sums->max = value > sums->max ? value : sums->max;
    sums->sum += offset;
    sums->squares += offset * offset;
    sums->zeros += value == 0;
}

INLINE struct sums sums_from(double first)
{
    return (struct sums){.min = first, .max = first, .shift = first};
}

#define PORTABLE_KERNEL(name, type)                                       \
    static void name(const void *values, int64_t count, struct sums *ret) \
    {                                                                     \
        struct sums sums = sums_from(*(const type *)values);              \
        for (int64_t i = 0; i < count; i++)                               \
            add_one(&sums, ((const type *)values)[i]);                    \
        *ret = sums;                                                      \
    }

PORTABLE_KERNEL(portable_float32, float)
PORTABLE_KERNEL(portable_float64, double)

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,fma,f16c")))

enum narrow {
    FLOAT32,
    FLOAT16,
    BFLOAT16,
};

AVX2 INLINE __m256 load_eight(const void *values, int64_t at, enum narrow type)
{
    if (type == FLOAT32)
        return _mm256_loadu_ps((const float *)values + at);
    __m128i halves = _mm_loadu_si128((const __m128i *)((const uint16_t *)values + at));
    if (type == FLOAT16)
        return _mm256_cvtph_ps(halves);
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
}

AVX2 INLINE float load_one(const void *values, int64_t at, enum narrow type)
{
    if (type == FLOAT32)
        return ((const float *)values)[at];
    return load_eight((const uint16_t[8]){((const uint16_t *)values)[at]}, 0, type)[0];
}

/* From memory the conversion needs no shuffle. */
AVX2 INLINE __m256d widen(const void *values, int64_t at, __m128 loaded, enum narrow type)
{
    return _mm256_cvtps_pd(type == FLOAT32 ? _mm_loadu_ps((const float *)values + at) : loaded);
}

/* Four sets of sums hide the latency of adding. */
struct lanes {
    __m256d shift, sum[4], squares[4];
};

AVX2 INLINE void add_four(struct lanes *lanes, int set, __m256d values)
{
    __m256d offsets = values - lanes->shift;
    /* As a multiplication by one, to leave the adders to the conversions. */
    lanes->sum[set] = _mm256_fmadd_pd(offsets, _mm256_set1_pd(1), lanes->sum[set]);
    lanes->squares[set] = _mm256_fmadd_pd(offsets, offsets, lanes->squares[set]);
}

AVX2 INLINE void fold(const struct lanes *lanes, struct sums *sums)
{
    __m256d sum = lanes->sum[0] + lanes->sum[1] + lanes->sum[2] + lanes->sum[3];
    __m256d squares = lanes->squares[0] + lanes->squares[1] + lanes->squares[2] + lanes->squares[3];
    sums->sum = sum[0] + sum[1] + sum[2] + sum[3];
    sums->squares = squares[0] + squares[1] + squares[2] + squares[3];
}

AVX2 INLINE void avx2_narrow(const void *values, int64_t count, struct sums *ret, enum narrow type)
{
    float first = load_one(values, 0, type);
    struct sums sums = sums_from(first);
    struct lanes lanes = {.shift = _mm256_set1_pd(first)};
    __m256 min = _mm256_set1_ps(first), max = min;
    __v8si zeros = {0};
    int64_t i = 0;
    for (; i + 16 <= count; i += 16) {
        __m256 a = load_eight(values, i, type), b = load_eight(values, i + 8, type);
        min = _mm256_min_ps(min, _mm256_min_ps(a, b));
        max = _mm256_max_ps(max, _mm256_max_ps(a, b));
        zeros -= (a == 0) + (b == 0);
        add_four(&lanes, 0, widen(values, i, _mm256_castps256_ps128(a), type));
        add_four(&lanes, 1, widen(values, i + 4, _mm256_extractf128_ps(a, 1), type));
        add_four(&lanes, 2, widen(values, i + 8, _mm256_castps256_ps128(b), type));
        add_four(&lanes, 3, widen(values, i + 12, _mm256_extractf128_ps(b, 1), type));
    }
    fold(&lanes, &sums);
    for (int lane = 0; lane < 8; lane++) {
        sums.min = min[lane] < sums.min ? min[lane] : sums.min;
        sums.max = max[lane] > sums.max ? max[lane] : sums.max;
        sums.zeros += zeros[lane];
    }
    for (; i < count; i++)
        add_one(&sums, load_one(values, i, type));
    *ret = sums;
}

AVX2 static void avx2_float32(const void *values, int64_t count, struct sums *ret)
{
    avx2_narrow(values, count, ret, FLOAT32);
}

AVX2 static void avx2_float16(const void *values, int64_t count, struct sums *ret)
{
    avx2_narrow(values, count, ret, FLOAT16);
}

AVX2 static void avx2_bfloat16(const void *values, int64_t count, struct sums *ret)
{
    avx2_narrow(values, count, ret, BFLOAT16);
}

/* AVX2 cannot convert int64, but adding one of under 51 bits to this double's bits does that. */
#define MAGIC 0x1.8p52

AVX2 INLINE __m256d load_four(const void *values, int64_t at, bool integers, __v4du *excess)
{
    __m256d loaded = _mm256_loadu_pd((const double *)values + at), magic = _mm256_set1_pd(MAGIC);
    if (!integers)
        return loaded;
    __v4du sum = (__v4du)loaded + (__v4du)magic;
    *excess |= sum ^ (__v4du)magic;
    return (__m256d)sum - magic;
}

AVX2 INLINE double load_wide(const void *values, int64_t at, bool integers, __v4du *excess)
{
    __v4du words = {0};
    memcpy(&words, (const uint64_t *)values + at, sizeof(uint64_t));
    return load_four(&words, 0, integers, excess)[0];
}

AVX2 INLINE void avx2_wide(const void *values, int64_t count, struct sums *ret, bool integers)
{
    __v4du excess = {0}; /* an integer too large for MAGIC changes its exponent */
    struct sums sums = sums_from(load_wide(values, 0, integers, &excess));
    struct lanes lanes = {.shift = _mm256_set1_pd(sums.shift)};
    __m256d min = lanes.shift, max = min;
    __v4di zeros = {0};
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m256d a = load_four(values, i, integers, &excess),
                b = load_four(values, i + 4, integers, &excess);
        min = _mm256_min_pd(min, _mm256_min_pd(a, b));
        max = _mm256_max_pd(max, _mm256_max_pd(a, b));
        zeros -= (__v4di)((a == 0) + (b == 0));
        add_four(&lanes, 0, a);
        add_four(&lanes, 1, b);
    }
    fold(&lanes, &sums);
    for (int lane = 0; lane < 4; lane++) {
        sums.min = min[lane] < sums.min ? min[lane] : sums.min;
        sums.max = max[lane] > sums.max ? max[lane] : sums.max;
        sums.zeros += zeros[lane];
    }
    for (; i < count; i++)
        add_one(&sums, load_wide(values, i, integers, &excess));
    if ((excess[0] | excess[1] | excess[2] | excess[3]) >> 52)
        sums.squares = __builtin_inf();
    *ret = sums;
}

AVX2 static void avx2_float64(const void *values, int64_t count, struct sums *ret)
{
    avx2_wide(values, count, ret, false);
}

AVX2 static void avx2_int64(const void *values, int64_t count, struct sums *ret)
{
    avx2_wide(values, count, ret, true);
}

/* Every processor with AVX2 and FMA has F16C. */
static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#define OR_AVX2(kernel, otherwise) (!portable && has_avx2() ? (kernel) : (otherwise))
#else
#define OR_AVX2(kernel, otherwise) ((void)portable, (sum_kernel *)(otherwise))
#endif

sum_kernel *kernel_for(const struct dtype *dtype, bool portable)
{
    if (strcmp(dtype->name, "float32") == 0)
        return OR_AVX2(avx2_float32, portable_float32);
    if (strcmp(dtype->name, "float64") == 0)
        return OR_AVX2(avx2_float64, portable_float64);
    if (strcmp(dtype->name, "int64") == 0)
        return OR_AVX2(avx2_int64, NULL);
    if (strcmp(dtype->name, "float16") == 0)
        return OR_AVX2(avx2_float16, NULL);
    return strcmp(dtype->name, "bfloat16") == 0 ? OR_AVX2(avx2_bfloat16, NULL) : NULL;
}
