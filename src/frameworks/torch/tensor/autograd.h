/* requires_grad and grad_fn, as Python would report them. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

/* Reads the tensor's autograd state. If that cannot be done, the cause goes into
 * tensor->autograd_problem; only fatal errors are returned. */
tpk_error *torch_read_autograd(struct decoder *decoder, const struct record *impl,
                               struct torch_tensor *tensor);
