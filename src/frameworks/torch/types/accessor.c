#include "frameworks/torch/types/accessor.h"

#include <stdlib.h>
#include <string.h>

#include "format/number.h"
#include "target/type_name.h"
#include "tensor/gather.h"
#include "tensor/view.h"

tpk_error *read_small_float(struct decoder *decoder, struct lent value, struct object *ret)
{
    const struct dtype *dtype = dtype_of_c_type(value.name, decoder->arena);
    uint64_t bits = 0;
    if (!dtype || dtype->kind != DTYPE_FLOAT)
        return error_new(TPK_INVALID, "%s is not decoded", value.name);
    TRY(target_read(decoder->target, value.address, &bits, dtype->size));
    struct text digits = {0};
    /* Five digits are enough to tell a float16 from its neighbours. */
    text_add_rounded(&digits, dtype_to_double(dtype, bits), 5);
    *ret = text_object(text_move(&digits, decoder->arena));
    return NULL;
}

/* Returns an accessor's rank, which is its first template argument that is a number. The place of
 * that argument differs between releases. */
static long rank_in(const char *name, struct arena *arena)
{
    const char *argument;
    for (int nth = 0; *(argument = template_argument(name, nth, arena)); nth++)
        if (*argument >= '0' && *argument <= '9')
            return strtol(argument, NULL, 10);
    return -1;
}

/* Reads an accessor's sizes or strides. A packed accessor holds them itself, perhaps in 32 bits. A
 * plain one points at them, and in a kernel they are in device memory, so they are read as a
 * tensor's values are. */
static tpk_error *read_indices(const struct reader *reader, struct lent accessor, const char *name,
                               int64_t rank, int64_t **ret)
{
    struct lent member, item;
    TRY(reader_find(reader, accessor, name, &member));
    TRY(reader_find(reader, member, "*", &item));
    const struct dtype *dtype = dtype_of_c_type(item.name, reader->arena);
    if (!dtype || (dtype->kind != DTYPE_SIGNED && dtype->kind != DTYPE_UNSIGNED))
        return error_new(TPK_INVALID, "its indices are of type %s", item.name);
    if (strchr(member.name, '['))
        return reader_dims(reader, member.address, rank, dtype->size, ret);
    struct object indices;
    AUTO_FREE struct element *elements = NULL;
    TRY(reader_unsigned(reader, member, "", &member.address));
    TRY(reader_make(reader, (tpk_tensor){.dtype = dtype, .data = member.address},
                    &(struct strided){1, .shape = &rank}, &indices, NULL));
    TRY(tensor_read_first(indices.tensor, rank, &elements));
    *ret = ARENA_NEW(reader->arena, int64_t, (size_t)rank);
    for (int64_t i = 0; *ret && i < rank; i++)
        (*ret)[i] = dtype_to_signed(dtype, elements[i].bits[0]);
    return arena_check(reader->arena);
}

static tpk_error *accessor_repr(const tpk_tensor *tensor, const struct tpk_print_options *options,
                                struct text *out)
{
    struct torch_tensor plain = {.base = *tensor, .device = tensor_attribute(tensor, "device")};
    plain.base.family = &torch_family;
    plain.base.native = &plain;
    return torch_family.repr(&plain.base, options, out);
}

tpk_error *read_accessor(struct decoder *decoder, struct lent value, struct object *ret)
{
    static const struct family accessor_family = {"TensorAccessor", accessor_repr, NULL};
    const struct reader *reader = decoder->reader;
    struct lent element;
    long rank = rank_in(value.name, reader->arena);
    TRY(reader_find(reader, value, "data_.*", &element));
    tpk_tensor like = {.family = &accessor_family,
                       .dtype = dtype_of_c_type(element.name, reader->arena)};
    if (!like.dtype || rank < 1 || rank > MAX_RANK)
        return error_new(TPK_INVALID, "an accessor of %s is not decoded", element.name);
    int64_t *shape = NULL, *strides = NULL;
    TRY(read_indices(reader, value, "sizes_", rank, &shape));
    TRY(read_indices(reader, value, "strides_", rank, &strides));
    TRY(reader_unsigned(reader, value, "data_", &like.data));
    return reader_make(reader, like, &(struct strided){(int)rank, shape, .strides = strides}, ret,
                       NULL);
}
