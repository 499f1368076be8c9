/* An operand that is a name: that of a tensor in a model, a Python variable, or a glob. */
#pragma once

#include "commands/command.h"

/* If nothing has the name, the error is TPK_NOT_FOUND and is marked as a missing object. *searched
 * is false after a failure that only says that there is nothing to search. */
tpk_error *read_named(struct run *run, const struct operand *operand, struct object *ret,
                      bool *searched);

/* Takes the error that C's meaning of an operand gave, and returns it unless Python has a variable
 * of that name. With its debug info, libc alone defines `data`, `result` and `cache`. */
tpk_error *read_variable_instead(struct run *run, const struct operand *operand, tpk_error *of_c,
                                 struct object *ret);
