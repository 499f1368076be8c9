/* Types that only point to a tensor or to its TensorImpl: smart pointers, and AOTInductor's
 * handles. Each is read as that tensor. */
#pragma once

#include "frameworks/torch/types/companions.h"

bool is_tensor_handle(const char *type_name);
tpk_error *read_tensor_handle(struct decoder *decoder, struct lent value, struct object *ret);
