#include "import/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "import/parse_json.h"
#include "tensor/view.h"

#define NOT_VALID "not a valid .safetensors file: "
#define DAMAGED(...) error_new(TPK_CORRUPT, NOT_VALID __VA_ARGS__)

enum {
    /* This is room for over 100,000 tensors. The parsed header is all that we keep in memory. */
    MAX_HEADER = 16 << 20,
};

static const struct {
    const char *code, *dtype;
} codes[] = {
    {"BOOL", "bool"},
    {"I8", "int8"},
    {"I16", "int16"},
    {"I32", "int32"},
    {"I64", "int64"},
    {"U8", "uint8"},
    {"U16", "uint16"},
    {"U32", "uint32"},
    {"U64", "uint64"},
    {"F16", "float16"},
    {"BF16", "bfloat16"},
    {"F32", "float32"},
    {"F64", "float64"},
    {"C64", "complex64"},
    {"F8_E5M2", "float8_e5m2"},
    {"F8_E4M3", "float8_e4m3fn"},
    {"F8_E5M2FNUZ", "float8_e5m2fnuz"},
    {"F8_E4M3FNUZ", "float8_e4m3fnuz"},
    {"F8_E8M0", "float8_e8m0fnu"},
    {"F4", "float4_e2m1fn_x2"},
};

/* What the header says of one tensor. The offsets count from the end of the header. */
struct entry {
    const char *key, *code;
    json_t *shape;
    json_int_t begin, end;
};

static const struct dtype *dtype_of(const char *code)
{
    for (size_t i = 0; i < COUNT(codes); i++)
        if (strcmp(codes[i].code, code) == 0)
            return dtype_named(codes[i].dtype);
    return NULL;
}

/* The caller releases *ret, also after a failure. `end` gets the offset that follows the header. */
static tpk_error *read_header(int descriptor, json_t **ret, uint64_t *end)
{
    uint64_t length;
    char first;
    if (!file_read_at(descriptor, 0, &length, sizeof(length)) ||
        !file_read_at(descriptor, sizeof(length), &first, 1) || length == 0 || length > UINT32_MAX)
        return DAMAGED("it does not begin as one");
    if (length > MAX_HEADER)
        return first == '{' ? error_new(TPK_INVALID, "its header is over %d MiB", MAX_HEADER >> 20)
                            : DAMAGED("it does not begin as one");
    AUTO_FREE char *text = malloc(length);
    if (!text)
        return error_no_memory();
    if (!file_read_at(descriptor, sizeof(length), text, length))
        return DAMAGED("its header is cut short");
    tpk_error *error = parse_json(text, length, ret);
    if (error)
        return error_replace(error, TPK_CORRUPT, NOT_VALID "its header is not JSON: %s",
                             tpk_error_message(error));
    if (!json_is_object(*ret))
        return DAMAGED("its header is not a JSON object");
    *end = sizeof(length) + length;
    return NULL;
}

static tpk_error *parse_entry(const char *key, const json_t *fields, struct entry *ret)
{
    const json_t *offsets = json_object_get(fields, "data_offsets");
    const json_t *begin = json_array_get(offsets, 0), *end = json_array_get(offsets, 1);
    *ret = (struct entry){.key = key,
                          .code = json_string_value(json_object_get(fields, "dtype")),
                          .shape = json_object_get(fields, "shape"),
                          .begin = json_integer_value(begin),
                          .end = json_integer_value(end)};
    if (!ret->code || !json_is_array(ret->shape))
        return DAMAGED("'%.200s' lacks a dtype or a shape", key);
    if (json_array_size(offsets) != 2 || !json_is_integer(begin) || !json_is_integer(end) ||
        ret->begin < 0 || ret->end < ret->begin)
        return DAMAGED("'%.200s' has impossible offsets", key);
    return NULL;
}

/* Checks the place of every tensor, since bytes lost or gained anywhere may have moved the one that
 * we want. The format allows no gaps, so the tensors must add up to `data_size`. */
static tpk_error *parse_entries(json_t *header, int64_t data_size, struct array *entries)
{
    int64_t unclaimed = data_size;
    const char *key;
    json_t *fields;
    json_object_foreach(header, key, fields)
    {
        if (strcmp(key, "__metadata__") == 0)
            continue;
        struct entry entry;
        TRY(parse_entry(key, fields, &entry));
        if (entry.end > data_size)
            return DAMAGED("it is cut short, before the end of '%.200s'", key);
        unclaimed -= entry.end - entry.begin;
        if (unclaimed < 0)
            return DAMAGED("its tensors overlap");
        TRY(array_append(entries, &entry, 1, sizeof(entry)));
    }
    if (unclaimed)
        return DAMAGED("%" PRId64 " of its bytes belong to no tensor", unclaimed);
    return NULL;
}

static tpk_error *set_shape(tpk_tensor *tensor, const struct entry *entry)
{
    size_t rank = json_array_size(entry->shape);
    if (rank > MAX_RANK)
        return error_new(TPK_INVALID, "'%.200s' has over %d dimensions", entry->key, MAX_RANK);
    int64_t *shape = ARENA_NEW(tensor->arena, int64_t, rank);
    TRY(arena_check(tensor->arena));
    for (size_t dim = 0; dim < rank; dim++) {
        const json_t *size = json_array_get(entry->shape, dim);
        shape[dim] = json_integer_value(size);
        if (!json_is_integer(size) || shape[dim] < 0)
            return DAMAGED("'%.200s' has an impossible shape", entry->key);
    }
    /* The file counts 4-bit numbers, whereas an element of PyTorch's dtype is a pair of them. */
    if (strcmp(entry->code, "F4") == 0) {
        if (rank == 0 || shape[rank - 1] % 2)
            return error_new(TPK_INVALID, "the rows of '%.200s' are not whole bytes", entry->key);
        shape[rank - 1] /= 2;
    }
    return tensor_set_shape(tensor, (int)rank, shape);
}

/* An open file, whose entries point into its header. */
struct directory {
    json_t *header;
    struct array entries;
    tpk_tensor like; /* its data is the end of the header */
};

static void directory_free(struct directory *directory)
{
    json_decref(directory->header);
    array_free(&directory->entries);
}

static tpk_error *read_directory(int descriptor, const tpk_tensor *like, struct directory *ret)
{
    ret->like = (tpk_tensor){.arena = like->arena,
                             .target = like->target,
                             .space = SPACE_FILE,
                             .descriptor = descriptor};
    TRY(read_header(descriptor, &ret->header, &ret->like.data));
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_from_errno("its size is unknown");
    return parse_entries(ret->header, status.st_size - (int64_t)ret->like.data, &ret->entries);
}

static tpk_error *make_tensor(const struct directory *directory, struct entry entry,
                              const tpk_tensor **ret)
{
    tpk_tensor file = directory->like;
    file.data += (uint64_t)entry.begin;
    file.dtype = dtype_of(entry.code);
    if (!file.dtype)
        return error_new(TPK_INVALID, "'%.200s' has the dtype %.40s, which is not decoded",
                         entry.key, entry.code);
    TRY(set_shape(&file, &entry));
    int64_t size;
    if (__builtin_mul_overflow(file.numel, file.dtype->size, &size) ||
        size != entry.end - entry.begin)
        return DAMAGED("the shape of '%.200s' does not fit its %lld bytes", entry.key,
                       entry.end - entry.begin);
    tpk_tensor *tensor = NULL;
    TRY(tensor_over_memory(&file, &(struct strided){file.rank, .shape = file.shape}, &tensor));
    *ret = tensor;
    return NULL;
}

tpk_error *safetensors_read(int descriptor, struct key_search *search, const tpk_tensor *like,
                            const tpk_tensor **ret)
{
    CLEANUP(directory_free) struct directory directory = {0};
    struct entry chosen = {.key = "", .code = ""};
    TRY(read_directory(descriptor, like, &directory));
    FOR_EACH (struct entry, entry, &directory.entries)
        if (key_search_offer(search, entry->key))
            chosen = *entry;
    TRY(key_search_finish(search));
    return make_tensor(&directory, chosen, ret);
}

tpk_error *safetensors_list(int descriptor, const tpk_tensor *like, struct array *entries)
{
    CLEANUP(directory_free) struct directory directory = {0};
    TRY(read_directory(descriptor, like, &directory));
    FOR_EACH (struct entry, entry, &directory.entries) {
        struct file_entry listed = {.key = arena_copy(like->arena, entry->key)};
        TRY(arena_keep_cause(like->arena, make_tensor(&directory, *entry, &listed.tensor),
                             &listed.problem));
        TRY(array_append(entries, &listed, 1, sizeof(listed)));
    }
    return arena_check(like->arena);
}
