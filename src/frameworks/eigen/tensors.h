/* Eigen's Tensor module: Tensor, TensorFixedSize, and a TensorMap of either. */
#pragma once

#include "frameworks/reader.h"

tpk_error *eigen_read_tensor(const struct reader *reader, struct lent value, struct object *ret);
