/* Eigen's dense matrices and arrays, and maps and references of them. */
#pragma once

#include "frameworks/eigen/types.h"

/* Where the elements of a dense matrix, or of a view of one, are. */
struct dense {
    uint64_t data;
    int64_t shape[2];
    int64_t strides[2]; /* in elements */
    int inner_dim;      /* 0 if Eigen takes it to be column-major, and 1 if row-major */
    /* Eigen's innerStride() is not its real stride, so a block of it reads other elements. */
    bool misreports_stride;
};

/* Reads a Matrix, an Array, or a Map or Ref of one. */
tpk_error *eigen_read_dense(const struct reader *reader, struct lent value, struct dense *ret);
