/* Types whose element type is a C++ type: accessors, and PyTorch's small floats. */
#pragma once

#include "frameworks/torch/types/companions.h"

tpk_error *read_accessor(struct decoder *decoder, struct lent value, struct object *ret);
tpk_error *read_small_float(struct decoder *decoder, struct lent value, struct object *ret);

/* Bare memory, described as for TPK_ROOT_RAW. */
tpk_error *read_raw(struct decoder *decoder, uint64_t address, const char *description,
                    struct object *ret);
