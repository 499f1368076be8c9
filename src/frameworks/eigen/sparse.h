/* Eigen's SparseMatrix, and a Map or Ref of one. */
#pragma once

#include "frameworks/reader.h"

tpk_error *eigen_read_sparse(const struct reader *reader, struct lent value, struct object *ret);
