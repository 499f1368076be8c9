/* The arguments of a function with no debug info, from the types in its name. */
#pragma once

#include "frameworks/call.h"
#include "frameworks/torch/tensor/decode.h"

/* TPK_INVALID if the arguments cannot be found, or if no reading fits. */
tpk_error *torch_read_arguments(struct decoder *decoder, const struct call *call,
                                struct call_readings *ret);
