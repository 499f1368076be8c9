/* Where the values of a strided tensor are, if they are anywhere that can be read. */
#pragma once

#include "torch/decode.h"

/* Sets the tensor's values, or the reason why it has none. Only fatal errors are returned. */
tpk_error *torch_locate_values(struct decoder *decoder, const struct record *impl,
                               const int64_t *strides, struct torch_tensor *tensor);
