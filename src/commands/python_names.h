/* Following a path from a Python variable. */
#pragma once

#include "commands/command.h"
#include "commands/python_path.h"

/* Gives the variable that a path begins with, or 0. */
tpk_error *find_python_variable(struct run *run, const struct scope_choice *choice,
                                const char *name, uint64_t *ret);

/* `value` is that of the path's variable. `known` are the subscripts that the debugger has
 * evaluated, for an index that is one of its variables and not Python's. */
tpk_error *follow_python_path(struct run *run, const struct scope_choice *choice,
                              const struct python_path *path, uint64_t value,
                              const struct subscript *known, struct object *ret);

/* Whether a model that is near the variables has a member of this name. It reads some thousands of
 * objects at most. Call it only after find_python_variable has succeeded. */
tpk_error *is_member_of_a_model(struct run *run, const char *name, bool *ret);
