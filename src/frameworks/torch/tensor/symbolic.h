/* Symbolic shapes, which tensors have while torch.compile or torch.export traces a program. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

/* A SymInt is a plain number, unless its top two bits are 10: then it points to an expression. */
static inline bool symint_is_symbolic(uint64_t word)
{
    return word >> 62 == 2;
}

/* Sets the symbolic_shape of a tensor that has one. If that cannot be read, it is left unset. Only
 * fatal errors are returned. */
tpk_error *torch_read_symbolic_shape(struct decoder *decoder, struct torch_tensor *tensor);
