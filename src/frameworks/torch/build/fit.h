/* Checking a layout against the debuggee before it is used. */
#pragma once

#include "frameworks/torch/build/members.h"

/* PyTorch keeps one undefined tensor, whose every member is known in advance. */
struct witness_tensor {
    uint64_t address, size;
};

/* Tests whichever of the core types the layout has; it must have TensorImpl. Fitting is not
 * enough to trust a layout, as neighbouring releases look alike. */
tpk_error *torch_layout_fits(const struct layout *layout, struct target *target,
                             struct witness_tensor witness);
