/* The arguments of a function with no debug info, from its name and the x86-64 calling convention.
 */
#pragma once

#include "frameworks/torch/tensor/decode.h"
#include "private.h"

/* In TPK_STYLE_JSON, a list of the readings that fit. TPK_INVALID if there is none. */
tpk_error *torch_show_arguments(struct decoder *decoder, const struct tpk_call *call,
                                enum tpk_style style, const struct tpk_print_options *options,
                                struct text *out);
