#include "mock_python.h"

#include <elf.h>
#include <string.h>

#include "frameworks/numpy/numpy.h"
#include "layout/layout_file.h"

enum {
    OBJECT_SIZE = 512, /* which is enough for any object, even a class */
    LOG_INDEX_BYTES = 3,
    FLOAT32_NUMBER = 11,
};

struct mock_python mock_python;

/* The least of an ELF file in which the class ndarray can be found. It has no symbols. */
struct small_elf {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[5];
    char names[32], text[16], rodata[16], data[OBJECT_SIZE];
};

#define SECTION(name_offset, type, member)                     \
    {                                                          \
        .sh_name = (name_offset), .sh_type = (type),           \
        .sh_addr = offsetof(struct small_elf, member),         \
        .sh_offset = offsetof(struct small_elf, member),       \
        .sh_size = sizeof(((struct small_elf *)NULL)->member), \
    }

static const struct small_elf small_elf = {
    .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_DYN,
               .e_machine = EM_X86_64,
               .e_version = EV_CURRENT,
               .e_phoff = offsetof(struct small_elf, segment),
               .e_shoff = offsetof(struct small_elf, sections),
               .e_ehsize = sizeof(Elf64_Ehdr),
               .e_phentsize = sizeof(Elf64_Phdr),
               .e_phnum = 1,
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = 5,
               .e_shstrndx = 1},
    .segment = {PT_LOAD, PF_R | PF_W, .p_filesz = sizeof(small_elf), .p_memsz = sizeof(small_elf)},
    .sections = {{0},
                 SECTION(0, SHT_STRTAB, names),
                 SECTION(1, SHT_PROGBITS, text),
                 SECTION(7, SHT_PROGBITS, rodata),
                 SECTION(15, SHT_PROGBITS, data)},
    .names = "\0.text\0.rodata\0.data",
    .rodata = NUMPY_ARRAY_CLASS,
};

/* Adds a module whose file is in mock_folder(), and gives the address at which it is loaded. */
static uint64_t load_file(const char *name)
{
    uint64_t loaded = mock_copy(&small_elf, sizeof(small_elf));
    mock_add_module(mock_file(name, &small_elf, sizeof(small_elf)),
                    loaded + offsetof(struct small_elf, text));
    return loaded;
}

void py_set(uint64_t object, enum python_want member, uint64_t value)
{
    mock_set_member(&mock_python.layout, member, object, value);
}

static uint64_t size_of(enum python_want member)
{
    return layout_size(&mock_python.layout, member);
}

static uint64_t make_object(uint64_t address, uint64_t type)
{
    py_set(address, PY_REFCOUNT, 1);
    py_set(address, PY_TYPE, type);
    return address;
}

uint64_t py_instance(uint64_t type)
{
    return make_object(mock_allocate(OBJECT_SIZE), type);
}

uint64_t py_class(const char *name, uint64_t base)
{
    uint64_t class = py_instance(mock_python.type);
    py_set(class, PY_TYPE_NAME, mock_string(name));
    py_set(class, PY_TYPE_BASE, base);
    return class;
}

void mock_load_python(const char *release, const char *executable)
{
    struct mock_python *python = &mock_python;
    ASSERT_OK(layout_init(&python->layout, &python_library.schema));
    ASSERT_OK(layout_load(&python->layout,
                          arena_printf(&mock.arena, "layouts/python-%s.layout", release)));
    python->object = py_class("object", 0);
    python->type = py_class("type", python->object);
    py_set(python->object, PY_TYPE, python->type);
    py_set(python->type, PY_TYPE, python->type);
    python->dict = py_class("dict", python->object);
    python->str = py_class("str", python->object);
    py_set(python->dict, PY_TYPE_SIZE, size_of(PY_DICT));
    py_set(python->str, PY_TYPE_SIZE, size_of(PY_WIDE) + sizeof(uint64_t));
    load_file(executable);
    mock_add_symbol("PyDict_Type", python->dict);
    mock_add_symbol("PyUnicode_Type", python->str);
}

void mock_end_python(void)
{
    layout_deinit(&mock_python.layout);
    layout_deinit(&mock_python.numpy_layout);
    mock_python = (struct mock_python){0};
    mock_end();
}

void py_set_subclasses(uint64_t type, const uint64_t *subclasses, size_t count)
{
    struct dict_item *items = ARENA_NEW(&mock.arena, struct dict_item, count);
    for (size_t i = 0; i < count; i++) {
        items[i] = (struct dict_item){i + 1, py_instance(mock_python.object)};
        py_set(items[i].value, PY_WEAK_TARGET, subclasses[i]);
    }
    py_set(type, PY_TYPE_SUBCLASSES, py_dict(GENERAL_KEYS, items, count));
}

static uint64_t make_string(const void *characters, size_t length, size_t width, bool is_ascii)
{
    uint64_t head = size_of(is_ascii ? PY_ASCII : PY_WIDE),
             string = make_object(mock_allocate(head + (length + 1) * width), mock_python.str);
    py_set(string, PY_STRING_LENGTH, length);
    py_set(string, PY_STRING_WIDTH, width);
    py_set(string, PY_STRING_IS_COMPACT, true);
    py_set(string, PY_STRING_IS_ASCII, is_ascii);
    memcpy(mock_at(string + head), characters, length * width);
    return string;
}

uint64_t py_ascii(const char *text)
{
    return make_string(text, strlen(text), 1, true);
}

uint64_t py_wide(const void *characters, size_t length, size_t width)
{
    return make_string(characters, length, width, false);
}

uint64_t py_dict(enum dict_form form, const struct dict_item *items, size_t count)
{
    const struct layout *layout = &mock_python.layout;
    bool is_short = form != GENERAL_KEYS && layout_has(layout, PY_SHORT_ENTRY);
    uint64_t entry_size = size_of(is_short ? PY_SHORT_ENTRY : PY_ENTRY),
             first_entry = layout_offset(layout, PY_KEYS_INDICES) + (1 << LOG_INDEX_BYTES),
             keys = mock_allocate(first_entry + count * entry_size),
             values = mock_allocate(OBJECT_SIZE + count * sizeof(uint64_t)), used = 0;
    py_set(keys, PY_KEYS_SLOTS, 1 << LOG_INDEX_BYTES);
    py_set(keys, PY_KEYS_LOG_INDEX_BYTES, LOG_INDEX_BYTES);
    py_set(keys, PY_KEYS_KIND, form);
    py_set(keys, PY_KEYS_COUNT, count);
    py_set(values, PY_VALUES_CAPACITY, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t entry = keys + first_entry + i * entry_size;
        py_set(entry, is_short ? PY_SHORT_ENTRY_KEY : PY_ENTRY_KEY, items[i].key);
        if (form == SHARED_KEYS)
            mock_set_word(values + layout_offset(layout, PY_VALUES_ITEMS) + i * sizeof(uint64_t),
                          items[i].value);
        else
            py_set(entry, is_short ? PY_SHORT_ENTRY_VALUE : PY_ENTRY_VALUE, items[i].value);
        used += items[i].value != 0;
    }
    uint64_t dict = py_instance(mock_python.dict);
    py_set(dict, PY_DICT_USED, used);
    py_set(dict, PY_DICT_KEYS, keys);
    py_set(dict, PY_DICT_VALUES, form == SHARED_KEYS ? values : 0);
    return dict;
}

uint64_t py_keys_of(uint64_t dict)
{
    uint64_t keys;
    memcpy(&keys, mock_at(dict + layout_offset(&mock_python.layout, PY_DICT_KEYS)), sizeof(keys));
    return keys;
}

void mock_load_numpy(void)
{
    struct mock_python *python = &mock_python;
    ASSERT_OK(layout_init(&python->numpy_layout, &numpy_framework.layouts->schema));
    ASSERT_OK(layout_load(&python->numpy_layout, "layouts/numpy-1.layout"));
    uint64_t loaded = load_file("core/" NUMPY_MODULE "so");
    python->ndarray = make_object(loaded + offsetof(struct small_elf, data), python->type);
    py_set(python->ndarray, PY_TYPE_NAME, loaded + offsetof(struct small_elf, rodata));
    py_set(python->ndarray, PY_TYPE_BASE, python->object);
    python->dtype = py_class("numpy.dtype", python->object);
}

uint64_t numpy_floats(uint64_t class, uint64_t data, int64_t count)
{
    const struct layout *layout = &mock_python.numpy_layout;
    const int64_t size_and_stride[] = {count, sizeof(float)};
    uint64_t array = py_instance(class), dtype = py_instance(mock_python.dtype),
             sizes = mock_copy(size_and_stride, sizeof(size_and_stride));
    mock_set_member(layout, KIND, dtype, 'f');
    mock_set_member(layout, BYTE_ORDER_MARK, dtype, '=');
    mock_set_member(layout, NUMBER, dtype, FLOAT32_NUMBER);
    mock_set_member(layout, ITEM_SIZE, dtype, sizeof(float));
    mock_set_member(layout, DATA, array, data);
    mock_set_member(layout, RANK, array, 1);
    mock_set_member(layout, SHAPE, array, sizes);
    mock_set_member(layout, STRIDES, array, sizes + sizeof(int64_t));
    mock_set_member(layout, DESCR, array, dtype);
    return array;
}
