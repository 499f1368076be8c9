/* Decoding the common float8 dtypes with AVX2, by way of float16. */
#pragma once

#include "scan/simd.h"
#include "tensor/dtype.h"

#ifdef __x86_64__
/* Whether a float8 becomes a float16 of the same value, but for a power of two, when its fields are
 * shifted into place: either it has float16's exponent, or a shorter one and one pattern of NaN. */
static inline bool fits_float16(const struct dtype *dtype)
{
    return dtype->kind == DTYPE_FLOAT && dtype->exponent_bits + dtype->mantissa_bits == 7 &&
           (dtype->specials == SPECIALS_IEEE ? dtype->exponent_bits == 5
                                             : dtype->exponent_bits < 5);
}

struct float8_recipe {
    __v16hu multiplier, fields; /* they shift the fields into place, and keep only those */
    /* A byte that is `nan` under `mask` is a NaN, though float16 might not take it for one. */
    __v16hu mask, nan;
    __m256 scale;
};

/* For a dtype that fits_float16. */
AVX2 INLINE struct float8_recipe float8_recipe_for(const struct dtype *dtype)
{
    int shift = 10 - (int)dtype->mantissa_bits;
    bool at_negative_zero = dtype->specials == SPECIALS_NEGATIVE_ZERO;
    return (struct float8_recipe){(__v16hu)_mm256_set1_epi16((short)(1 << shift)),
                                  (__v16hu)_mm256_set1_epi16((short)(0x8000 | 0x7f << shift)),
                                  (__v16hu)_mm256_set1_epi16(at_negative_zero ? 0xff : 0x7f),
                                  (__v16hu)_mm256_set1_epi16(at_negative_zero ? 0x80 : 0x7f),
                                  _mm256_set1_ps((float)(1 << (15 - dtype->bias)))};
}

AVX2 INLINE void decode_sixteen_float8(const struct float8_recipe *recipe,
                                       const unsigned char *bytes, __m256 ret[2])
{
    /* Extending the sign puts a copy of it in the top bit, whatever the shift. */
    __v16hu extended = (__v16hu)_mm256_cvtepi8_epi16(load_half_vector(bytes));
    __m256i halves = (__m256i)(extended * recipe->multiplier & recipe->fields) |
                     _mm256_cmpeq_epi16((__m256i)(extended & recipe->mask), (__m256i)recipe->nan);
    ret[0] = _mm256_cvtph_ps(_mm256_castsi256_si128(halves)) * recipe->scale;
    ret[1] = _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1)) * recipe->scale;
}
#endif
