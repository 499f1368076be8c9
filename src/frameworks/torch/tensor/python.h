/* The Python objects that stand for PyTorch's C++ ones. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

/* The names that the base class of all Python tensors has had. The list ends in NULL. */
extern const char *const torch_tensor_classes[];

/* Gives the name of the class of a Python object that C++ points to. */
tpk_error *torch_python_class_name(struct decoder *decoder, uint64_t object, const char **ret);

/* Gives the address to which the layout's offsets in a Python object's struct are added. It is not
 * the object's own where the object header is longer than in the layout. */
tpk_error *torch_python_struct(struct decoder *decoder, uint64_t object, uint64_t *ret);

/* Gives the class of a tensor's Python object, if it has one and that is not torch.Tensor;
 * otherwise *ret is left alone. A tensor can be shown without this, so a missing layout starts no
 * probe, and only fatal errors are returned. */
tpk_error *python_subclass_of(struct decoder *decoder, uint64_t impl, const char **ret);

/* Gives the TensorImpl of a torch.Tensor or of an instance of a subclass. Fails with TPK_NOT_FOUND
 * if there is no Python object at the address, and with TPK_INVALID if it is of another class. */
tpk_error *python_tensor_impl(struct decoder *decoder, uint64_t object, uint64_t *ret);
