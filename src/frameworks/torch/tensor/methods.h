/* at::Tensor's accessors, answered from memory. */
#pragma once

#include "frameworks/torch/tensor/decode.h"
#include "object/object.h"

/* Gives a number; for sizes and strides, the address and length of the array; for grad, the
 * TensorImpl. `argument` is NULL for a method that takes none. */
tpk_error *torch_call_method(struct decoder *decoder, const struct object *object,
                             const char *method, const int64_t *argument, uint64_t result[2]);
