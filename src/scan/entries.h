/* The stored elements of a sparse tensor, in row-major order and with repeats added up. */
#pragma once

#include "tensor/tensor.h"

struct sparse_entry {
    int64_t position;
    unsigned char bytes[16];
};

struct sparse_entries {
    const struct dtype *dtype;
    struct sparse_entry *items;
    int64_t count;
};

/* They live in the tensor's arena. */
tpk_error *sparse_entries_read(const tpk_tensor *tensor, const struct sparse_entries **ret);

/* Copies those at positions [first, first + count) into an array of that range. */
void sparse_entries_place(const struct sparse_entries *entries, int64_t first, int64_t count,
                          unsigned char *array);
