/* What the class of an autograd node tells about it. Each class is worked out only once. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

enum node_kind {
    NODE_UNKNOWN, /* it may have saved tensors that cannot be found */
    NODE_SAVES_NOTHING,
    NODE_GENERATED, /* the derivative of an operator */
    NODE_ACCUMULATOR,
    NODE_COPY_SLICES, /* it wraps the node of an operation that changed a view in place */
    NODE_CPP_FUNCTION,
    NODE_PYTHON_FUNCTION,
};

struct node_class {
    enum node_kind kind;
    const char *name;
    uint64_t size;                  /* that of Node itself, if no more is known */
    const struct enumerator *entry; /* of a generated node, in the catalogue */
    const char *problem;            /* why its saved tensors cannot be found, or NULL */
};

/* Fails if there is no node at the address. What it gives lives as long as the build. */
tpk_error *node_class_of(struct decoder *decoder, uint64_t node, struct node_class *ret);
