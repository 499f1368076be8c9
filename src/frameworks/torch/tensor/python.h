/* The Python objects that stand for PyTorch's C++ ones. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

/* The name of the class of a Python object that C++ points to. */
tpk_error *torch_python_class_name(struct decoder *decoder, uint64_t object, const char **ret);

/* The class of a tensor's Python object, if it has one and that is not torch.Tensor; else *ret is
 * left alone. This is a mere detail, so it sets off no probe, and only fatal errors are returned.
 */
tpk_error *python_subclass_of(struct decoder *decoder, uint64_t impl, const char **ret);

/* The TensorImpl of a torch.Tensor or of an instance of a subclass. TPK_NOT_FOUND if there is no
 * Python object at the address, and TPK_INVALID if it is of another class. */
tpk_error *python_tensor_impl(struct decoder *decoder, uint64_t object, uint64_t *ret);
