/* Types whose element type is a C++ type: accessors, and PyTorch's small floats. */
#pragma once

#include "frameworks/torch/types/companions.h"

/* Reads a TensorAccessor or a PackedTensorAccessor as a tensor. */
tpk_error *read_accessor(struct decoder *decoder, struct lent value, struct object *ret);
/* Reads a Half, a BFloat16 or a Float8 as the text of its number. */
tpk_error *read_small_float(struct decoder *decoder, struct lent value, struct object *ret);
