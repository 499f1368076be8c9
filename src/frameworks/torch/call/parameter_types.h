/* The parameter types of PyTorch's functions: how each is passed, and how it is decoded. */
#pragma once

#include "frameworks/torch/call/parameter_values.h"

/* Describes a type as the demangler spells it. The decoder's layout must have PART_CORE. A type
 * that we do not know gets a shape that is not placeable; only lack of memory is an error. The
 * result lives in the decoder's arena, and keeps `name`. */
tpk_error *parameter_type_named(struct decoder *decoder, const char *name,
                                const struct parameter_type **ret);
