/* Writing tensors to a file, a block at a time. The file appears only once it is whole. */
#pragma once

#include "export/named.h"

/* The path ends in .npy or .safetensors. `notes` gets a line for each change that the format
 * forced. */
tpk_error *tensor_save(const tpk_tensor *tensor, const char *path, struct text *notes);

/* Writes one safetensors file, whatever the path ends in. The names must all differ. Notes and
 * errors begin with the name of the tensor that they are about. */
tpk_error *tensors_save(const struct named_tensor *tensors, size_t count, const char *path,
                        struct text *notes);
