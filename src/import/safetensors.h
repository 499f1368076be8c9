/* The safetensors format: the length of a JSON header, that header, and then the tensors' bytes. */
#pragma once

#include "import/file_entry.h"
#include "import/key_search.h"

/* Gives the tensor that `search` chooses in an open file, which must stay open. `like` gives the
 * arena and the target. */
tpk_error *safetensors_read(int descriptor, struct key_search *search, const tpk_tensor *like,
                            const tpk_tensor **ret);
/* Appends a struct file_entry for each tensor in such a file. */
tpk_error *safetensors_list(int descriptor, const tpk_tensor *like, struct array *entries);
