/* Writing a tensor to a file, a block at a time. The file appears only once it is whole. */
#pragma once

#include "tensor/tensor.h"

/* The path ends in .npy or .safetensors. `notes` gets a line for each change that the format
 * forced. */
tpk_error *tensor_save(const tpk_tensor *tensor, const char *path, struct text *notes);
