/* A Python object as something to show, with the arrays in it read by their frameworks. */
#pragma once

#include "scope/roles.h"

/* An array gives a tensor, a container a list or a record, and a module a record of its members.
 * Any other instance gives a record of its attributes, in which further such instances are only
 * named. `reader` must outlive the result. */
tpk_error *object_from_python(const struct reader *reader, uint64_t address, struct object *ret);

/* Adds one line, in which arrays are as in an IDE's column. Only fatal errors are returned. */
tpk_error *add_python_value(const struct reader *reader, uint64_t address,
                            const struct tpk_print_options *options, struct text *out);
