#include "scan/tally.h"

#include <math.h>

#include "scan/kernels.h"
#include "scan/walk.h"

static void set_mean(struct tally *tally, long double base, long double offset)
{
    tally->mean = base + offset;
    tally->mean_rest = offset - (tally->mean - base);
}

void tally_merge(struct tally *into, const struct tally *other)
{
    into->fingerprint += other->fingerprint;
    if (other->nan && (!into->nan || other->first_nan < into->first_nan))
        into->first_nan = other->first_nan;
    into->nan += other->nan;
    into->inf += other->inf;
    into->zeros += other->zeros;
    if (other->finite == 0)
        return;
    if (into->finite == 0) {
        into->min = other->min;
        into->max = other->max;
        into->mean = other->mean;
        into->mean_rest = other->mean_rest;
    }
    into->min = into->min <= other->min ? into->min : other->min;
    into->max = into->max >= other->max ? into->max : other->max;
    long double share =
        (long double)other->finite / ((long double)into->finite + (long double)other->finite);
    long double distance = (other->mean - into->mean) + (other->mean_rest - into->mean_rest);
    into->scatter += other->scatter + distance * distance * (long double)into->finite * share;
    set_mean(into, into->mean, into->mean_rest + distance * share);
    into->finite += other->finite;
}

static struct tally tally_of_sums(const struct sums *sums, int64_t count)
{
    struct tally tally = {.finite = count - sums->nan - sums->inf,
                          .nan = sums->nan,
                          .inf = sums->inf,
                          .zeros = sums->zeros};
    if (tally.finite == 0)
        return tally;
    long double mean_offset = sums->sum / (long double)tally.finite;
    long double scatter = sums->squares - sums->sum * mean_offset;
    tally.min = sums->min;
    tally.max = sums->max;
    set_mean(&tally, sums->shift, mean_offset);
    tally.scatter = scatter > 0 ? scatter : 0;
    return tally;
}

static void sum_doubles_portably(const double *values, int64_t count, struct sums *ret)
{
    double min = INFINITY, max = -INFINITY, shift = 0, sum = 0, squares = 0;
    int64_t nan = 0, inf = 0, zeros = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = values[i];
        if (!isfinite(value)) {
            nan += isnan(value) != 0;
            inf += isinf(value) != 0;
            continue;
        }
        shift = i == nan + inf ? value : shift;
        min = value < min ? value : min;
        max = value > max ? value : max;
        sum += value - shift;
        squares += (value - shift) * (value - shift);
        zeros += value == 0;
    }
    *ret = (struct sums){nan, inf, zeros, min, max, shift, sum, squares};
}

static void sum_doubles(const struct value_decoder *decoder, const double *values, int64_t count,
                        struct sums *ret)
{
    if (decoder->use_avx2 && count % KERNEL_STEP == 0)
        avx2_sum_kernel(FORMAT_FLOAT64, false)(values, count, ret);
    else
        sum_doubles_portably(values, count, ret);
}

/* Sums again values whose squares overflowed or may have vanished. Scaling them by a power of two
 * brings the squares into range, and loses only those that are too small beside it to matter. */
static struct tally tally_extreme_doubles(const struct value_decoder *decoder, const double *values,
                                          int64_t count, const struct sums *unscaled)
{
    const double scale = fmaxl(-unscaled->min, unscaled->max) > 1 ? 0x1p-600 : 0x1p700;
    struct tally tally = {0};
    double scaled[DECODED_AT_ONCE];
    for (int64_t first = 0; first < count; first += DECODED_AT_ONCE) {
        int64_t length = smaller(DECODED_AT_ONCE, count - first);
        for (int64_t i = 0; i < length; i++)
            scaled[i] = values[first + i] * scale;
        struct sums sums;
        sum_doubles(decoder, scaled, length, &sums);
        struct tally part = tally_of_sums(&sums, length);
        tally_merge(&tally, &part);
    }
    tally.zeros = unscaled->zeros;
    tally.min = unscaled->min;
    tally.max = unscaled->max;
    tally.mean /= scale;
    tally.mean_rest /= scale;
    tally.scatter = tally.scatter / scale / scale;
    return tally;
}

static struct tally tally_doubles(const struct value_decoder *decoder, const double *values,
                                  int64_t count)
{
    struct sums sums;
    sum_doubles(decoder, values, count, &sums);
    if (sums.min < sums.max && !(sums.squares > 0x1p-900 && sums.squares < INFINITY))
        return tally_extreme_doubles(decoder, values, count, &sums);
    return tally_of_sums(&sums, count);
}

/* The way for any dtype. Several pieces are decoded for each sum, since merging takes time too. */
static struct tally tally_decoded(const struct value_decoder *decoder, struct elements elements)
{
    enum {
        PIECES = 4
    };
    int64_t held = 0;
    struct tally tally = {0};
    /* A piece may use the room after it, which the next piece then overwrites. */
    _Alignas(struct decoded) double values[(PIECES + 1) * DECODED_AT_ONCE];
    for (int64_t first = 0; first < elements.count; first += DECODED_AT_ONCE) {
        struct elements piece = some_elements(decoder, elements, first,
                                              smaller(DECODED_AT_ONCE, elements.count - first));
        decode_reals(decoder, piece, (struct decoded *)(values + held));
        held += piece.count;
        if (held == (int64_t)PIECES * DECODED_AT_ONCE || first + piece.count == elements.count) {
            struct tally part = tally_doubles(decoder, values, held);
            tally_merge(&tally, &part);
            held = 0;
        }
    }
    return tally;
}

/* Counting each of the 256 values is quicker than decoding every element. */
static struct tally tally_by_table(const struct value_decoder *decoder, struct elements elements)
{
    int64_t counts[BYTE_VALUES] = {0};
    count_bytes(elements.bytes, elements.count, counts);
    struct tally tally = {.min = INFINITY, .max = -INFINITY};
    long double sum = 0;
    for (int byte = 0; byte < BYTE_VALUES; byte++) {
        double value = decoder->table[byte];
        if (isnan(value)) {
            tally.nan += counts[byte];
        } else if (isinf(value)) {
            tally.inf += counts[byte];
        } else if (counts[byte]) {
            tally.finite += counts[byte];
            tally.zeros += value == 0 ? counts[byte] : 0;
            tally.min = value < tally.min ? value : tally.min;
            tally.max = value > tally.max ? value : tally.max;
            sum += (long double)counts[byte] * value;
        }
    }
    if (tally.finite == 0)
        return (struct tally){.nan = tally.nan, .inf = tally.inf};
    tally.mean = sum / (long double)tally.finite;
    for (int byte = 0; byte < BYTE_VALUES; byte++) {
        if (counts[byte] && isfinite(decoder->table[byte])) {
            long double distance = decoder->table[byte] - tally.mean;
            tally.scatter += (long double)counts[byte] * distance * distance;
        }
    }
    return tally;
}

/* Doubles would lose the low bits. Flipping the top bit orders signed values as unsigned ones. */
static struct tally tally_words(const uint64_t *words, int64_t count, bool is_signed)
{
    uint64_t flip = (uint64_t)is_signed << 63, min = UINT64_MAX, max = 0;
    unsigned __int128 total = 0;
    int64_t zeros = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t word = words[i] ^ flip;
        min = word < min ? word : min;
        max = word > max ? word : max;
        zeros += words[i] == 0;
        total += word;
    }
    uint64_t centre = (uint64_t)(total / (uint64_t)count);
    long double fraction = (long double)(uint64_t)(total % (uint64_t)count) / (long double)count;
    /* Over a range of more than 63 bits, the lowest does not matter. */
    int halving = (int)((max - min) >> 63);
    double squares[4] = {0};
    for (int64_t i = 0; i < count; i++) {
        double distance = (double)(int64_t)(((words[i] ^ flip) >> halving) - (centre >> halving));
        squares[i % 4] += distance * distance;
    }
    long double scatter = (squares[0] + squares[1] + squares[2] + squares[3]) * (halving ? 4 : 1);
    long double bias = (long double)flip;
    struct tally tally = {.finite = count,
                          .zeros = zeros,
                          .min = (long double)min - bias,
                          .max = (long double)max - bias,
                          .scatter = fmaxl(0, scatter - fraction * fraction * (long double)count)};
    set_mean(&tally, (long double)centre - bias, fraction);
    return tally;
}

/* A kernel takes either all of these elements or none. */
static struct tally tally_part(const struct value_decoder *decoder, struct elements elements)
{
    bool complex = decoder->tensor->dtype->complex;
    if (decoder->dequantizes || (complex && decoder->format == FORMAT_FLOAT64))
        return tally_decoded(decoder, elements);
    if (decoder->format == FORMAT_BY_TABLE)
        return tally_by_table(decoder, elements);
    if (decoder->format == FORMAT_FLOAT64)
        return tally_doubles(decoder, (const double *)elements.bytes, elements.count);
    if (decoder->use_avx2 && elements.count % KERNEL_STEP == 0) {
        struct sums sums;
        avx2_sum_kernel(decoder->format, complex)(elements.bytes, elements.count, &sums);
        return tally_of_sums(&sums, elements.count);
    }
    if (holds_64_bit_integers(decoder))
        return tally_words((const uint64_t *)elements.bytes, elements.count,
                           decoder->format == FORMAT_INT64);
    return tally_decoded(decoder, elements);
}

struct tally tally_elements(const struct value_decoder *decoder, struct elements elements)
{
    int64_t rest = elements.count % KERNEL_STEP, most = elements.count - rest;
    if (!decoder->use_avx2 || most == 0 || rest == 0)
        return tally_part(decoder, elements);
    struct tally tally = tally_part(decoder, some_elements(decoder, elements, 0, most));
    struct tally last = tally_part(decoder, some_elements(decoder, elements, most, rest));
    tally_merge(&tally, &last);
    return tally;
}
