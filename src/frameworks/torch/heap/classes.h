/* The vtables by which tensors and C++ modules are recognised in the heap. */
#pragma once

#include "frameworks/torch/build/build.h"

/* Fills build->tensor_vtables and module_vtables, with those of every subclass, exported or not. A
 * few may be false, so RTTI must confirm what they lead to. */
tpk_error *torch_find_vtables(struct torch_build *build);
