/* requires_grad and grad_fn, as Python would report them. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

/* What cannot be established goes into tensor->autograd_problem; only fatal errors are returned. */
tpk_error *torch_read_autograd(struct decoder *decoder, const struct record *impl,
                               struct torch_tensor *tensor);
