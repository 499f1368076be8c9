#include "scan/levels.h"

#include <math.h>

#include "scan/simd.h"
#include "scan/walk.h"

/* Adding this to a small double rounds it to an integer, which is then the sum's low bits. */
#define ROUNDER 0x1p52

#ifdef __x86_64__
/* Returns how many values it has marked. */
AVX2 static int64_t mark_avx2(const struct ruler *ruler, const double *values, int64_t count,
                              uint64_t *marks, int32_t *bins)
{
    const __m256d scale = _mm256_set1_pd(ruler->scale), low = _mm256_set1_pd(ruler->low),
                  bin_width = _mm256_set1_pd(ruler->bin_width), top = _mm256_set1_pd(ruler->top),
                  levels_per_bin = _mm256_set1_pd(ruler->levels_per_bin),
                  rounder = _mm256_set1_pd(ROUNDER);
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        __m256d offset = absolute(_mm256_fmsub_pd(_mm256_loadu_pd(values + i), scale, low));
        /* The minimum turns a NaN into its second operand. */
        __m256d place = _mm256_min_pd(offset / bin_width, top);
        _mm_storeu_si128((__m128i *)(bins + i), _mm256_cvttpd_epi32(place));
        __m256i mark = (__m256i)_mm256_fmadd_pd(place, levels_per_bin, rounder) ^ (__m256i)rounder;
        mark |= (__m256i)_mm256_cmp_pd(offset, offset, _CMP_UNORD_Q) & (1LL << NAN_MARK_SHIFT);
        mark |= (__m256i)(offset == INFINITY) & (1LL << INF_MARK_SHIFT);
        _mm256_storeu_si256((__m256i *)(marks + i), _mm256_add_epi64(load_vector(marks + i), mark));
    }
    return i;
}

/* The level of an integer of one byte is its distance from the minimum, so it needs no table.
 * Returns how many bytes it has marked. */
AVX2 static int64_t mark_integer_bytes_avx2(const struct ruler *ruler, const unsigned char *bytes,
                                            int64_t count, uint64_t *marks)
{
    const __m128i lowest = _mm_set1_epi8((char)ruler->lowest_word),
                  range = _mm_set1_epi8((char)ruler->top_level);
    int64_t i = 0;
    for (; i + 16 <= count; i += 16) {
        __m128i levels = _mm_min_epu8(_mm_sub_epi8(load_half_vector(bytes + i), lowest), range);
#pragma GCC unroll 4
        for (int64_t quarter = 0; quarter < 4; quarter++, levels = _mm_srli_si128(levels, 4)) {
            __m256i *sums = (__m256i *)(marks + i + 4 * quarter);
            _mm256_storeu_si256(sums,
                                _mm256_add_epi64(load_vector(sums), _mm256_cvtepu8_epi64(levels)));
        }
    }
    return i;
}
#endif

/* A bin may be one too high for the maximum, which add_to_bins corrects. */
static void mark_doubles(const struct ruler *ruler, const double *values, int64_t count,
                         uint64_t *marks, int32_t *bins)
{
    int64_t i = 0;
#ifdef __x86_64__
    if (ruler->decoder->use_avx2)
        i = mark_avx2(ruler, values, count, marks, bins);
#endif
    for (; i < count; i++) {
        double offset = fabs(values[i] * ruler->scale - ruler->low);
        double place =
            offset / ruler->bin_width < ruler->top ? offset / ruler->bin_width : ruler->top;
        bins[i] = (int32_t)place;
        marks[i] += (uint64_t)(int64_t)(place * ruler->levels_per_bin + 0.5) |
                    (uint64_t)(isnan(offset) != 0) << NAN_MARK_SHIFT |
                    (uint64_t)(offset == INFINITY) << INF_MARK_SHIFT;
    }
}

static void fill_byte_tables(struct ruler *ruler)
{
    unsigned char bytes[BYTE_VALUES];
    struct decoded room;
    for (int i = 0; i < BYTE_VALUES; i++)
        bytes[i] = (unsigned char)i;
    mark_doubles(ruler,
                 decode_reals(ruler->decoder, (struct elements){bytes, BYTE_VALUES, 0}, &room),
                 BYTE_VALUES, ruler->byte_marks, ruler->byte_bins);
}

void ruler_init(struct ruler *ruler, const struct value_decoder *decoder, const struct tally *tally,
                long double bin_width, int64_t bin_count)
{
    long double range = tally->max - tally->min;
    /* A power of two keeps the range from overflowing a double, and the bins from vanishing. */
    double scale = range > 0x1p1000 ? 0x1p-8 : range > 0 && range < 0x1p-900 ? 0x1p200 : 1;
    *ruler = (struct ruler){.decoder = decoder,
                            .bin_count = bin_count,
                            .scale = scale,
                            .low = (double)(tally->min * scale),
                            .bin_width = range > 0 ? (double)(bin_width * scale) : 1,
                            .by_table = decoder->tensor->dtype->size == 1 && !decoder->dequantizes};
    bool integers = decoder->tensor->dtype->kind != DTYPE_FLOAT && !decoder->tensor->quantization;
    if (range > 0) {
        ruler->top = fmin((double)(range * scale) / ruler->bin_width, (double)bin_count);
        ruler->top_level = integers && range < MOST_LEVELS ? (uint64_t)range : MOST_LEVELS;
        ruler->levels_per_bin = (double)ruler->top_level / ruler->top;
    }
    if (integers)
        ruler->lowest_word = tally->min < 0 ? (uint64_t)(int64_t)tally->min : (uint64_t)tally->min;
    if (holds_64_bit_integers(decoder))
        ruler->low = 0;
    if (ruler->by_table)
        fill_byte_tables(ruler);
}

static void mark_bytes(const struct ruler *ruler, const unsigned char *bytes, int64_t count,
                       uint64_t *restrict marks, struct histogram *restrict histogram)
{
    int64_t i = 0;
#ifdef __x86_64__
    if (ruler->decoder->use_avx2 && ruler->decoder->format != FORMAT_BY_TABLE)
        i = mark_integer_bytes_avx2(ruler, bytes, count, marks);
#endif
#pragma GCC unroll 8
    for (; i < count; i++)
        marks[i] += ruler->byte_marks[bytes[i]];
    for (i = 0; i + HISTOGRAM_COPIES <= count; i += HISTOGRAM_COPIES)
#pragma GCC unroll 8
        for (int copy = 0; copy < HISTOGRAM_COPIES; copy++)
            histogram->counts[copy][bytes[i + copy]]++;
    for (; i < count; i++)
        histogram->counts[0][bytes[i]]++;
}

/* The distances of 64-bit integers from the lowest, each rounded once. */
static const double *word_offsets(const struct ruler *ruler, struct elements elements,
                                  struct decoded *room)
{
    for (int64_t i = 0; i < elements.count; i++) {
        uint64_t offset = ((const uint64_t *)elements.bytes)[i] - ruler->lowest_word;
        /* Converting the halves avoids the branch that converting an unsigned word takes. */
        room->values[i] = (double)(uint32_t)(offset >> 32) * 0x1p32 + (double)(uint32_t)offset;
    }
    return room->values;
}

void mark_elements(const struct ruler *ruler, struct elements elements, uint64_t *marks,
                   struct histogram *histogram)
{
    if (ruler->by_table) {
        mark_bytes(ruler, elements.bytes, elements.count, marks, histogram);
        return;
    }
    if (elements.count <= 0)
        return;
    struct decoded room;
    int32_t bins[DECODED_AT_ONCE];
    const double *values = holds_64_bit_integers(ruler->decoder)
                               ? word_offsets(ruler, elements, &room)
                               : decode_reals(ruler->decoder, elements, &room);
    mark_doubles(ruler, values, elements.count, marks, bins);
    int64_t i = 0;
    for (; i + HISTOGRAM_COPIES <= elements.count; i += HISTOGRAM_COPIES)
#pragma GCC unroll 8
        for (int copy = 0; copy < HISTOGRAM_COPIES; copy++)
            histogram->counts[copy][bins[i + copy]]++;
    for (; i < elements.count; i++)
        histogram->counts[0][bins[i]]++;
}

void add_to_bins(const struct ruler *ruler, const struct histogram *histogram, int64_t not_finite,
                 int64_t *bins)
{
    int64_t last = ruler->bin_count - 1;
    for (int i = 0; i < BYTE_VALUES; i++)
        for (int copy = 0; copy < HISTOGRAM_COPIES; copy++)
            bins[smaller(ruler->by_table ? ruler->byte_bins[i] : i, last)] +=
                histogram->counts[copy][i];
    bins[smaller((int64_t)ruler->top, last)] -= not_finite;
}
