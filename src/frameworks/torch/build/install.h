/* PyTorch's probe recipe, which finds out from a libc10 and the files installed with it which build
 * that is. The library may also be an executable that has libc10 linked in. */
#pragma once

#include "frameworks/torch/build/members.h"

/* The one undefined tensor that every PyTorch has. Its size is that of TensorImpl. */
#define UNDEFINED_TENSOR_SYMBOL "_ZN3c1019UndefinedTensorImpl10_singletonE"

/* Whether a path has the name of libc10, or a name that a wheel's repair tool has given it. */
bool is_c10_library(const char *path);

/* Gives the include folder that belongs to the libraries in a folder, or NULL if there is none. */
const char *torch_find_headers(const char *library_dir, struct arena *arena);

extern const struct probe_recipe torch_recipe;
