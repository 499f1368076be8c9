/* Turning a block's packed elements into doubles. */
#pragma once

#include "tensor/tensor.h"

enum {
    DECODED_AT_ONCE = 512, /* the most elements in one call; their doubles stay in the cache */
    BYTE_VALUES = 256,
};

/* How one number is stored. A complex element is two numbers. */
enum number_format {
    FORMAT_BOOL,
    FORMAT_INT8,
    FORMAT_UINT8,
    FORMAT_INT16,
    FORMAT_UINT16,
    FORMAT_INT32,
    FORMAT_UINT32,
    FORMAT_INT64,
    FORMAT_UINT64,
    FORMAT_FLOAT16,
    FORMAT_BFLOAT16,
    FORMAT_FLOAT32,
    FORMAT_FLOAT64,
    FORMAT_BY_TABLE, /* float8, and bytes that are quantized with one scale */
};

/* It does not change after value_decoder_init, so threads may share it. */
struct value_decoder {
    const tpk_tensor *tensor;
    enum number_format format;
    bool use_avx2;
    bool dequantizes;          /* the numbers in `format` are not yet the tensor's values */
    double table[BYTE_VALUES]; /* for FORMAT_BY_TABLE, the value of each byte */
};

/* Fails for a dtype whose values are not decoded. `portable` rules out AVX2. */
tpk_error *value_decoder_init(struct value_decoder *decoder, const tpk_tensor *tensor,
                              bool portable);

static inline bool holds_64_bit_integers(const struct value_decoder *decoder)
{
    return decoder->format == FORMAT_INT64 || decoder->format == FORMAT_UINT64;
}

/* Packed elements. `position`, that of the first, matters only for quantization by channel. */
struct elements {
    const unsigned char *bytes;
    int64_t count, position;
};

/* `count` of those elements, from the one numbered `first`. */
static inline struct elements some_elements(const struct value_decoder *decoder,
                                            struct elements all, int64_t first, int64_t count)
{
    return (struct elements){all.bytes + first * decoder->tensor->dtype->size, count,
                             all.position + first};
}

/* Room for the doubles of DECODED_AT_ONCE elements. */
struct decoded {
    _Alignas(64) double values[2 * DECODED_AT_ONCE];
};

/* Both return the values, which are in `room` or, if they were doubles already, in the elements'
 * own bytes. 64-bit integers are rounded. For a complex element decode_numbers gives both parts,
 * and decode_reals the magnitude, which is NaN if either part is. */
const double *decode_numbers(const struct value_decoder *decoder, struct elements elements,
                             struct decoded *room);
const double *decode_reals(const struct value_decoder *decoder, struct elements elements,
                           struct decoded *room);

/* Adds to counts[b] the number of bytes that are b. There are fewer than 2^32 bytes. */
void count_bytes(const unsigned char *bytes, int64_t count, int64_t counts[BYTE_VALUES]);
