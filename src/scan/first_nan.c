#include "scan/first_nan.h"

#include <math.h>

#include "scan/earliest.h"
#include "scan/simd.h"

enum {
    BITS_AT_ONCE = 1 << 13, /* elements; a test of their bits is so quick that the call counts */
};

struct subject {
    const struct block *block;
    const struct walk *walk;
    const struct value_decoder *decoder;
    bool by_bits; /* the numbers need not be decoded */
};

#ifdef __x86_64__
/* A number is a NaN if its bits, after `flip` and `mask`, exceed `limit` as a signed integer. */
struct nan_pattern {
    int64_t flip, mask, limit;
};

static struct nan_pattern nan_pattern_of(const struct dtype *dtype)
{
    unsigned bits = dtype->exponent_bits + dtype->mantissa_bits;
    int64_t magnitude = (int64_t)((UINT64_C(1) << bits) - 1);
    if (dtype->specials == SPECIALS_IEEE)
        return (struct nan_pattern){0, magnitude,
                                    magnitude >> dtype->mantissa_bits << dtype->mantissa_bits};
    /* The other kinds are bytes. Their NaN is turned into the largest signed byte. */
    if (dtype->specials == SPECIALS_NEGATIVE_ZERO)
        return (struct nan_pattern){0xff, 0xff, INT8_MAX - 1};
    return (struct nan_pattern){magnitude & 0x80, magnitude, INT8_MAX - 1};
}

AVX2 INLINE __m256i in_every_lane(int64_t value, unsigned size)
{
    return size == 1   ? _mm256_set1_epi8((char)value)
           : size == 2 ? _mm256_set1_epi16((short)value)
           : size == 4 ? _mm256_set1_epi32((int)value)
                       : _mm256_set1_epi64x(value);
}

AVX2 INLINE __m256i nan_lanes(const unsigned char *bytes, struct nan_pattern pattern, unsigned size)
{
    __m256i bits = load_vector(bytes), limit = in_every_lane(pattern.limit, size);
    if (size == 1)
        bits ^= in_every_lane(pattern.flip, size);
    bits &= in_every_lane(pattern.mask, size);
    return size == 1   ? _mm256_cmpgt_epi8(bits, limit)
           : size == 2 ? _mm256_cmpgt_epi16(bits, limit)
           : size == 4 ? _mm256_cmpgt_epi32(bits, limit)
                       : _mm256_cmpgt_epi64(bits, limit);
}

AVX2 INLINE bool bits_hold_nan_of(const unsigned char *bytes, int64_t length,
                                  struct nan_pattern pattern, unsigned size)
{
    /* The last vector may overlap the one before it. */
    __m256i found = nan_lanes(bytes + length - sizeof(found), pattern, size);
#pragma GCC unroll 4
    for (int64_t at = 0; at < length - (int64_t)sizeof(found); at += (int64_t)sizeof(found))
        found |= nan_lanes(bytes + at, pattern, size);
    return !_mm256_testz_si256(found, found);
}

/* There is at least one vector of bytes. */
AVX2 static bool bits_hold_nan(const unsigned char *bytes, int64_t length,
                               const struct dtype *dtype)
{
    struct nan_pattern pattern = nan_pattern_of(dtype);
    unsigned size = dtype->complex ? dtype->size / 2 : dtype->size;
    return size == 1   ? bits_hold_nan_of(bytes, length, pattern, 1)
           : size == 2 ? bits_hold_nan_of(bytes, length, pattern, 2)
           : size == 4 ? bits_hold_nan_of(bytes, length, pattern, 4)
                       : bits_hold_nan_of(bytes, length, pattern, 8);
}
#endif

static bool holds_nan(void *context, struct stretch stretch)
{
    const struct subject *subject = context;
    const tpk_tensor *tensor = subject->walk->tensor;
    struct decoded gathered, room;
    struct elements elements = block_elements(subject->block, subject->walk, stretch, &gathered);
#ifdef __x86_64__
    int64_t length = elements.count * tensor->dtype->size;
    if (subject->by_bits && length >= (int64_t)sizeof(__m256i))
        return bits_hold_nan(elements.bytes, length, tensor->dtype);
#endif
    const double *numbers = decode_numbers(subject->decoder, elements, &room);
    for (int64_t i = 0; i < elements.count * dtype_components(tensor->dtype); i++)
        if (isnan(numbers[i]))
            return true;
    return false;
}

void find_first_nan(const struct block *block, const struct walk *walk,
                    const struct value_decoder *decoder, int64_t *position)
{
    struct subject subject = {block, walk, decoder,
                              decoder->use_avx2 && !walk->tensor->quantization};
    block_find_earliest(block, walk, holds_nan, &subject,
                        subject.by_bits ? BITS_AT_ONCE : DECODED_AT_ONCE, position);
}
