/* Opening a PyTorch tensor from an address. */
#pragma once

#include "torch/build.h"

tpk_error *torch_open_impl(struct torch_build *build, uint64_t impl, tpk_tensor **ret);

/* Finds the TensorImpl behind a Tensor*, a TensorImpl* or a PyObject*. */
tpk_error *torch_find_impl(struct torch_build *build, uint64_t address, uint64_t *ret);
