/* Values in nested brackets, laid out as PyTorch lays them out. */
#pragma once

#include "tensor/tensor.h"

/* Adds the values. `indent` is the column of the opening bracket. If the values cannot be read, it
 * fails and adds nothing. */
tpk_error *format_grid(const tpk_tensor *tensor, const struct tpk_print_options *options,
                       size_t indent, struct text *out);

/* Adds the values as format_grid does. If they cannot be read, it adds "<cause>" and returns no
 * error. *shown tells which happened; `shown` may be NULL. */
tpk_error *format_grid_or_cause(const tpk_tensor *tensor, const struct tpk_print_options *options,
                                size_t indent, struct text *out, bool *shown);

/* Whether these options leave any of the tensor's values out. */
bool grid_elides(const tpk_tensor *tensor, const struct tpk_print_options *options);
