#include "scan/decode.h"

#include <math.h>
#include <string.h>

#include "scan/float8.h"
#include "scan/simd.h"

static enum number_format format_of(const struct dtype *dtype)
{
    bool is_signed = dtype->kind == DTYPE_SIGNED, is_float = dtype->kind == DTYPE_FLOAT;
    switch (dtype_component_size(dtype)) {
    case 1:
        if (dtype->kind == DTYPE_BOOL)
            return FORMAT_BOOL;
        return is_float ? FORMAT_BY_TABLE : is_signed ? FORMAT_INT8 : FORMAT_UINT8;
    case 2:
        if (is_float)
            return dtype->exponent_bits == 8 ? FORMAT_BFLOAT16 : FORMAT_FLOAT16;
        return is_signed ? FORMAT_INT16 : FORMAT_UINT16;
    case 4:
        return is_float ? FORMAT_FLOAT32 : is_signed ? FORMAT_INT32 : FORMAT_UINT32;
    default:
        return is_float ? FORMAT_FLOAT64 : is_signed ? FORMAT_INT64 : FORMAT_UINT64;
    }
}

tpk_error *value_decoder_init(struct value_decoder *decoder, const tpk_tensor *tensor,
                              bool portable)
{
    const struct dtype *dtype = tensor->dtype;
    const struct quantization *map = tensor->quantization;
    if (dtype->kind == DTYPE_OPAQUE)
        return error_new(TPK_INVALID, "%s values are not decoded", dtype->name);
    bool one_scale = map && map->axis == NO_AXIS && dtype->size == 1;
    decoder->tensor = tensor;
    decoder->format = one_scale ? FORMAT_BY_TABLE : format_of(dtype);
    decoder->use_avx2 = !portable && has_avx2();
    decoder->dequantizes = map && !one_scale;
    for (unsigned byte = 0; byte < BYTE_VALUES && decoder->format == FORMAT_BY_TABLE; byte++) {
        double stored = dtype_to_double(dtype, byte);
        decoder->table[byte] = one_scale ? dequantized(map, 0, stored) : stored;
    }
    return NULL;
}

static double from_bfloat16(uint16_t bits)
{
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits << 16}, sizeof(value));
    return value;
}

#define WIDEN(type, expression)                    \
    _Pragma("GCC unroll 8") for (; i < count; i++) \
    {                                              \
        type number = ((const type *)bytes)[i];    \
        ret[i] = (double)(expression);             \
    }                                              \
    break

/* Widens the numbers from the ith on. */
static void widen_portably(const struct value_decoder *decoder, const void *bytes, int64_t i,
                           int64_t count, double *restrict ret)
{
    switch (decoder->format) {
    case FORMAT_BOOL:
        WIDEN(uint8_t, number != 0);
    case FORMAT_INT8:
        WIDEN(int8_t, number);
    case FORMAT_UINT8:
        WIDEN(uint8_t, number);
    case FORMAT_INT16:
        WIDEN(int16_t, number);
    case FORMAT_UINT16:
        WIDEN(uint16_t, number);
    case FORMAT_INT32:
        WIDEN(int32_t, number);
    case FORMAT_UINT32:
        WIDEN(uint32_t, number);
    case FORMAT_INT64:
        WIDEN(int64_t, number);
    case FORMAT_UINT64:
        WIDEN(uint64_t, number);
    case FORMAT_FLOAT16:
        WIDEN(uint16_t, dtype_to_double(decoder->tensor->dtype, number));
    case FORMAT_BFLOAT16:
        WIDEN(uint16_t, from_bfloat16(number));
    case FORMAT_FLOAT32:
        WIDEN(float, number);
    case FORMAT_FLOAT64:
        WIDEN(double, number);
    case FORMAT_BY_TABLE:
        WIDEN(uint8_t, decoder->table[number]);
    }
}

#ifdef __x86_64__
AVX2 INLINE __m128i load_bytes(const void *bytes, size_t length)
{
    __m128i loaded = _mm_setzero_si128();
    memcpy(&loaded, bytes, length);
    return loaded;
}

/* Numbers i to i + 3. */
AVX2 INLINE __m256d widen_four(const unsigned char *bytes, int64_t i, enum number_format format)
{
    switch (format) {
    case FORMAT_BOOL:
        return _mm256_cvtepi32_pd(
            _mm_min_epu32(_mm_cvtepu8_epi32(load_bytes(bytes + i, 4)), _mm_set1_epi32(1)));
    case FORMAT_INT8:
        return _mm256_cvtepi32_pd(_mm_cvtepi8_epi32(load_bytes(bytes + i, 4)));
    case FORMAT_UINT8:
        return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(load_bytes(bytes + i, 4)));
    case FORMAT_INT16:
        return _mm256_cvtepi32_pd(_mm_cvtepi16_epi32(_mm_loadu_si64(bytes + 2 * i)));
    case FORMAT_UINT16:
        return _mm256_cvtepi32_pd(_mm_cvtepu16_epi32(_mm_loadu_si64(bytes + 2 * i)));
    case FORMAT_INT32:
        return _mm256_cvtepi32_pd(load_half_vector(bytes + 4 * i));
    case FORMAT_UINT32:
        return _mm256_cvtepi32_pd(load_half_vector(bytes + 4 * i) ^ _mm_set1_epi32(INT32_MIN)) +
               0x1p31;
    case FORMAT_INT64:
        return words_less(load_vector(bytes + 8 * i) ^ INT64_MIN, 1ULL << 63);
    case FORMAT_UINT64:
        return words_less(load_vector(bytes + 8 * i), 0);
    case FORMAT_FLOAT16:
        return _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadu_si64(bytes + 2 * i)));
    case FORMAT_BFLOAT16:
        return _mm256_cvtps_pd(
            (__m128)_mm_unpacklo_epi16(_mm_setzero_si128(), _mm_loadu_si64(bytes + 2 * i)));
    default:
        return _mm256_cvtps_pd((__m128)load_half_vector(bytes + 4 * i));
    }
}

#define WIDEN_BY_FOURS(format)                                       \
    case format:                                                     \
        _Pragma("GCC unroll 4") for (; i + 4 <= count; i += 4)       \
            _mm256_storeu_pd(ret + i, widen_four(bytes, i, format)); \
        return i

/* Returns how many numbers it has widened. */
AVX2 static int64_t widen_avx2(enum number_format format, const unsigned char *bytes, int64_t count,
                               double *ret)
{
    int64_t i = 0;
    switch (format) {
        WIDEN_BY_FOURS(FORMAT_BOOL);
        WIDEN_BY_FOURS(FORMAT_INT8);
        WIDEN_BY_FOURS(FORMAT_UINT8);
        WIDEN_BY_FOURS(FORMAT_INT16);
        WIDEN_BY_FOURS(FORMAT_UINT16);
        WIDEN_BY_FOURS(FORMAT_INT32);
        WIDEN_BY_FOURS(FORMAT_UINT32);
        WIDEN_BY_FOURS(FORMAT_INT64);
        WIDEN_BY_FOURS(FORMAT_UINT64);
        WIDEN_BY_FOURS(FORMAT_FLOAT16);
        WIDEN_BY_FOURS(FORMAT_BFLOAT16);
        WIDEN_BY_FOURS(FORMAT_FLOAT32);
    default:
        return 0;
    }
}

/* For a dtype that fits_float16. Returns how many numbers it has widened. */
AVX2 static int64_t widen_float8_avx2(const struct dtype *dtype, const unsigned char *bytes,
                                      int64_t count, struct decoded *ret)
{
    struct float8_recipe recipe = float8_recipe_for(dtype);
    int64_t i = 0;
    for (; i + 16 <= count; i += 16) {
        __m256 floats[2];
        decode_sixteen_float8(&recipe, bytes + i, floats);
        widen_eight(floats[0], (__m256d *)(ret->values + i));
        widen_eight(floats[1], (__m256d *)(ret->values + i + 8));
    }
    return i;
}

/* `ret` may be `pairs`. */
AVX2 static void magnitudes_avx2(const double *pairs, int64_t count, double *ret)
{
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
        _mm256_storeu_pd(ret + i, magnitudes(load_pairs(pairs + 2 * i)));
    /* The rest take the same path, so that a magnitude does not depend on its place. */
    if (i < count) {
        double rest[8] = {0};
        memcpy(rest, pairs + 2 * i, (size_t)(count - i) * 2 * sizeof(*rest));
        _mm256_storeu_pd(rest, magnitudes(load_pairs(rest)));
        memcpy(ret + i, rest, (size_t)(count - i) * sizeof(*rest));
    }
}
#endif

static void dequantize(const tpk_tensor *tensor, struct elements elements, double *values)
{
    const struct quantization *map = tensor->quantization;
    int64_t run = 1, channels = map->axis == NO_AXIS ? 1 : tensor->shape[map->axis];
    for (int dim = map->axis + 1; dim < tensor->rank; dim++)
        run *= tensor->shape[dim];
    int64_t channel = elements.position / run % channels, left = run - elements.position % run;
    for (int64_t i = 0; i < elements.count; i++) {
        values[i] = dequantized(map, channel, values[i]);
        if (--left == 0) {
            left = run;
            channel = channel + 1 < channels ? channel + 1 : 0;
        }
    }
}

const double *decode_numbers(const struct value_decoder *decoder, struct elements elements,
                             struct decoded *room)
{
    if (decoder->format == FORMAT_FLOAT64 && !decoder->dequantizes)
        return (const double *)elements.bytes;
    int64_t count = elements.count * dtype_components(decoder->tensor->dtype), done = 0;
#ifdef __x86_64__
    if (decoder->use_avx2 && fits_float16(decoder->tensor->dtype))
        done = widen_float8_avx2(decoder->tensor->dtype, elements.bytes, count, room);
    else if (decoder->use_avx2)
        done = widen_avx2(decoder->format, elements.bytes, count, room->values);
#endif
    if (done < count)
        widen_portably(decoder, elements.bytes, done, count, room->values);
    if (decoder->dequantizes)
        dequantize(decoder->tensor, elements, room->values);
    return room->values;
}

const double *decode_reals(const struct value_decoder *decoder, struct elements elements,
                           struct decoded *room)
{
    if (!decoder->tensor->dtype->complex)
        return decode_numbers(decoder, elements, room);
#ifdef __x86_64__
    if (decoder->use_avx2) {
        magnitudes_avx2(decode_numbers(decoder, elements, room), elements.count, room->values);
        return room->values;
    }
#endif
    const double *pairs = decode_numbers(decoder, elements, room);
    for (int64_t i = 0; i < elements.count; i++)
        room->values[i] = dtype_magnitude(pairs + 2 * i);
    return room->values;
}

void count_bytes(const unsigned char *bytes, int64_t count, int64_t counts[BYTE_VALUES])
{
    enum {
        TABLES = 8,  /* so that equal bytes in a row do not wait for one counter */
        PADDING = 8, /* counters exactly 4 KiB apart would look alike to the processor */
        FEW = 2048,  /* bytes, which are not worth clearing the tables for */
    };
    int64_t i = 0;
    if (count >= FEW) {
        uint32_t tables[TABLES][BYTE_VALUES + PADDING] = {{0}};
        for (; i + TABLES <= count; i += TABLES)
#pragma GCC unroll 8
            for (int table = 0; table < TABLES; table++)
                tables[table][bytes[i + table]]++;
        for (int byte = 0; byte < BYTE_VALUES; byte++)
            for (int table = 0; table < TABLES; table++)
                counts[byte] += tables[table][byte];
    }
    for (; i < count; i++)
        counts[bytes[i]]++;
}
