/* Checking a layout against the debuggee before it is used. */
#pragma once

#include "frameworks/torch/build/members.h"

/* PyTorch keeps one undefined tensor, whose every member is known in advance. We call it the
 * witness, since reading it through a wrong layout gives other values. */
struct witness_tensor {
    uint64_t address, size;
};

/* Reads the witness through a layout, and fails with TPK_NO_LAYOUT if anything is not as expected.
 * The layout must have TensorImpl, and other core types are tested if it has them. Passing is not
 * enough to trust a layout, as neighbouring releases look alike. */
tpk_error *torch_layout_fits(const struct layout *layout, struct target *target,
                             struct witness_tensor witness);
