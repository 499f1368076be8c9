/* The vtables by which tensors, C++ modules and script objects are recognised in the heap. */
#pragma once

#include "frameworks/torch/build/build.h"

/* Fills the build's tensor_vtables, module_vtables and script_vtables, with those of every
 * subclass, exported or not. A few of the addresses may be no vtables at all, so the caller must
 * confirm each object by its RTTI. */
tpk_error *torch_find_vtables(struct torch_build *build);
