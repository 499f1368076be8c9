/* Telling a plain dense tensor from every other kind. */
#pragma once

#include "torch/decode.h"

struct kind {
    const char *name;   /* NULL for a plain dense tensor */
    bool strided;       /* its strides mean something */
    bool ragged;        /* it has no single shape */
    bool mirrors_shape; /* it computes its sizes, but keeps a true copy in the usual members */
};

struct kind torch_kind_of(struct decoder *decoder, const struct cxx_class *class,
                          const struct record *impl);
