/* Tensors in files: .npy, .npz and .safetensors. A file's name tells its format. */
#pragma once

#include "tensor/tensor.h"

/* Whether the name ends like a file of tensors, in a format that we read or not (any case). */
bool is_tensor_file_name(const char *path);

/* `key` names a tensor in the file, and may be NULL if it holds only one. If `key` is NULL and it
 * holds several, `likely_key` (may be NULL) is tried. `like` gives the arena and target.
 * *descriptor (initially -1) is for the caller to close, also after a failure, and must stay open
 * while the tensor is used. */
tpk_error *tensor_file_read(const char *path, const char *key, const char *likely_key,
                            const tpk_tensor *like, int *descriptor, const tpk_tensor **ret);
