#include "frameworks/numpy/numpy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum {
    MAX_DIMS = 64,
    MAX_VERSION_FILE = 1 << 16,
    FIRST_USER_TYPE = 256,
};

static const struct want wants[] = {
    [ARRAY] = {0, "tagPyArrayObject_fields", ".", REQUIRED},
    [ARRAY_TYPE] = {0, "tagPyArrayObject_fields", "ob_base.ob_type", REQUIRED},
    [DATA] = {0, "tagPyArrayObject_fields", "data", REQUIRED},
    [RANK] = {0, "tagPyArrayObject_fields", "nd", REQUIRED},
    [SHAPE] = {0, "tagPyArrayObject_fields", "dimensions", REQUIRED},
    [STRIDES] = {0, "tagPyArrayObject_fields", "strides", REQUIRED},
    [DESCR] = {0, "tagPyArrayObject_fields", "descr", REQUIRED},
    [DTYPE] = {0, "tagPyArrayObject_fields", "descr->.", REQUIRED},
    [SCALAR_TYPE] = {0, "tagPyArrayObject_fields", "descr->typeobj", REQUIRED},
    [KIND] = {0, "tagPyArrayObject_fields", "descr->kind", REQUIRED},
    [BYTE_ORDER_MARK] = {0, "tagPyArrayObject_fields", "descr->byteorder", REQUIRED},
    [NUMBER] = {0, "tagPyArrayObject_fields", "descr->type_num", REQUIRED},
    [ITEM_SIZE] = {0, "tagPyArrayObject_fields", "descr->elsize", REQUIRED},
};

/* A free-threaded or tracing Python moves every member. */
static tpk_error *fits(const struct layout *layout, void *python)
{
    if (layout_offset(layout, ARRAY_TYPE) ==
        layout_offset(&((struct python *)python)->layout, PY_TYPE))
        return NULL;
    return error_new(TPK_NO_LAYOUT, "this Python's objects have another header");
}

static const struct library layouts = {
    "numpy", {wants, COUNT(wants), (const char *const[]){NULL}}, "arrayobject", fits};

/* The module is in numpy/core up to 1.26. Since then, numpy/version.py tells. */
static tpk_error *find_release(const struct module *module, struct arena *arena, const char **ret)
{
    static const char marker[] = "\nversion = \"";
    const char *folder = path_directory(arena, module->path);
    *ret = strcmp(path_base(folder), "core") == 0 ? "1" : NULL;
    AUTO_TEXT text = {0};
    if (!*ret)
        TRY(error_keep_fatal(
            file_read(arena_printf(arena, "%s/../version.py", folder), MAX_VERSION_FILE, &text)));
    const char *found = strstr(text_string(&text), marker);
    if (found)
        *ret = arena_printf(arena, "%ld", strtol(found + strlen(marker), NULL, 10));
    return arena_check(arena);
}

tpk_error *numpy_need_layout(const struct reader *reader, const struct module *module)
{
    const char *release = NULL;
    if (!reader->own->layout.fields)
        TRY(find_release(module, reader->arena, &release));
    return reader_need_layout(reader, &layouts, module, release);
}

/* Also gives the name of the array's class, if that is a subclass. */
static tpk_error *expect_array(const struct reader *reader, uint64_t address, const char **subclass)
{
    const struct module *module = NULL;
    uint64_t base = 0, type;
    TRY(target_module_named(reader->target, NUMPY_MODULE, &module));
    if (module) {
        TRY(error_keep_fatal(python_need(reader->python)));
        if (reader->python->layout.fields)
            TRY(error_keep_fatal(
                python_ancestor_named(&reader->python->types, address, NUMPY_ARRAY_CLASS, &base)));
    }
    if (!base)
        return error_new(TPK_NOT_FOUND, "no NumPy array at 0x%" PRIx64, address);
    TRY(numpy_need_layout(reader, module));
    TRY(member_read(reader->target, &reader->own->layout, ARRAY_TYPE, address, &type));
    return type == base ? NULL
                        : python_type_name(&reader->python->types, type, reader->arena, subclass);
}

static tpk_error *read_dtype(const struct reader *reader, uint64_t address, tpk_tensor *like)
{
    static const struct {
        char kind;
        bool sized;
        const char *name;
    } kinds[] = {
        {'b', false, "bool"},       {'i', true, "int"},         {'u', true, "uint"},
        {'f', true, "float"},       {'c', true, "complex"},     {'O', false, "object"},
        {'S', false, "bytes"},      {'U', false, "str"},        {'T', false, "str"},
        {'V', false, "structured"}, {'M', false, "datetime64"}, {'m', false, "timedelta64"}};
    struct record dtype;
    TRY(record_read(&dtype, reader->target, &reader->own->layout, DTYPE, address));
    int64_t size = record_signed(&dtype, ITEM_SIZE), number = record_signed(&dtype, NUMBER);
    const char *name = NULL;
    for (size_t i = 0; i < COUNT(kinds); i++)
        if ((uint64_t)kinds[i].kind == record_unsigned(&dtype, KIND) && size >= 0 &&
            size < INT32_MAX)
            name = kinds[i].sized
                       ? arena_printf(reader->arena, "%s%" PRId64, kinds[i].name, 8 * size)
                       : kinds[i].name;
    /* Such as bfloat16, from ml_dtypes. */
    if (number >= FIRST_USER_TYPE || number < 0)
        TRY(python_type_name(&reader->python->types, record_unsigned(&dtype, SCALAR_TYPE),
                             reader->arena, &name));
    like->dtype = dtype_or_undecoded(name ? name : "", reader->arena);
    if (!name || (like->dtype->size && like->dtype->size != size))
        return error_new(TPK_CORRUPT, "no dtype at 0x%" PRIx64, address);
    like->byte_swapped = record_unsigned(&dtype, BYTE_ORDER_MARK) == '>' && like->dtype->size > 1;
    return NULL;
}

tpk_error *numpy_read_at(const struct reader *reader, uint64_t address, struct object *ret)
{
    static const struct family family = {.name = NUMPY_ARRAY_CLASS};
    const char *subclass = NULL;
    TRY(expect_array(reader, address, &subclass));
    struct record array;
    uint64_t references;
    TRY(record_read(&array, reader->target, &reader->own->layout, ARRAY, address));
    /* The allocator links a freed object to the next by this word. */
    TRY(target_read_word(reader->target,
                         address + layout_offset(&reader->python->layout, PY_REFCOUNT),
                         &references));
    if (references == 0 || references > INT32_MAX)
        return error_new(TPK_CORRUPT, "the array at 0x%" PRIx64 " was freed", address);
    int64_t rank = record_signed(&array, RANK), *shape = NULL, *strides = NULL;
    if (rank > MAX_DIMS)
        return error_new(TPK_CORRUPT, "absurd rank %" PRId64, rank);
    tpk_tensor like = {.family = &family, .data = record_unsigned(&array, DATA)}, *tensor = NULL;
    TRY(reader_dims(reader, record_unsigned(&array, SHAPE), rank, sizeof(int64_t), &shape));
    TRY(reader_dims(reader, record_unsigned(&array, STRIDES), rank, sizeof(int64_t), &strides));
    TRY(read_dtype(reader, record_unsigned(&array, DESCR), &like));
    TRY(reader_make(reader, like, &(struct strided){(int)rank, shape, strides, true, NULL}, ret,
                    &tensor));
    if (subclass)
        tensor_add_text(tensor, IN_BRIEF, "subclass", subclass);
    tensor_add_address(tensor, "address", address);
    return arena_check(reader->arena);
}

const struct framework numpy_framework = {
    .name = "numpy",
    .title = "NumPy",
    .read_at = numpy_read_at,
    .prints_python_objects = true,
    .arrays = &numpy_arrays,
    .layouts = &layouts,
};
