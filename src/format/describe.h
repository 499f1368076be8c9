/* A tensor in our own words: the summary line, the full text and the list of facts. */
#pragma once

#include "tensor/tensor.h"

/* Fills in what the caller's options lack, and checks their ranges. `given` may be NULL. */
tpk_error *print_options_settle(const struct tpk_print_options *given,
                                struct tpk_print_options *ret);

/* "[2, 3]", cut after `most_dims`. */
void describe_shape(const tpk_tensor *tensor, int most_dims, struct text *out);

tpk_error *describe_tensor(const tpk_tensor *tensor, enum tpk_style style,
                           const struct tpk_print_options *options, struct text *out);
