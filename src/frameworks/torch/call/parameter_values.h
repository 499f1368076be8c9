/* Decodes the value of a parameter, wherever it was passed. */
#pragma once

#include "arch/convention.h"
#include "frameworks/torch/types/companions.h"

enum {
    DEVICE_SIZE = 2, /* of c10::Device */
};

struct parameter_type;

/* Leaves `ret` alone if the value cannot be established. Fails if the bytes are no value of the
 * type, which is how a wrong guess at an argument's place is found out. */
typedef tpk_error *parameter_reader(struct decoder *decoder, const struct parameter_type *type,
                                    struct passed_value value, struct object *ret);

struct tuple_item {
    const struct parameter_type *type;
    size_t offset;
};

/* A type with neither reader is not decoded. */
struct parameter_type {
    const char *name;
    struct value_shape shape;
    parameter_reader *read;
    plain_reader *read_in_memory; /* for a type that is decoded only where it has an address */
    bool is_plain;                /* a value is a short text, so a list of them fits on one line */

    /* For an optional, an array, a reference or a pointer: the type that it holds. */
    const struct parameter_type *item;
    size_t item_offset, flag_offset; /* in an optional */

    const struct tuple_item *tuple_items;
    size_t tuple_length;
};

/* `ret` is the text "<its type>" if the value is not decoded, and also after a failure. A list
 * reads its items later, so the decoder and the type must outlive it. */
parameter_reader parameter_read;

/* The readers that parameter_types.c chooses from. */
parameter_reader read_signed_parameter, read_unsigned_parameter, read_bool_parameter,
    read_float_parameter;
parameter_reader read_dtype_parameter, read_layout_parameter, read_memory_format_parameter,
    read_device_parameter, read_stream_parameter, read_key_set_parameter, read_dimname_parameter;
parameter_reader read_c10_string_view, read_std_string_view;
plain_reader read_generator, read_dim_vector, read_tensor_vector, read_ivalue_vector,
    read_long_vector, read_tensor_list_ref, read_symbool, read_node;
parameter_reader read_tuple;

/* These need `item`. */
parameter_reader read_reference, read_pointer, read_optional_ref, read_flagged_optional,
    read_packed_optional, read_array_ref_parameter, read_std_array;
