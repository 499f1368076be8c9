/* The little that is read of CPython's objects. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

/* As type(object).__name__. */
tpk_error *python_type_name(struct decoder *decoder, uint64_t object, const char **ret);

/* The class of a tensor's Python object, if it has one and that is not torch.Tensor; else *ret is
 * left alone. A mere detail, so it sets off no probe, and only fatal errors are returned. */
tpk_error *python_subclass_of(struct decoder *decoder, uint64_t impl, const char **ret);

/* The TensorImpl of a torch.Tensor or of an instance of a subclass. TPK_NOT_FOUND if there is no
 * Python object at the address. */
tpk_error *python_tensor_impl(struct decoder *decoder, uint64_t object, uint64_t *ret);

/* A test that needs no layout, so that other addresses do not set off a probe. */
tpk_error *may_be_python_object(struct target *target, uint64_t object, bool *ret);
