#include "frameworks/torch/tensor/methods.h"

#include <string.h>

#include "tensor/view.h"

static tpk_error *no_answer(const char *method, const char *cause)
{
    return error_new(TPK_INVALID, "%s() is not known from memory: %s", method, cause);
}

/* Answers sizes(), stride(i) and the like. A row such as t[1] has the last dimensions of the tensor
 * that it was taken from. */
static tpk_error *call_on_dims(const tpk_tensor *tensor, const char *method,
                               const int64_t *argument, uint64_t result[2])
{
    const struct torch_tensor *torch = as_torch(tensor);
    if (tensor->rank == NO_SHAPE)
        return no_answer(method, tensor->why_no_shape);
    bool is_dim = strcmp(method, "dim") == 0;
    if (is_dim || strcmp(method, "numel") == 0) {
        result[0] = (uint64_t)(is_dim ? tensor->rank : tensor->numel);
        return NULL;
    }
    if (strcmp(method, "size") == 0 && argument)
        return value_for_dimension(tensor->shape, tensor->rank, *argument, result);
    bool of_sizes = strcmp(method, "sizes") == 0;
    if (!of_sizes && !torch->strides)
        return no_answer(method, "this kind of tensor has no plain strides");
    size_t dropped = (size_t)(torch->base.rank - tensor->rank);
    if (strcmp(method, "stride") == 0 && argument)
        return value_for_dimension(torch->strides + dropped, tensor->rank, *argument, result);
    if (strcmp(method, "is_contiguous") == 0) {
        if (tensor->is_slice && tensor->values != VALUES_IN_MEMORY && !torch->contiguous)
            return no_answer(method, "it is a row with no values");
        result[0] = tensor->is_slice ? tensor_is_contiguous(tensor) : torch->contiguous;
        return NULL;
    }
    result[0] =
        (of_sizes ? torch->sizes_address : torch->strides_address) + dropped * sizeof(int64_t);
    result[1] = (uint64_t)tensor->rank;
    return torch->sizes_address ? NULL : no_answer(method, "no array holds them");
}

tpk_error *torch_call_method(struct decoder *decoder, const tpk_tensor *tensor, const char *method,
                             const int64_t *argument, uint64_t result[2])
{
    const struct torch_tensor *torch = as_torch(tensor);
    if (strcmp(method, "defined") == 0) {
        result[0] = tensor->dtype != NULL;
    } else if (strcmp(method, "numel") == 0 && !tensor->dtype) {
        result[0] = 0;
    } else if (!tensor->dtype) {
        return no_answer(method, "the tensor is undefined");
    } else if (strcmp(method, "scalar_type") == 0) {
        result[0] = torch->scalar_type;
    } else if (strcmp(method, "key_set") == 0) {
        result[0] = torch->keys;
    } else if (strcmp(method, "data_ptr") == 0) {
        bool known =
            torch->has_data_ptr && (!tensor->is_slice || tensor->values == VALUES_IN_MEMORY);
        result[0] = tensor->is_slice && tensor->numel ? tensor->data : torch->data_ptr;
        return known ? NULL
                     : no_answer(method,
                                 tensor->why_no_values ? tensor->why_no_values : "it has no data");
    } else if (strcmp(method, "requires_grad") == 0 || strcmp(method, "grad") == 0) {
        if (torch->autograd_problem)
            return no_answer(method, torch->autograd_problem);
        uint64_t grad =
            torch->grad && !tensor->is_slice ? torch->grad : decoder->build->witness.address;
        result[0] = strcmp(method, "grad") == 0 ? grad : torch->requires_grad;
    } else {
        return call_on_dims(tensor, method, argument, result);
    }
    return NULL;
}
