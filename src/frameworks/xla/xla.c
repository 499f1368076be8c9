/* The buffers of XLA's foreign function interface, which JAX's custom calls receive. */
#include <stdlib.h>
#include <string.h>

#include "frameworks/framework.h"
#include "target/type_name.h"

#define ENUM_PREFIX "XLA_FFI_DataType_"

enum {
    MAX_STRUCT_SIZE = 4096,
};

static const struct {
    const char *pattern;
    const char *pointer; /* the member that points to the XLA_FFI_Buffer */
    struct family family;
} types[] = {
    {"XLA_FFI_Buffer", NULL, {.name = "XLA_FFI_Buffer"}},
    {"xla::ffi::AnyBuffer", "buf_", {.name = "xla::ffi::AnyBuffer"}},
    {"xla::ffi::Buffer<", "buf_", {.name = "xla::ffi::Buffer"}},
    {"xla::ffi::Result<xla::ffi::AnyBuffer>", "value_.buf_", {.name = "xla::ffi::Result"}},
    {"xla::ffi::Result<xla::ffi::Buffer<", "value_.buf_", {.name = "xla::ffi::Result"}},
};

static size_t index_of(const char *type_name)
{
    size_t i = 0;
    while (i < COUNT(types) && !type_matches(type_name, types[i].pattern))
        i++;
    return i;
}

static bool knows(const char *type_name)
{
    return index_of(type_name) < COUNT(types);
}

/* From "S32", "BF16" or "F8E4M3FN". */
static const char *dtype_name(const char *enumerator, struct arena *arena)
{
    static const struct {
        const char *letters, *word;
    } kinds[] = {{"pred", "bool"}, {"bf", "bfloat"}, {"s", "int"},
                 {"u", "uint"},    {"f", "float"},   {"c", "complex"}};
    const char *name = lower_case(
        arena, enumerator + (starts_with(enumerator, ENUM_PREFIX) ? strlen(ENUM_PREFIX) : 0));
    for (size_t i = 0; i < COUNT(kinds); i++) {
        if (!starts_with(name, kinds[i].letters))
            continue;
        const char *bits = name + strlen(kinds[i].letters);
        int digits = (int)strspn(bits, "0123456789");
        return arena_printf(arena, "%s%.*s%s%s", kinds[i].word, digits, bits,
                            bits[digits] ? "_" : "", bits + digits);
    }
    return name;
}

static tpk_error *read(const struct reader *reader, struct lent buffer, struct object *ret)
{
    size_t type = index_of(buffer.name);
    if (types[type].pointer)
        TRY(reader_follow(reader, buffer, types[type].pointer, &buffer));
    tpk_tensor like = {.family = &types[type].family};
    uint64_t size, dims;
    int64_t rank, *shape = NULL;
    const char *enumerator;
    TRY(reader_unsigned(reader, buffer, "struct_size", &size));
    if (size < 4 * sizeof(uint64_t) || size > MAX_STRUCT_SIZE)
        return error_new(TPK_CORRUPT, "no buffer there: not constructed yet, or its call is over");
    TRY(lent_enumerator(reader->target, reader->arena, buffer, "dtype", &enumerator));
    TRY(reader_unsigned(reader, buffer, "data", &like.data));
    TRY(reader_signed(reader, buffer, "rank", &rank));
    TRY(reader_unsigned(reader, buffer, "dims", &dims));
    TRY(reader_dims(reader, dims, rank, sizeof(int64_t), &shape));
    like.dtype = dtype_or_undecoded(dtype_name(enumerator, reader->arena), reader->arena);
    return reader_make(reader, like, &(struct strided){(int)rank, .shape = shape}, ret, NULL);
}

const struct framework xla_framework = {
    .name = "xla",
    .title = "XLA",
    .type_prefixes = (const char *const[]){"xla::ffi::", "XLA_FFI_Buffer", NULL},
    .knows = knows,
    .read = read,
};
