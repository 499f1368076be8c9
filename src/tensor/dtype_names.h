/* The many names that people type for a dtype. */
#pragma once

#include "tensor/dtype.h"

/* Accepts our own names ("float16"), PyTorch's and NumPy's ("half", "torch.float16", "at::kHalf"),
 * short ones ("fp16", "bf16") and C types ("unsigned char"). TPK_INVALID for any other. */
tpk_error *dtype_from_user(const char *name, struct arena *arena, const struct dtype **ret);
