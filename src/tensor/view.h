/* Parts of a tensor, as tensors. They live in its arena, and nothing is read to make them. */
#pragma once

#include "tensor/tensor.h"

/* `count` indices of a dimension: first, first + step, ... */
struct range {
    int64_t first, count, step;
};

/* The range must lie within the dimension. */
tpk_error *tensor_narrow(const tpk_tensor *tensor, int dim, struct range range,
                         const tpk_tensor **ret);
/* Drops a dimension; a negative index counts from its end. */
tpk_error *tensor_select(const tpk_tensor *tensor, int dim, int64_t index, const tpk_tensor **ret);

/* Adds a dimension of size 1. */
tpk_error *tensor_unsqueeze(const tpk_tensor *tensor, int dim, const tpk_tensor **ret);

struct strided {
    int rank;
    const int64_t *shape;   /* which the tensor keeps */
    const int64_t *strides; /* in elements; NULL for row-major order */
    bool in_bytes;          /* the strides count those instead */
    const char *device;     /* as for tensor_place */
};

/* A tensor from `like`'s arena, target, family, dtype, data and byte order. */
tpk_error *tensor_over_memory(const tpk_tensor *like, const struct strided *layout,
                              tpk_tensor **ret);

/* Whether the elements follow each other in memory in row-major order. */
bool tensor_is_contiguous(const tpk_tensor *tensor);

/* The index of an element that holds the address, and the byte within it; *index is NULL if no
 * element does. */
tpk_error *tensor_index_at(const tpk_tensor *tensor, uint64_t address, const int64_t **index,
                           int64_t *byte);
