#include "scan/tally.h"

#include <math.h>

#include "scan/kernels.h"

void tally_merge(struct tally *into, const struct tally *other)
{
    if (other->nan && (!into->nan || other->first_nan < into->first_nan))
        into->first_nan = other->first_nan;
    into->nan += other->nan;
    into->inf += other->inf;
    into->zeros += other->zeros;
    if (other->finite == 0)
        return;
    into->min = into->finite && into->min <= other->min ? into->min : other->min;
    into->max = into->finite && into->max >= other->max ? into->max : other->max;
    long double share =
        (long double)other->finite / ((long double)into->finite + (long double)other->finite);
    long double distance = other->mean - into->mean;
    into->scatter += other->scatter + distance * distance * (long double)into->finite * share;
    into->mean += distance * share;
    into->finite += other->finite;
}

/* False if a value was not finite, or the squares overflowed or may have vanished. */
static bool tally_quickly(sum_kernel *kernel, const void *values, int64_t count, struct tally *ret)
{
    struct sums sums;
    kernel(values, count, &sums);
    if (!isfinite(sums.squares) || (sums.min != sums.max && sums.squares < 0x1p-900))
        return false;
    long double mean_offset = (long double)sums.sum / (long double)count;
    *ret = (struct tally){.finite = count,
                          .zeros = sums.zeros,
                          .min = sums.min,
                          .max = sums.max,
                          .mean = sums.shift + mean_offset,
                          .scatter = fmaxl(0, sums.squares - sums.sum * mean_offset)};
    return true;
}

static void tally_finite(sum_kernel *kernel, const double *values, int64_t count,
                         struct tally *into)
{
    struct tally part;
    if (count && tally_quickly(kernel, values, count, &part)) {
        tally_merge(into, &part);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        tally_merge(into, &(struct tally){.finite = 1,
                                          .zeros = values[i] == 0,
                                          .min = values[i],
                                          .max = values[i],
                                          .mean = values[i]});
}

static struct tally tally_slowly(const struct block *block, const struct walk *walk, bool portable)
{
    sum_kernel *kernel = kernel_for(dtype_named("float64"), portable);
    const struct axis *inner = &walk->axes[walk->rank - 1];
    bool complex = walk->tensor->dtype->complex;
    struct tally tally = {0};
    int64_t settled = 0; /* no NaN before this element can come earlier than one already seen */
    double values[2 * DOUBLES_AT_ONCE];
    for (int64_t first = 0; first < block->count; first += DOUBLES_AT_ONCE) {
        int64_t count =
                    block->count - first < DOUBLES_AT_ONCE ? block->count - first : DOUBLES_AT_ONCE,
                kept = 0;
        block_to_doubles(block, walk, first, count, values);
        for (int64_t i = 0; i < count; i++) {
            double value = complex ? dtype_magnitude(values + 2 * i) : values[i];
            values[kept] = value;
            kept += isfinite(value) != 0;
            tally.inf += isinf(value) != 0;
            if (!isnan(value))
                continue;
            int64_t nth = block->first + first + i;
            if (nth >= settled) {
                int64_t position = walk_position(walk, nth);
                tally.first_nan =
                    tally.nan && tally.first_nan < position ? tally.first_nan : position;
                settled = inner->weight > 0 ? nth - nth % inner->size + inner->size : 0;
            }
            tally.nan++;
        }
        tally_finite(kernel, values, kept, &tally);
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
    return (struct tally){.finite = count,
                          .zeros = zeros,
                          .min = (long double)min - bias,
                          .max = (long double)max - bias,
                          .mean = (long double)centre - bias + fraction,
                          .scatter = fmaxl(0, scatter - fraction * fraction * (long double)count)};
}

struct tally tally_block(const struct block *block, const struct walk *walk, bool portable)
{
    const struct dtype *dtype = walk->tensor->dtype;
    sum_kernel *kernel = kernel_for(dtype, portable);
    struct tally tally;
    if (kernel && tally_quickly(kernel, block->bytes, block->count, &tally))
        return tally;
    if (dtype->kind != DTYPE_FLOAT && dtype->size == sizeof(uint64_t))
        return tally_words((const uint64_t *)block->bytes, block->count,
                           dtype->kind == DTYPE_SIGNED);
    return tally_slowly(block, walk, portable);
}
