/* The parameter types of PyTorch's functions: how each is passed, and how it is decoded. */
#pragma once

#include "frameworks/torch/call/parameter_values.h"

/* What the meaning of a type's name depends on, and where descriptions are kept. */
struct type_dialect {
    struct arena *arena;
    bool has_std_optional; /* inside OptionalArrayRef; older releases have c10::optional there */
};

/* The decoder's layout must have PART_CORE. */
struct type_dialect dialect_of(const struct decoder *decoder);

/* Describes a type as the demangler spells it. A type that we do not know gets a shape that is not
 * placeable; only lack of memory is an error. The result keeps `name`. */
tpk_error *parameter_type_named(struct type_dialect dialect, const char *name,
                                const struct parameter_type **ret);
