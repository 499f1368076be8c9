/* Views of a tensor, which are tensors themselves. They live in its arena, and nothing is read to
 * make them. */
#pragma once

#include "tensor/tensor.h"

/* `count` indices of a dimension: first, first + step, ... */
struct range {
    int64_t first, count, step;
};

/* Keeps only a range of one dimension. The range must lie within the dimension. */
tpk_error *tensor_narrow(const tpk_tensor *tensor, int dim, struct range range,
                         const tpk_tensor **ret);
/* Keeps one index of a dimension, and drops that dimension. A negative index counts from its
 * end. */
tpk_error *tensor_select(const tpk_tensor *tensor, int dim, int64_t index, const tpk_tensor **ret);

/* Adds a dimension of size 1. */
tpk_error *tensor_unsqueeze(const tpk_tensor *tensor, int dim, const tpk_tensor **ret);

struct strided {
    int rank;
    const int64_t *shape;   /* not copied, so it must live as long as the tensor */
    const int64_t *strides; /* in elements; NULL for row-major order */
    bool in_bytes;          /* the strides count bytes instead of elements */
    const char *device;     /* as for tensor_place */
};

/* Makes a tensor over memory that has this layout. `like` gives its arena, target, family, dtype,
 * data and byte order. */
tpk_error *tensor_over_memory(const tpk_tensor *like, const struct strided *layout,
                              tpk_tensor **ret);

/* Whether the elements follow each other in memory in row-major order. */
bool tensor_is_contiguous(const tpk_tensor *tensor);

/* Gives the index of an element that holds the address, and the byte within that element. *index is
 * NULL if no element does. Fails if the strides are unknown or negative. */
tpk_error *tensor_index_at(const tpk_tensor *tensor, uint64_t address, const int64_t **index,
                           int64_t *byte);
