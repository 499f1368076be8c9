/* The vtables by which tensors and C++ modules are recognised in the heap. */
#pragma once

#include "frameworks/torch/build/build.h"

/* Fills build->tensor_vtables and build->module_vtables with the vtables of every subclass,
 * exported or not. A few of the addresses may be no vtables at all, so the caller must confirm each
 * object by its RTTI. */
tpk_error *torch_find_vtables(struct torch_build *build);
