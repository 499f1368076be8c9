/* at::Tensor's accessors, answered from memory. */
#pragma once

#include "frameworks/torch/tensor/decode.h"
#include "object/object.h"

/* Evaluates a method of one of PyTorch's tensors, as frameworks_call_method describes. */
tpk_error *torch_call_method(struct decoder *decoder, const tpk_tensor *tensor, const char *method,
                             const int64_t *argument, uint64_t result[2]);
