/* Python's slices, once every index in them is a plain number. */
#pragma once

#include "tensor/tensor.h"

/* Makes the view that a slice selects. `text` is what stands between the brackets, such as
 * "3,2:5,::-1,...,None". A ';' in it starts another pair of brackets. */
tpk_error *tensor_slice(const tpk_tensor *tensor, const char *text, const tpk_tensor **ret);
