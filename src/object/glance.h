/* The short text of any node in an IDE's tree. format/column.h has that of a tensor. */
#pragma once

#include "object/tree.h"

/* A list, a module or a range of items begins with the NaNs and infinities of all the tensors in
 * it. `is_row` says that the object is a row of the tensor above it. */
tpk_error *glance_at(const struct object *object, struct tree_range range, bool is_row,
                     const struct tpk_print_options *options, struct text *out);
