#include "frameworks/numpy/numpy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "target/journal.h"

#define MAIN_HEADER "numpy/ndarraytypes.h"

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
    [BASE] = {0, "tagPyArrayObject_fields", "base", OPTIONAL},
};

/* What the checks of a layout need to know. */
struct loaded_numpy {
    const struct reader *reader;
    const struct module *module;
};

/* A free-threaded or tracing Python has a longer object header, which moves every member. */
static tpk_error *fits(const struct layout *layout, void *context)
{
    const struct loaded_numpy *numpy = context;
    if (layout_offset(layout, ARRAY_TYPE) == layout_offset(&numpy->reader->python->layout, PY_TYPE))
        return NULL;
    return error_new(TPK_NO_LAYOUT, "this Python's objects have another header");
}

static tpk_error *expect_size(const struct loaded_numpy *numpy, const char *class_name,
                              uint64_t expected)
{
    const struct reader *reader = numpy->reader;
    uint64_t class = 0, size = 0;
    TRY(numpy_find_class(reader, numpy->module, class_name, &class));
    TRY(member_read(reader->target, &reader->python->layout, PY_TYPE_SIZE, class, &size));
    if (size == expected)
        return NULL;
    return error_new(TPK_NO_LAYOUT, "its headers disagree with the process about the size of %s",
                     class_name);
}

/* A class records the size of its instances, which the build's own headers must match exactly. A
 * shipped layout cannot be held to this, since minor releases append members. */
static tpk_error *confirm_probe(const struct layout *layout, void *context)
{
    TRY(expect_size(context, NUMPY_ARRAY_CLASS, layout_size(layout, ARRAY)));
    return expect_size(context, "numpy.dtype", layout_size(layout, DTYPE));
}

static const struct library layouts = {
    "numpy", {wants, COUNT(wants), (const char *const[]){NULL}}, "arrayobject", fits};

/* Gives the major release of the module at `path`, or NULL. The module is in numpy/core up to 1.26.
 * In later releases it is in numpy/_core, and numpy/version.py tells which one it is. */
static tpk_error *find_release(const char *path, struct arena *arena, const char **ret)
{
    static const char marker[] = "\nversion = \"";
    const char *folder = path_directory(arena, path);
    *ret = strcmp(path_base(folder), "core") == 0 ? "1" : NULL;
    AUTO_TEXT text = {0};
    if (!*ret)
        TRY(error_drop_unless_fatal(
            file_read(arena_printf(arena, "%s/../version.py", folder), MAX_VERSION_FILE, &text)));
    const char *found = strstr(text_string(&text), marker);
    long major = found ? strtol(found + strlen(marker), NULL, 10) : 0;
    /* A lower number would come from a NumPy 1 that was installed over the loaded one. */
    if (major >= 2)
        *ret = arena_printf(arena, "%ld", major);
    return arena_check(arena);
}

/* The module's name has a tag such as ".cpython-313t-", whose headers are in "python3.13t". */
static const char *python_headers_for(const char *path, struct arena *arena)
{
    static const char marker[] = ".cpython-3";
    const char *tag = strstr(path_base(path), marker);
    if (!tag)
        return NULL;
    tag += strlen(marker);
    return arena_printf(arena, "python3.%.*s", (int)strspn(tag, "0123456789dmt"), tag);
}

static tpk_error *describe(struct installation *install, const struct elf_file *file,
                           bool is_replaced, struct arena *arena)
{
    if (!elf_file_symbol(file, "PyInit__multiarray_umath", &(struct tpk_symbol){0}) &&
        !elf_file_symbol(file, "PyModExport__multiarray_umath", &(struct tpk_symbol){0}))
        return error_new(TPK_NOT_FOUND, "%s is not NumPy's _multiarray_umath", install->library);
    if (is_replaced)
        return NULL;
    const char *headers =
        arena_printf(arena, "%s/include", path_directory(arena, install->library));
    if (file_exists(arena_printf(arena, "%s/" MAIN_HEADER, headers)))
        install->include_dir = headers;
    install->python_headers = python_headers_for(install->library, arena);
    return find_release(install->library, arena, &install->release);
}

#define MODULE_FILE NUMPY_MODULE "*so"

static const struct probe_recipe recipe = {
    .name = "numpy",
    .title = "NumPy",
    .schema = &layouts.schema,
    .main_class = ARRAY,
    .parts = &(const struct part_info){"core", true, MAIN_HEADER, "arrayobject"},
    .part_count = 1,
    .file_prefix = NUMPY_MODULE,
    .file_patterns =
        (const char *const[]){
            MODULE_FILE,
            "*core/" MODULE_FILE,
            "numpy/*core/" MODULE_FILE,
            "lib*/python3*/*-packages/numpy/*core/" MODULE_FILE,
            NULL,
        },
    .python_package = "numpy",
    .describe = describe,
    /* By default, the headers of NumPy 2 hide the members whose place differs in NumPy 1. */
    .preamble = "#define NPY_TARGET_VERSION NPY_API_VERSION\n",
    .earlier_members_hashes = (const char *const[]){"44d13f59", NULL},
};

tpk_error *numpy_need_layout(const struct reader *reader, const struct module *module)
{
    struct loaded_numpy numpy = {reader, module};
    struct library_instance instance = {
        .module = module, .context = &numpy, .recipe = &recipe, .confirm_probe = confirm_probe};
    if (!reader->own->layout.fields)
        TRY(find_release(module->path, reader->arena, &instance.release));
    return reader_need_layout(reader, &layouts, instance);
}

/* Also gives the name of the array's class, if that is a subclass. */
static tpk_error *expect_array(const struct reader *reader, uint64_t address, const char **subclass)
{
    const struct module *module = NULL;
    uint64_t base = 0, type;
    TRY(target_module_named(reader->target, NUMPY_MODULE, &module));
    if (module) {
        TRY(error_drop_unless_fatal(python_need(reader->python)));
        if (reader->python->layout.fields)
            TRY(error_drop_unless_fatal(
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
    /* The reference count comes before the type, and is read apart. */
    journal_excuse(reader->target->journal, array.bytes, 0,
                   layout_offset(&reader->own->layout, ARRAY_TYPE));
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
    .probe = &recipe,
};
