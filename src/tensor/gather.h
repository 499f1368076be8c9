/* Reading the elements that will be shown, and no others. */
#pragma once

#include "tensor/tensor.h"

enum {
    KEEP_ALL = -1,
};

/* One number, or the real and imaginary parts, after any lazy conjugation or negation. */
struct element {
    uint64_t bits[2];
    double value[2];
};

struct sample {
    int64_t edge;  /* kept at each end of a longer dimension, or KEEP_ALL */
    int64_t count; /* of the first elements so chosen, in row-major order */
    struct element *elements;
};

static inline bool sample_elides(int64_t edge, int64_t size)
{
    return edge != KEEP_ALL && size - edge > edge;
}

/* How many elements an edge leaves. */
int64_t sample_size(const tpk_tensor *tensor, int64_t edge);

/* Fills sample->elements, which the caller has allocated. */
tpk_error *tensor_gather(const tpk_tensor *tensor, const struct sample *sample);
/* The first elements in row-major order. The caller frees *ret, even after a failure. */
tpk_error *tensor_read_first(const tpk_tensor *tensor, int64_t count, struct element **ret);

/* `channel` is the element's index along the axis of quantization, or 0. */
void element_decode(const tpk_tensor *tensor, const void *bytes, int64_t channel,
                    struct element *element);
