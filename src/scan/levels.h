/* Placing values between a tensor's minimum and maximum, for its histogram and its heat map.
 *
 * Each element gets a mark: one word with its level, from 0 at the minimum to `top_level` at the
 * maximum, and a bit each for NaN and infinity. The fields have room to spare, so up to MAX_MARKS
 * marks can be added up with one addition each. */
#pragma once

#include "scan/tally.h"

enum {
    /* Below 2^24, and divisible by 1 to 16, so that simple fractions of the range are exact. */
    MOST_LEVELS = 720720 * 16,
    MAX_MARKS = (1 << 12) - 1,
    MAX_BINS = BYTE_VALUES - 1,
    HISTOGRAM_COPIES = 8, /* so that equal bins in a row do not wait for one counter */
};

/* It does not change after ruler_init, so threads may share it. */
struct ruler {
    const struct value_decoder *decoder;
    int64_t bin_count;
    uint64_t lowest_word; /* the bits of the minimum, for integers */
    /* A value's place is (value * scale - low) / bin_width, and at most `top`. Doubles would round
     * 64-bit integers, so those have `lowest_word` subtracted first, and `low` is 0. */
    double scale, low, bin_width, top;
    double levels_per_bin;
    /* The level at `top`, which values that are not finite also get. Integers have a level each,
     * if they span few enough. */
    uint64_t top_level;
    /* Elements of one byte are looked up instead, and the histogram counts the bytes themselves. */
    bool by_table;
    uint64_t byte_marks[BYTE_VALUES];
    int32_t byte_bins[BYTE_VALUES];
};

/* It starts zeroed. Its padding keeps the copies from being a multiple of 4 KiB apart. */
struct histogram {
    int64_t counts[HISTOGRAM_COPIES][BYTE_VALUES + 8];
};

/* `tally` is the whole tensor's. There are at most MAX_BINS bins, starting at its minimum. */
void ruler_init(struct ruler *ruler, const struct value_decoder *decoder, const struct tally *tally,
                long double bin_width, int64_t bin_count);

/* Adds the mark of element i to marks[i], and counts it. There are at most DECODED_AT_ONCE. A
 * value outside the tally's range, as in memory that has changed, gets some place inside it. */
void mark_elements(const struct ruler *ruler, struct elements elements, uint64_t *marks,
                   struct histogram *histogram);

struct marked {
    uint64_t levels; /* of the finite values */
    int64_t nan, inf;
};

enum {
    NAN_MARK_SHIFT = 38,
    INF_MARK_SHIFT = 51,
};

/* Takes apart a sum of marks. */
static inline struct marked read_marks(const struct ruler *ruler, uint64_t sum)
{
    uint64_t nan = sum >> NAN_MARK_SHIFT & MAX_MARKS, inf = sum >> INF_MARK_SHIFT;
    uint64_t levels = sum & ((UINT64_C(1) << NAN_MARK_SHIFT) - 1);
    return (struct marked){levels - (nan + inf) * ruler->top_level, (int64_t)nan, (int64_t)inf};
}

/* Adds the histogram's finite values to `bins`. `not_finite` is how many others it has counted. */
void add_to_bins(const struct ruler *ruler, const struct histogram *histogram, int64_t not_finite,
                 int64_t *bins);
