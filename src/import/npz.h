/* NumPy's .npz format: a zip archive with a member KEY.npy for each array. */
#pragma once

#include "import/file_entry.h"
#include "import/key_search.h"

/* Gives the array that `search` chooses in an open file, after checking its CRC. If the array is
 * compressed, that file is closed, and *descriptor becomes a temporary file that holds the array.
 * *descriptor must then stay open. `like` gives the arena and the target. */
tpk_error *npz_read(int *descriptor, struct key_search *search, const tpk_tensor *like,
                    const tpk_tensor **ret);

/* Appends a struct file_entry for each array in an open file. */
tpk_error *npz_list(int descriptor, const tpk_tensor *like, struct array *entries);
/* Gives the array of one such entry, and treats *descriptor as npz_read does. */
tpk_error *npz_read_entry(int *descriptor, const struct file_entry *entry, const tpk_tensor *like,
                          const tpk_tensor **ret);
