/* An operand that names many tensors, such as 'h.0.*' or '*.bias'. It gives a record of them. */
#pragma once

#include "commands/command.h"

/* Whether it has a * or a ? outside brackets. */
bool is_glob(const char *text);

/* It is matched with the names of tensors in models. If there are none, or a frame is chosen, its
 * start is taken for a Python variable, as in 'self.encoder.*.weight'. */
tpk_error *read_glob(struct run *run, const struct scope_choice *choice, const char *pattern,
                     struct object *ret);

/* Reads all that a layer of a model has, with the names that it has for them. The error is marked
 * as a missing object if there is no such layer. */
tpk_error *read_layer(struct run *run, const char *name, struct object *ret);
