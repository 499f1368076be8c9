/* Telling the kinds of tensor apart, and the decoders of those that are not plain and dense. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

/* Sets the tensor's form, and adds its attributes and parts. */
typedef tpk_error *kind_decoder(struct decoder *decoder, const struct record *impl,
                                struct torch_tensor *tensor);

kind_decoder decode_coo, decode_compressed, decode_quantized, decode_nested, decode_functional,
    decode_batched, decode_grad_tracking;

/* Adds the tensors that a Python subclass has in its attributes as parts. Only those of a DTensor
 * count as its values. */
tpk_error *decode_subclass(struct decoder *decoder, struct torch_tensor *tensor);

struct kind {
    const char *name;   /* NULL for a plain dense tensor */
    bool strided;       /* its strides mean something */
    bool ragged;        /* it has no single shape */
    bool mirrors_shape; /* it computes its sizes, but keeps a true copy in the usual members */
    const char *why_no_values;
    kind_decoder *decode; /* may be NULL */
    enum torch_part part; /* the part of the layout that `decode` needs */
    bool wraps_in_python; /* decode_subclass applies */
};

/* Tells a tensor's kind from its C++ class and its dispatch keys. `subclass` is the name of its
 * Python class, or NULL. */
struct kind torch_kind_of(struct decoder *decoder, const struct cxx_class *class, uint64_t keys,
                          const char *subclass);
