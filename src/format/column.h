/* A tensor in the few characters of an IDE's value column, with any trouble first:
 *
 *     float32[4] [0., 1., 2., 3.]
 *     1 NaN: float32[8, 64, 64] 0..32767 #5f3a
 *     <its storage was emptied> float32[4] */
#pragma once

#include "scan/tally.h"

/* Whether the bytes that a scan of the tensor reads are few enough to need no budget, or are within
 * it. In that case they are taken from it. `budget` is as in struct tpk_print_options. */
bool take_scan_cost(const tpk_tensor *tensor, int64_t *budget);

/* Merges the statistics and the fingerprint of a tensor into `total`. For a nested or batched one
 * they are those of its parts. */
tpk_error *scan_into(const tpk_tensor *tensor, struct tally *total);

/* Adds "2 NaN, 1 Inf: ", or nothing if all the values are finite. */
void add_trouble(struct text *out, const struct tally *tally);

/* Adds a text such as " #5f3a". A range stays the same when most elements change, so this is what
 * makes an IDE highlight the variable. */
void add_fingerprint(struct text *out, const struct tally *tally);

enum column_use {
    COLUMN_OF_TENSOR,
    COLUMN_OF_ROW,  /* it leaves out what the line of its tensor has said, such as the dtype */
    COLUMN_IN_TEXT, /* nothing compares it with an earlier one, so it has no fingerprint */
};

tpk_error *describe_column(const tpk_tensor *tensor, enum column_use use,
                           const struct tpk_print_options *options, struct text *out);
