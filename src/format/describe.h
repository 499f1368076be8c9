/* A tensor in our own words: the summary line, the full text and the list of facts. */
#pragma once

#include "tensor/tensor.h"

/* Fills in what the caller's options lack, and checks their ranges. `given` may be NULL. */
tpk_error *print_options_settle(const struct tpk_print_options *given,
                                struct tpk_print_options *ret);

/* "[2, 3]", cut after `most_dims`. */
void describe_shape(const tpk_tensor *tensor, int most_dims, struct text *out);

/* Adds `, "values_from": "..."` to a JSON object, if the values come from a file. */
void describe_source(const tpk_tensor *tensor, struct text *out);

/* Adds a line, if the values come from a device. */
void describe_device_caveat(const tpk_tensor *tensor, struct text *out);

tpk_error *describe_tensor(const tpk_tensor *tensor, enum tpk_style style,
                           const struct tpk_print_options *options, struct text *out);
/* TPK_STYLE_FULL; sets the flag if a cause stands in the place of values. */
tpk_error *describe_in_full(const tpk_tensor *tensor, const struct tpk_print_options *options,
                            struct text *out, bool *lacks_values);
