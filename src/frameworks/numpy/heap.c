/* Finding NumPy's live arrays in the heap, by the addresses of ndarray and of its subclasses. */
#include <stdlib.h>
#include <string.h>

#include "frameworks/numpy/numpy.h"

enum {
    MAX_SECTION = 1 << 26,
};

/* Gives a copy of the section as it is in the process, which the caller frees. */
static tpk_error *read_section(struct target *target, const struct elf_file *file, uint64_t bias,
                               const char *name, struct address_range *place, char **ret)
{
    GElf_Shdr header;
    if (!elf_file_section(file, name, &header) || header.sh_size > MAX_SECTION)
        return error_new(TPK_CORRUPT, "NumPy's module has no usable %s section", name);
    *place = (struct address_range){bias + header.sh_addr, bias + header.sh_addr + header.sh_size};
    *ret = malloc(header.sh_size + 1);
    return *ret ? target_read_constant(target, place->start, *ret, header.sh_size)
                : error_no_memory();
}

/* NumPy does not export the class. It is the object in the module's data that has its name. */
tpk_error *numpy_find_class(const struct reader *reader, const struct module *module,
                            const char *class_name, uint64_t *ret)
{
    size_t name_size = strlen(class_name) + 1;
    const struct python_types *types = &reader->python->types;
    AUTO_ELF file = ELF_FILE_CLOSED;
    AUTO_FREE char *data = NULL, *constants = NULL;
    struct address_range of_data = {0}, of_constants = {0};
    uint64_t bias = 0, metatype = 0;
    TRY(module_open(reader->target, module, &file, &bias));
    TRY(read_section(reader->target, &file, bias, ".data", &of_data, &data));
    TRY(read_section(reader->target, &file, bias, ".rodata", &of_constants, &constants));
    for (uint64_t at = 0, name; at + sizeof(name) <= of_data.end - of_data.start;
         at += sizeof(name)) {
        memcpy(&name, data + at, sizeof(name));
        if (name < of_constants.start || name >= of_constants.end ||
            of_constants.end - name < name_size ||
            memcmp(constants + (name - of_constants.start), class_name, name_size) != 0)
            continue;
        *ret = of_data.start + at - types->name_offset;
        TRY(error_drop_unless_fatal(python_ancestor_named(types, *ret, "type", &metatype)));
        if (metatype)
            return NULL;
    }
    return error_new(TPK_NO_LAYOUT, "the class %s was not found", class_name);
}

static tpk_error *add_words(const struct reader *reader, struct inventory *inventory,
                            struct array *words)
{
    (void)inventory;
    const struct module *module = NULL;
    uint64_t class = 0;
    TRY(target_module_named(reader->target, NUMPY_MODULE, &module));
    if (!module)
        return error_mark_missing_object(error_new(TPK_NOT_FOUND, "NumPy is not loaded"));
    TRY(python_need(reader->python));
    TRY(numpy_need_layout(reader, module));
    TRY(numpy_find_class(reader, module, NUMPY_ARRAY_CLASS, &class));
    return python_type_and_subclasses(reader->python, class, words);
}

/* The address of a class is also in tuples, dicts and other classes. In an array, the strides
 * follow the sizes in one allocation, and the descriptor is a dtype. */
static tpk_error *is_live_array(const struct reader *reader, uint64_t address, bool *ret)
{
    struct record array;
    uint64_t references, dtype_class = 0;
    TRY(record_read(&array, reader->target, &reader->own->layout, ARRAY, address));
    int64_t rank = record_signed(&array, RANK);
    uint64_t sizes = record_unsigned(&array, SHAPE);
    if (rank < 0 || record_unsigned(&array, STRIDES) != sizes + (uint64_t)rank * sizeof(int64_t))
        return NULL;
    /* In a freed object, this word is 0 or the allocator's link to the next. */
    TRY(target_read_word(reader->target,
                         address + layout_offset(&reader->python->layout, PY_REFCOUNT),
                         &references));
    if (references == 0 || references > INT32_MAX || address % sizeof(address))
        return NULL;
    TRY(python_ancestor_named(&reader->python->types, record_unsigned(&array, DESCR), "numpy.dtype",
                              &dtype_class));
    *ret = dtype_class != 0;
    return NULL;
}

static tpk_error *recognise(const struct reader *reader, struct hit hit, uint64_t *ret)
{
    uint64_t address = hit.address - reader->python->types.type_offset;
    bool is_live = false;
    TRY(error_drop_unless_fatal(is_live_array(reader, address, &is_live)));
    *ret = is_live ? address : 0;
    return NULL;
}

static tpk_error *open_array(const struct reader *reader, uint64_t address, const tpk_tensor **ret)
{
    struct object array;
    TRY(numpy_read_at(reader, address, &array));
    *ret = array.tensor;
    return NULL;
}

/* An array does not record the buffer that it views, so its memory is what its elements span. That
 * is worked out from the array itself, since a tensor of an undecoded dtype has no element size. */
static tpk_error *measure(const struct reader *reader, const tpk_tensor *tensor,
                          struct entry *entry)
{
    struct record array, dtype;
    int64_t *strides = NULL;
    TRY(record_read(&array, reader->target, &reader->own->layout, ARRAY, entry->address));
    TRY(record_read(&dtype, reader->target, &reader->own->layout, DTYPE,
                    record_unsigned(&array, DESCR)));
    TRY(reader_dims(reader, record_unsigned(&array, STRIDES), tensor->rank, sizeof(int64_t),
                    &strides));
    struct extent extent = {0, record_signed(&dtype, ITEM_SIZE)};
    bool is_sane =
        extent.high >= 0 && !__builtin_mul_overflow(tensor->numel, extent.high, &entry->bytes);
    for (int dim = 0; dim < tensor->rank && is_sane; dim++)
        is_sane = extent_widen(&extent, tensor->shape[dim], strides[dim]);
    uint64_t data = record_unsigned(&array, DATA);
    entry->lacks_storage = !is_sane || !data;
    if (!entry->lacks_storage)
        entry->memory =
            (struct address_range){data + (uint64_t)extent.low, data + (uint64_t)extent.high};
    return NULL;
}

static tpk_error *describe(const struct reader *reader, const tpk_tensor *tensor,
                           struct inventory *inventory, struct entry *entry)
{
    const char *subclass = tensor_attribute(tensor, "subclass");
    entry->kind = subclass ? inventory_keep(inventory, subclass) : NULL;
    entry->device = entry->memory_device = "cpu";
    entry->python = entry->address;
    entry->is_held_by_python = true;
    return tensor->numel ? measure(reader, tensor, entry) : NULL;
}

static tpk_error *lender_of(const struct reader *reader, uint64_t object, uint64_t *ret)
{
    const struct module *module;
    if (!reader->own->layout.fields) {
        TRY(target_module_named(reader->target, NUMPY_MODULE, &module));
        TRY(module ? numpy_need_layout(reader, module)
                   : error_new(TPK_NOT_FOUND, "NumPy is not loaded"));
    }
    return member_read(reader->target, &reader->own->layout, BASE, object, ret);
}

const struct array_source numpy_arrays = {
    .noun = "NumPy's arrays",
    .array_classes = (const char *const[]){NUMPY_ARRAY_CLASS, NULL},
    .lender_of = lender_of,
    .add_words = add_words,
    .recognise = recognise,
    .open = open_array,
    .describe = describe,
};
