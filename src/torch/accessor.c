#include "torch/accessor.h"

#include <stdlib.h>
#include <string.h>

#include "format/number.h"
#include "tensor/slice.h"
#include "tensor/view.h"

static const struct {
    const char *c_type, *dtype;
} c_types[] = {
    {"float", "float32"},
    {"double", "float64"},
    {"bool", "bool"},
    {"char", "int8"},
    {"signed char", "int8"},
    {"unsigned char", "uint8"},
    {"short", "int16"},
    {"unsigned short", "uint16"},
    {"int", "int32"},
    {"unsigned int", "uint32"},
    {"long", "int64"},
    {"unsigned long", "uint64"},
    {"long long", "int64"},
    {"unsigned long long", "uint64"},
    {"_Float16", "float16"},
    {"c10::Half", "float16"},
    {"c10::complex<c10::Half>", "complex32"},
    {"c10::complex<float>", "complex64"},
    {"c10::complex<double>", "complex128"},
    {"std::complex<float>", "complex64"},
    {"std::complex<double>", "complex128"},
};

const struct dtype *dtype_of_c_type(const char *name, struct arena *arena)
{
    for (size_t i = 0; i < COUNT(c_types); i++)
        if (strcmp(c_types[i].c_type, name) == 0)
            return dtype_named(c_types[i].dtype);
    /* BFloat16, Float8_e5m2 and the like. */
    return starts_with(name, "c10::") ? dtype_named(lower_case(arena, name + strlen("c10::")))
                                      : NULL;
}

tpk_error *read_small_float(struct decoder *decoder, struct lent value, struct object *ret)
{
    const struct dtype *dtype = dtype_of_c_type(value.name, decoder->arena);
    uint64_t bits = 0;
    if (!dtype || dtype->kind != DTYPE_FLOAT)
        return error_new(TPK_INVALID, "%s is not decoded", value.name);
    TRY(target_read(decoder->target, value.address, &bits, dtype->size));
    struct text digits = {0};
    /* As many as tell a half from its neighbours. */
    text_add_rounded(&digits, dtype_to_double(dtype, bits), 5);
    *ret = text_object(text_move(&digits, decoder->arena));
    return NULL;
}

/* The first template argument that is a number. Its place differs between releases. */
static long rank_in(const char *name)
{
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (depth == 1 && starts_with(at, ", ") && at[2] >= '0' && at[2] <= '9')
            return strtol(at + 2, NULL, 10);
    }
    return -1;
}

/* A plain accessor points at its sizes; a packed one holds them, perhaps in 32 bits. */
static tpk_error *read_indices(struct decoder *decoder, struct lent accessor, const char *name,
                               long rank, int64_t **ret)
{
    struct lent member, item;
    TRY(lent_find(decoder->target, decoder->arena, accessor, name, &member));
    TRY(lent_find(decoder->target, decoder->arena, member, "*", &item));
    if (!strchr(member.name, '['))
        TRY(target_read_word(decoder->target, member.address, &member.address));
    const struct dtype *dtype = dtype_of_c_type(item.name, decoder->arena);
    if (!dtype || (dtype->kind != DTYPE_SIGNED && dtype->kind != DTYPE_UNSIGNED))
        return error_new(TPK_INVALID, "its indices are of type %s", item.name);
    *ret = ARENA_NEW(decoder->arena, int64_t, (size_t)rank);
    for (long i = 0; *ret && i < rank; i++) {
        uint64_t bits = 0;
        TRY(target_read(decoder->target, member.address + (uint64_t)i * dtype->size, &bits,
                        dtype->size));
        (*ret)[i] = dtype->kind == DTYPE_SIGNED ? dtype_to_signed(dtype, bits) : (int64_t)bits;
    }
    return *ret ? NULL : error_no_memory();
}

static tpk_error *accessor_repr(const tpk_tensor *tensor, const struct tpk_print_options *options,
                                struct text *out)
{
    struct torch_tensor plain = {.base = *tensor};
    plain.base.native = &plain;
    return torch_family.repr(&plain.base, options, out);
}

tpk_error *read_accessor(struct decoder *decoder, struct lent value, struct object *ret)
{
    static const struct family accessor_family = {"TensorAccessor", accessor_repr};
    struct lent element;
    long rank = rank_in(value.name);
    TRY(lent_find(decoder->target, decoder->arena, value, "data_.*", &element));
    const struct dtype *dtype = dtype_of_c_type(element.name, decoder->arena);
    if (!dtype || rank < 1 || rank > MAX_RANK)
        return error_new(TPK_INVALID, "an accessor of %s is not decoded", element.name);
    int64_t *shape = NULL, *strides = NULL;
    uint64_t data;
    TRY(read_indices(decoder, value, "sizes_", rank, &shape));
    TRY(read_indices(decoder, value, "strides_", rank, &strides));
    TRY(lent_read(decoder->target, decoder->arena, value, "data_", &data));
    tpk_tensor raw = {.arena = decoder->arena,
                      .target = decoder->target,
                      .family = &accessor_family,
                      .dtype = dtype,
                      .data = data};
    *ret = tensor_object(NULL);
    return tensor_over_memory(&raw, (int)rank, shape, strides, &ret->tensor);
}

tpk_error *read_raw(struct decoder *decoder, uint64_t address, const char *description,
                    struct object *ret)
{
    static const struct family memory_family = {"Memory", accessor_repr};
    struct arena *arena = decoder->arena;
    int length = (int)strcspn(description, ";"), rank, stride_count;
    const char *name = arena_printf(arena, "%.*s", length, description),
               *rest = description + length;
    const struct dtype *dtype =
        dtype_named(name) ? dtype_named(name) : dtype_of_c_type(name, arena);
    if (!dtype || dtype->name[0] == 'q')
        return error_new(TPK_INVALID, "\"%s\" is not a dtype; give one such as -dtype float32",
                         name);
    const int64_t *shape, *strides;
    rest += *rest == ';';
    TRY(parse_integers(&rest, arena, &rank, &shape));
    rest += *rest == ';';
    TRY(parse_integers(&rest, arena, &stride_count, &strides));
    if (stride_count && stride_count != rank)
        return error_new(TPK_INVALID, "there must be as many strides as sizes");
    tpk_tensor raw = {.arena = arena,
                      .target = decoder->target,
                      .family = &memory_family,
                      .dtype = dtype,
                      .data = address};
    *ret = tensor_object(NULL);
    return tensor_over_memory(&raw, rank, shape, stride_count ? strides : NULL, &ret->tensor);
}
