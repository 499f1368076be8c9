/* Finding an installed PyTorch. */
#pragma once

#include "frameworks/torch/build/install.h"

/* `given` is its libc10.so, its folder or a Python, which *python is then set to; or NULL for
 * python3's, or else the system's. */
tpk_error *locate_torch(const char *given, const char **python, struct arena *arena,
                        struct torch_install *ret);
