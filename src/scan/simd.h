/* What the inner loops share. Each has a portable form, and on x86-64 most have one for AVX2. */
#pragma once

#include <stdbool.h>

/* For a loop that is written once and specialised by constant arguments. */
#define INLINE static inline __attribute__((always_inline))

#ifdef __x86_64__
#include <immintrin.h>

/* Marks a function that may be called only if has_avx2(). */
#define AVX2 __attribute__((target("avx2,fma,f16c,popcnt")))

/* Every processor with AVX2 and FMA also has F16C and POPCNT. */
static inline bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

AVX2 INLINE __m256i load_vector(const void *bytes)
{
    return _mm256_loadu_si256(bytes);
}

AVX2 INLINE __m128i load_half_vector(const void *bytes)
{
    return _mm_loadu_si128(bytes);
}

AVX2 INLINE __m256d absolute(__m256d values)
{
    return _mm256_andnot_pd(_mm256_set1_pd(-0.0), values);
}

/* A conversion that widens its lanes needs no shuffle if it takes them from memory. This makes the
 * compiler store a variable and load it again. */
#define THROUGH_MEMORY(variable) __asm__("" : "+m"(variable))

AVX2 INLINE void widen_eight(__m256 values, __m256d ret[2])
{
    THROUGH_MEMORY(values);
    ret[0] = _mm256_cvtps_pd(_mm_load_ps((const float *)&values));
    ret[1] = _mm256_cvtps_pd(_mm_load_ps((const float *)&values + 4));
}

/* AVX2 cannot convert 64-bit integers, but 32 bits that are written into the mantissa of a power
 * of two add to its value. This gives each unsigned word less `base`, rounded once. */
AVX2 INLINE __m256d words_less(__m256i words, unsigned long long base)
{
    __m256d high = (__m256d)(_mm256_srli_epi64(words, 32) | (__m256i)_mm256_set1_pd(0x1p84));
    __m256d low = (__m256d)_mm256_blend_epi32(words, (__m256i)_mm256_set1_pd(0x1p52), 0xaa);
    return (high - (0x1p84 + (double)(base >> 32) * 0x1p32)) -
           ((0x1p52 + (double)(base & 0xffffffff)) - low);
}

struct four_complex {
    __m256d real, imaginary;
};

AVX2 INLINE struct four_complex load_pairs(const double *pairs)
{
    __m256d even = _mm256_loadu2_m128d(pairs + 4, pairs),
            odd = _mm256_loadu2_m128d(pairs + 6, pairs + 2);
    return (struct four_complex){_mm256_unpacklo_pd(even, odd), _mm256_unpackhi_pd(even, odd)};
}

/* NaN where either part is. Parts whose squares would overflow or vanish are first scaled by a
 * power of two, which loses nothing. */
AVX2 INLINE __m256d magnitudes(struct four_complex z)
{
    __m256d larger = _mm256_max_pd(absolute(z.real), absolute(z.imaginary));
    __m256i one = (__m256i)_mm256_set1_pd(1),
            exponent = ((__m256i)(larger < 0x1p-500) & (600LL << 52)) -
                       ((__m256i)(larger > 0x1p500) & (600LL << 52));
    __m256d real = z.real * (__m256d)(one + exponent),
            imaginary = z.imaginary * (__m256d)(one + exponent);
    return _mm256_sqrt_pd(_mm256_fmadd_pd(real, real, imaginary * imaginary)) *
           (__m256d)(one - exponent);
}
#else
static inline bool has_avx2(void)
{
    return false;
}
#endif
