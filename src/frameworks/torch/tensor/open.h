/* Opening a PyTorch tensor from an address. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

/* Finds the TensorImpl behind a Tensor*, a TensorImpl* or a PyObject*. */
tpk_error *torch_find_impl(struct decoder *decoder, uint64_t address, uint64_t *ret);
/* Finds the TensorImpl behind a Tensor* or a TensorImpl*, by RTTI alone. Gives 0 if there is none.
 * Fails with TPK_NO_LAYOUT if a library is missing. */
tpk_error *torch_find_cxx_impl(struct target *target, uint64_t address, uint64_t *ret);

/* `error` says that no tensor is at the address. Returns an error that says it was freed, if the
 * remains of one are there; otherwise `error` itself. */
tpk_error *torch_blame_freeing(struct decoder *decoder, uint64_t address, tpk_error *error);
