/* The at::_ops::NAME::call functions, through which every call of an operator from Python or C++
 * goes. */
#pragma once

#include "frameworks/operators.h"

extern const struct operator_source torch_operators;

/* ---- traits.c ---- */

/* Sets what the schema does not say of an operator, going by its name. Returns false if it need not
 * be traced. `parameters` are the info's own. */
bool torch_add_traits(struct operator_info *info, struct operator_parameter *parameters,
                      struct arena *arena);
/* Whether the node will replace what this call made. */
bool torch_is_masked(const struct step_of_node *step);
