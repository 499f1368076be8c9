/* Eigen's views of a dense matrix: blocks, diagonals, transposes and the like, however nested. */
#pragma once

#include "frameworks/reader.h"

/* Reads a dense matrix, or a view whose root type is one. */
tpk_error *eigen_read_matrix(const struct reader *reader, struct lent value, struct object *ret);
