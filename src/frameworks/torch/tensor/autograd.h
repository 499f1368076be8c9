/* requires_grad and grad_fn, as Python would report them. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

/* Reads the tensor's autograd state. If that cannot be done, the cause goes into
 * tensor->autograd_problem; only fatal errors are returned. */
tpk_error *torch_read_autograd(struct decoder *decoder, const struct record *impl,
                               struct torch_tensor *tensor);

/* Gives the node that a TensorImpl holds, or 0. For a view it may be out of date. */
tpk_error *torch_held_grad_fn(struct decoder *decoder, uint64_t impl, uint64_t *ret);
/* Gives the base of a view whose grad_fn is out of date, since the base has changed; or 0. */
tpk_error *torch_base_if_stale(struct decoder *decoder, const struct torch_tensor *tensor,
                               uint64_t *ret);
