/* One tensor in the directory of a .safetensors or .npz file. */
#pragma once

#include "base/array.h"
#include "tensor/tensor.h"

struct file_entry {
    const char *key;
    /* A .safetensors file gives the tensor at once, or else the reason why it cannot be read. */
    const tpk_tensor *tensor;
    const char *problem;
    /* A .npz file gives its place in the zip directory. */
    uint64_t offset, number;
};
