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

/* The elements that a print shows. A long dimension is abridged to its two ends. */
struct sample {
    int64_t edge;  /* how many indices are kept at each end of a dimension, or KEEP_ALL */
    int64_t count; /* how many of the elements so chosen are read, in row-major order */
    struct element *elements;
};

/* Whether a dimension of this size loses its middle. */
static inline bool sample_elides(int64_t edge, int64_t size)
{
    return edge != KEEP_ALL && size - edge > edge;
}

/* Returns how many elements are left if each dimension keeps `edge` indices at each end. */
int64_t sample_size(const tpk_tensor *tensor, int64_t edge);

/* Reads the chosen elements into sample->elements, which the caller has allocated. */
tpk_error *tensor_gather(const tpk_tensor *tensor, const struct sample *sample);
/* Reads the first `count` elements in row-major order. The caller frees *ret, even after a
 * failure. */
tpk_error *tensor_read_first(const tpk_tensor *tensor, int64_t count, struct element **ret);

/* Turns the bytes of one element into its value. `channel` is the element's index along the axis of
 * quantization, or 0. */
void element_decode(const tpk_tensor *tensor, const void *bytes, int64_t channel,
                    struct element *element);
