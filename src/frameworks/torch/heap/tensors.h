/* Finding PyTorch's live tensors in the heap, by their vtables. */
#pragma once

#include "frameworks/inventory.h"

extern const struct array_source torch_tensors;
