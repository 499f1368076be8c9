/* The types of operators' parameters and results, as the written debug info has them.
 *
 * Most are structs of the right name and size with no real members. The printers know that such a
 * type comes from us, and have call/parameter_values.c decode it by its name. */
#pragma once

#include "debuginfo/description.h"
#include "frameworks/torch/call/declaration.h"
#include "frameworks/torch/call/parameter_types.h"

struct operator_type {
    const char *name;
    struct value_shape shape;
    const struct described_type *as_parameter, *as_result;
};

/* The types that have been asked for so far. The caller sets the dialect, and zeroes the rest. */
struct operator_types {
    struct type_dialect dialect;
    void *by_name;
};

/* `name` is as the demangler spells it, and must live as long as the dialect's arena. */
tpk_error *operator_type_named(struct operator_types *types, const char *name,
                               const struct operator_type **ret);
/* The type of `this`, in a class whose members are not known. */
tpk_error *this_type_of(struct operator_types *types, const char *class_name,
                        const struct described_type **ret);
/* The struct in which a kernel's `meta` returns what it has worked out. Its shape is not placeable
 * if the type of a member is not known. */
tpk_error *meta_result_type(struct operator_types *types, const char *members,
                            struct operator_type *ret);

void operator_types_free(struct operator_types *types);
