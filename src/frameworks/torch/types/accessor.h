/* Types whose element type is a C++ type: accessors, and PyTorch's small floats. */
#pragma once

#include "frameworks/torch/types/companions.h"

tpk_error *read_accessor(struct decoder *decoder, struct lent value, struct object *ret);
tpk_error *read_small_float(struct decoder *decoder, struct lent value, struct object *ret);
