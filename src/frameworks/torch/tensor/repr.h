/* What Python's repr() gives for a tensor, at the default dtype and device. */
#pragma once

#include "tensor/tensor.h"

tpk_error *torch_repr(const tpk_tensor *tensor, const struct tpk_print_options *options,
                      struct text *out);
