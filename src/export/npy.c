#include "export/npy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tensor/slice.h"
#include "tensor/view.h"

#define MAGIC "\x93NUMPY"

enum {
    MAGIC_LENGTH = 6,
    ALIGNMENT = 64,
    MAX_HEADER = 1 << 20,
};

static const struct {
    const char *dtype, *code;
} codes[] = {
    {"bool", "b1"},      {"int8", "i1"},        {"int16", "i2"},   {"int32", "i4"},
    {"int64", "i8"},     {"uint8", "u1"},       {"uint16", "u2"},  {"uint32", "u4"},
    {"uint64", "u8"},    {"float16", "f2"},     {"float32", "f4"}, {"float64", "f8"},
    {"complex64", "c8"}, {"complex128", "c16"},
};

static const char *code_of(const struct dtype *dtype)
{
    for (size_t i = 0; i < COUNT(codes); i++)
        if (strcmp(codes[i].dtype, dtype->name) == 0)
            return codes[i].code;
    return NULL;
}

bool npy_has_dtype(const struct dtype *dtype)
{
    return code_of(dtype) != NULL;
}

void npy_add_header(struct text *out, const struct dtype *dtype, const int64_t *shape, int rank)
{
    AUTO_TEXT fields = {0};
    text_printf(&fields, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                dtype->size > 1 ? '<' : '|', code_of(dtype));
    text_add_integers(&fields, shape, (size_t)rank);
    text_add(&fields, rank == 1 ? ",), }" : "), }");
    size_t before = MAGIC_LENGTH + 2 + sizeof(uint16_t);
    text_repeat(&fields, ' ', ALIGNMENT - 1 - (before + fields.length) % ALIGNMENT);
    text_add(&fields, "\n");
    text_add_bytes(out, MAGIC "\x01", MAGIC_LENGTH + 2);
    text_add_bytes(out, (const char *)&(uint16_t){(uint16_t)fields.length}, sizeof(uint16_t));
    text_add(out, text_string(&fields));
    out->failed |= fields.failed;
}

static tpk_error *damaged(const char *why)
{
    return error_new(TPK_CORRUPT, "not a valid .npy file: %s", why);
}

/* The header's dictionary, without blanks and quotes, and without Python 2's L after numbers. */
static tpk_error *read_header(int descriptor, struct arena *arena, const char **ret, uint64_t *end)
{
    unsigned char start[MAGIC_LENGTH + 2 + sizeof(uint32_t)];
    if (pread(descriptor, start, sizeof(start), 0) != sizeof(start) ||
        memcmp(start, MAGIC, MAGIC_LENGTH) != 0)
        return damaged("it does not begin as one");
    unsigned version = start[MAGIC_LENGTH];
    size_t width = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t), length = 0, kept = 0;
    memcpy(&length, start + MAGIC_LENGTH + 2, width);
    if (version < 1 || version > 3 || length > MAX_HEADER)
        return damaged("its version is unknown, or its header too long");
    char *header = ARENA_NEW(arena, char, length + 1);
    if (!header)
        return error_no_memory();
    if (pread(descriptor, header, length, (off_t)(MAGIC_LENGTH + 2 + width)) != (ssize_t)length)
        return damaged("its header is cut short");
    for (size_t i = 0; i < length; i++)
        if (!strchr(" \t\n'\"L", header[i]))
            header[kept++] = header[i];
    header[kept] = '\0';
    *ret = header;
    *end = MAGIC_LENGTH + 2 + width + length;
    return NULL;
}

static const char *value_of(const char *header, const char *key)
{
    const char *found = strstr(header, key);
    return found ? found + strlen(key) : "";
}

static tpk_error *parse_dtype(const char *descr, tpk_tensor *tensor)
{
    if (!*descr)
        return damaged("its header has no dtype");
    tensor->byte_swapped = *descr == '>';
    descr += strchr("<>|=", *descr) != NULL;
    if (*descr == 'O')
        return error_new(TPK_INVALID, "it holds pickled objects, which are never loaded");
    for (size_t i = 0; i < COUNT(codes); i++)
        if (strcspn(descr, ",}") == strlen(codes[i].code) && starts_with(descr, codes[i].code))
            tensor->dtype = dtype_named(codes[i].dtype);
    return tensor->dtype ? NULL : error_new(TPK_INVALID, "its dtype is not a plain number");
}

/* Reads sizes with commas between them, and moves *text past them. */
static tpk_error *parse_shape(const char **text, struct arena *arena, int *rank,
                              const int64_t **ret)
{
    int64_t *sizes = ARENA_NEW(arena, int64_t, MAX_RANK);
    if (!sizes)
        return error_no_memory();
    for (*rank = 0; **text >= '0' && **text <= '9'; ++*rank) {
        if (*rank == MAX_RANK)
            return error_new(TPK_INVALID, "over %d dimensions", MAX_RANK);
        char *end;
        sizes[*rank] = strtoll(*text, &end, 10);
        *text = end + (*end == ',');
    }
    *ret = sizes;
    return NULL;
}

tpk_error *npy_read(int descriptor, const tpk_tensor *like, const tpk_tensor **ret)
{
    tpk_tensor file = {.arena = like->arena,
                       .target = like->target,
                       .space = SPACE_FILE,
                       .descriptor = descriptor};
    const char *header = "";
    TRY(read_header(descriptor, like->arena, &header, &file.data));
    TRY(parse_dtype(value_of(header, "descr:"), &file));
    const char *order = value_of(header, "fortran_order:"), *sizes = value_of(header, "shape:(");
    const int64_t *shape;
    int rank;
    TRY(parse_shape(&sizes, like->arena, &rank, &shape));
    if (*sizes != ')' || !(starts_with(order, "True") || starts_with(order, "False")))
        return damaged("its header lacks the shape or the order");
    TRY(tensor_set_shape(&file, rank, shape));
    struct stat status;
    if (fstat(descriptor, &status) != 0 ||
        file.numel > (status.st_size - (int64_t)file.data) / file.dtype->size)
        return damaged("it is shorter than its shape");
    int64_t *strides =
        *order == 'T' && file.numel ? ARENA_NEW(like->arena, int64_t, (size_t)rank) : NULL;
    for (int dim = 0; strides && dim < rank; dim++)
        strides[dim] = dim ? strides[dim - 1] * shape[dim - 1] : 1;
    tpk_tensor *tensor = NULL;
    TRY(tensor_over_memory(&file, &(struct strided){rank, shape, .strides = strides}, &tensor));
    *ret = tensor;
    return NULL;
}
