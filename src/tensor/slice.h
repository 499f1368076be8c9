/* Python's slices, once every index in them is a plain number. */
#pragma once

#include "tensor/tensor.h"

/* `text` is what stands between brackets, such as "3,2:5,::-1,...,None"; a ';' starts the next. */
tpk_error *tensor_slice(const tpk_tensor *tensor, const char *text, const tpk_tensor **ret);
