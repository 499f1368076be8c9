/* The tensors that each kind of autograd node keeps for the backward pass. */
#pragma once

#include "frameworks/graph.h"
#include "frameworks/torch/autograd/classes.h"

#define FREED_BY_BACKWARD "freed by backward()"

/* Each appends a struct saved_value for each tensor. One that cannot be read gets its cause. On
 * failure, those that were appended before it are still good. */
tpk_error *add_saved_by_operator(struct decoder *decoder, uint64_t node,
                                 const struct node_class *class, struct array *saved);
tpk_error *add_saved_by_cpp_function(struct decoder *decoder, uint64_t node, struct array *saved);
/* `context` is the Python object that the function knows as ctx. */
tpk_error *add_saved_by_python_function(struct decoder *decoder, uint64_t context,
                                        struct array *saved);
