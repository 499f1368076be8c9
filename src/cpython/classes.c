#include "cpython/classes.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_ANCESTORS = 256,
    MAX_FIELDS = 4096,
    MAX_INSTANCE_SIZE = 1 << 20,
    MOST_BYTES_SEARCHED = 512, /* of a struct, for the pointers that have no name */
    WORD = 8,
    NO_CLASS = 1, /* what python->classes has for an address that was found to hold none */

    /* Bits of tp_flags. */
    INLINE_VALUES = 1 << 2,
    MANAGED_DICT = 1 << 4,
    HEAP_TYPE = 1 << 9,
    HAVE_GC = 1 << 14,
    /* Values of PyMemberDef.type. */
    MEMBER_OBJECT = 6,
    MEMBER_OBJECT_OR_ERROR = 16,
};

static const struct {
    const char *name;
    enum python_kind kind;
} builtins[] = {
    {"NoneType", KIND_NONE},
    {"bool", KIND_BOOL},
    {"int", KIND_INT},
    {"float", KIND_FLOAT},
    {"str", KIND_STR},
    {"bytes", KIND_BYTES},
    {"tuple", KIND_TUPLE},
    {"list", KIND_LIST},
    {"collections.deque", KIND_DEQUE},
    {"set", KIND_SET},
    {"frozenset", KIND_SET},
    {"dict", KIND_DICT},
    {"frozendict", KIND_DICT},
    {"cell", KIND_CELL},
    {"function", KIND_FUNCTION},
    {"module", KIND_MODULE},
    {"type", KIND_TYPE},
    {"code", KIND_CODE},
    {"frame", KIND_FRAME},
    {"generator", KIND_GENERATOR},
    {"coroutine", KIND_GENERATOR},
    {"async_generator", KIND_GENERATOR},
    {"weakref", KIND_WEAK_REFERENCE},
    {"weakproxy", KIND_WEAK_REFERENCE},
    {"weakcallableproxy", KIND_WEAK_REFERENCE},
    {"weakref.ReferenceType", KIND_WEAK_REFERENCE},
    {"weakref.ProxyType", KIND_WEAK_REFERENCE},
    {"weakref.CallableProxyType", KIND_WEAK_REFERENCE},
};

/* Attributes that a C function gives, and that a class's table of members therefore lacks. */
static const struct {
    const char *class, *name;
    enum python_want want;
} computed_fields[] = {
    {"cell", "cell_contents", PY_CELL_CONTENTS},
    {"function", "__defaults__", PY_FUNCTION_DEFAULTS},
    {"function", "__kwdefaults__", PY_FUNCTION_KEYWORD_DEFAULTS},
    {"BaseException", "args", PY_EXCEPTION_ARGUMENTS},
    {"BaseException", "__traceback__", PY_EXCEPTION_TRACEBACK},
    {"BaseException", "__context__", PY_EXCEPTION_CONTEXT},
    {"BaseException", "__cause__", PY_EXCEPTION_CAUSE},
    {"traceback", "tb_next", PY_TRACEBACK_NEXT},
    {"frame", "f_back", PY_OLD_FRAME_BACK},
};

static tpk_error *no_class(uint64_t type)
{
    return error_new(TPK_CORRUPT, "no Python class at 0x%" PRIx64, type);
}

static tpk_error *add_field(const struct python_class *class, uint64_t offset, const char *name,
                            struct array *fields)
{
    if (offset % WORD || offset >= class->size || (int64_t)offset == class->dict_offset)
        return NULL;
    FOR_EACH (struct python_field, field, fields)
        if (field->offset == offset)
            return NULL;
    return ARRAY_PUSH(fields, struct python_field, offset, name);
}

static tpk_error *add_members(struct python *python, const struct python_class *class,
                              uint64_t table, struct array *fields)
{
    struct record member = {.layout = &python->layout,
                            .size = layout_size(&python->layout, PY_MEMBER)};
    if (member.size > MAX_RECORD_SIZE)
        return no_class(class->address);
    for (size_t i = 0; table && i < MAX_FIELDS; i++) {
        char name[256];
        TRY(target_read_constant(python->target, table + i * member.size, member.bytes,
                                 member.size));
        uint64_t type = record_unsigned(&member, PY_MEMBER_TYPE),
                 name_address = record_unsigned(&member, PY_MEMBER_NAME);
        if (!name_address)
            break;
        if (type != MEMBER_OBJECT && type != MEMBER_OBJECT_OR_ERROR)
            continue;
        TRY(target_read_name(python->target, name_address, name, sizeof(name)));
        TRY(add_field(class, record_unsigned(&member, PY_MEMBER_OFFSET),
                      arena_copy(&python->arena, name), fields));
    }
    return NULL;
}

/* Iterators, queues and caches that are written in C hold objects in members without names. */
static tpk_error *add_unnamed_fields(const struct python *python, const struct python_class *class,
                                     struct array *fields)
{
    /* An entry of functools.lru_cache holds its result, but is hidden from the collector. */
    if (class->kind != KIND_OTHER ||
        !(class->is_collected || strcmp(class->full_name, "functools._lru_list_elem") == 0))
        return NULL;
    for (uint64_t offset = class->base ? class->base->size
                                       : layout_size(&python->layout, PY_OBJECT);
         offset < MOST_BYTES_SEARCHED; offset += WORD)
        TRY(add_field(class, offset, NULL, fields));
    return NULL;
}

static tpk_error *find_fields(struct python *python, struct python_class *class,
                              const struct record *type, bool is_written_in_c)
{
    AUTO_ARRAY fields = {0};
    if (class->base)
        TRY(array_append(&fields, class->base->fields, class->base->field_count,
                         sizeof(struct python_field)));
    for (size_t i = 0; i < COUNT(computed_fields) && is_written_in_c; i++)
        if (strcmp(computed_fields[i].class, class->full_name) == 0)
            TRY(add_field(class, python_offset(python, computed_fields[i].want),
                          computed_fields[i].name, &fields));
    /* The members of a tuple are its items. Those of the others lead to all of the program. */
    bool has_own_reader = class->kind == KIND_TUPLE || class->kind == KIND_TYPE ||
                          class->kind == KIND_CODE || class->kind == KIND_FRAME;
    if (!has_own_reader)
        TRY(add_members(python, class, record_unsigned(type, PY_TYPE_MEMBERS), &fields));
    if (is_written_in_c)
        TRY(add_unnamed_fields(python, class, &fields));
    class->fields = ARRAY_KEEP(&fields, struct python_field, &python->arena);
    class->field_count = fields.count;
    return arena_check(&python->arena);
}

static tpk_error *read_mro(struct python *python, uint64_t tuple, struct python_class *class)
{
    uint64_t count = 0;
    if (tuple)
        TRY(python_member(python, PY_SIZE, tuple, &count));
    if (count > MAX_ANCESTORS)
        return no_class(class->address);
    uint64_t *mro = ARENA_NEW(&python->arena, uint64_t, count);
    TRY(arena_check(&python->arena));
    class->mro = mro;
    class->mro_count = count;
    return target_read(python->target, tuple + python_offset(python, PY_TUPLE_ITEMS), mro,
                       count * WORD);
}

static tpk_error *find_class(struct python *python, uint64_t type, int depth,
                             struct python_class **ret);

static tpk_error *read_class(struct python *python, struct python_class *class, int depth)
{
    struct record type;
    struct python_class *base = NULL;
    uint64_t metatype = 0;
    TRY(python_ancestor_named(&python->types, class->address, "type", &metatype));
    if (!metatype || depth > MAX_ANCESTORS)
        return no_class(class->address);
    TRY(python_read_object(python, PY_TYPE_OBJECT, class->address, &type));
    TRY(python_full_type_name(&python->types, class->address, &python->arena, &class->full_name));
    if (record_unsigned(&type, PY_TYPE_BASE))
        TRY(find_class(python, record_unsigned(&type, PY_TYPE_BASE), depth + 1, &base));
    uint64_t flags = record_unsigned(&type, PY_TYPE_FLAGS);
    const char *dot = strrchr(class->full_name, '.');
    /* A class statement makes a heap type whose name has no module in it. */
    bool is_written_in_c = dot || !(flags & HEAP_TYPE);
    class->name = dot ? dot + 1 : class->full_name;
    class->base = base;
    class->kind = base ? base->kind : KIND_OTHER;
    for (size_t i = 0; i < COUNT(builtins) && is_written_in_c && !class->is_builtin; i++)
        if ((class->is_builtin = strcmp(builtins[i].name, class->full_name) == 0))
            class->kind = builtins[i].kind;
    /* It derives from float, but not through its first base. */
    if (strcmp(class->full_name, "numpy.float64") == 0)
        class->kind = KIND_FLOAT;
    class->is_collected = flags & HAVE_GC;
    class->has_managed_dict = python->minor >= 11 && flags & MANAGED_DICT;
    class->has_inline_values = python->minor >= 13 && flags & INLINE_VALUES;
    class->is_descriptor = record_unsigned(&type, PY_TYPE_GETTER);
    class->is_data_descriptor = class->is_descriptor && record_unsigned(&type, PY_TYPE_SETTER);
    class->size = record_unsigned(&type, PY_TYPE_SIZE);
    class->item_size = record_unsigned(&type, PY_TYPE_ITEM_SIZE);
    class->dict = record_unsigned(&type, PY_TYPE_DICT);
    class->dict_offset = record_signed(&type, PY_TYPE_DICT_OFFSET);
    if (class->size > MAX_INSTANCE_SIZE || class->item_size > MAX_INSTANCE_SIZE)
        return no_class(class->address);
    if (flags & HEAP_TYPE)
        TRY(python_member(python, PY_TYPE_SHARED_KEYS, class->address, &class->shared_keys));
    TRY(read_mro(python, record_unsigned(&type, PY_TYPE_MRO), class));
    TRY(find_fields(python, class, &type, is_written_in_c));
    class->is_leaf = !class->field_count && !class->dict_offset && !class->has_managed_dict &&
                     !is_python_container(class->kind) && class->kind != KIND_GENERATOR &&
                     class->kind != KIND_FRAME;
    class->is_leaf |= class->is_builtin && class->kind == KIND_WEAK_REFERENCE;
    return NULL;
}

static tpk_error *find_class(struct python *python, uint64_t type, int depth,
                             struct python_class **ret)
{
    uint64_t known = type ? map_get(&python->classes, type) : NO_CLASS;
    if (known == NO_CLASS)
        return no_class(type);
    struct python_class *class = (struct python_class *)(uintptr_t)known;
    if (!class) {
        if (!(class = ARENA_NEW(&python->arena, struct python_class, 1)))
            return error_no_memory();
        class->address = type;
        tpk_error *error = read_class(python, class, depth);
        if (error && !error_is_fatal(error) && tpk_error_code(error) != TPK_UNREADABLE)
            error = error_replace(error, TPK_CORRUPT, "no Python class at 0x%" PRIx64, type);
        /* A class that a core lacks is not remembered, so that each use gives that cause. */
        if (error && tpk_error_code(error) == TPK_CORRUPT)
            tpk_error_free(map_put(&python->classes, type, NO_CLASS));
        TRY(error);
        TRY(map_put(&python->classes, type, (uintptr_t) class));
    }
    *ret = class;
    return NULL;
}

tpk_error *python_class_at(struct python *python, uint64_t type, struct python_class **ret)
{
    return find_class(python, type, 0, ret);
}

tpk_error *python_class_of(struct python *python, uint64_t object, struct python_class **ret)
{
    uint64_t type;
    TRY(python_type_of(&python->types, object, &type));
    return find_class(python, type, 0, ret);
}

tpk_error *python_class_derives(struct python *python, const struct python_class *class,
                                const char *full_name, bool *ret)
{
    *ret = false;
    for (size_t i = 0; i < class->mro_count && !*ret; i++) {
        struct python_class *ancestor;
        TRY(python_class_at(python, class->mro[i], &ancestor));
        *ret = strcmp(ancestor->full_name, full_name) == 0;
    }
    return NULL;
}
