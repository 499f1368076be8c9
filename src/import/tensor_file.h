/* Tensors in files: .npy, .npz and .safetensors. A file's name tells its format. */
#pragma once

#include "import/file_entry.h"

/* Whether the name ends like a file of tensors, in a format that we read or not (any case). */
bool is_tensor_file_name(const char *path);

/* `key` names a tensor in the file, and may be NULL if it holds only one. If `key` is NULL and it
 * holds several, `likely_key` (may be NULL) is tried. `like` gives the arena and target.
 * *descriptor (initially -1) is for the caller to close, also after a failure, and must stay open
 * while the tensor is used. */
tpk_error *tensor_file_read(const char *path, const char *key, const char *likely_key,
                            const tpk_tensor *like, int *descriptor, const tpk_tensor **ret);

/* Whether the file is in a format that names its tensors. */
bool tensor_file_has_keys(const char *path);

/* Such a file, open for reading any of its tensors. */
struct tensor_file {
    const char *path;
    struct array entries; /* of struct file_entry; there is at least one */
    struct arena *arena;
    struct target *target;
    int descriptor, of_last; /* of the file, and of the last array that was read from a .npz file */
};

#define TENSOR_FILE_CLOSED ((struct tensor_file){.descriptor = -1, .of_last = -1})

/* *file starts as TENSOR_FILE_CLOSED, and is to be closed also after a failure. */
tpk_error *tensor_file_open(const char *path, struct arena *arena, struct target *target,
                            struct tensor_file *file);
void tensor_file_close(struct tensor_file *file);
/* Gives the tensor of an entry. Its values can be read until the next call. */
tpk_error *tensor_file_get(struct tensor_file *file, size_t index, const tpk_tensor **ret);
