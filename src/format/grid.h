/* Values in nested brackets, laid out as PyTorch lays them out. */
#pragma once

#include "tensor/tensor.h"

/* `indent` is the column of the opening bracket. Adds nothing if the values cannot be read. */
tpk_error *format_grid(const tpk_tensor *tensor, const struct tpk_print_options *options,
                       size_t indent, struct text *out);

/* The same, but values that cannot be had give "<cause>" and no error. `shown` may be NULL. */
tpk_error *format_grid_or_cause(const tpk_tensor *tensor, const struct tpk_print_options *options,
                                size_t indent, struct text *out, bool *shown);

bool grid_elides(const tpk_tensor *tensor, const struct tpk_print_options *options);
