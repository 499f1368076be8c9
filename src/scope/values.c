#include "scope/values.h"

#include <inttypes.h>
#include <string.h>

#include "cpython/values.h"
#include "format/column.h"
#include "target/journal.h"

enum {
    MOST_IN_A_LINE = 5,
};

/* Reading an array looks at its first word, to tell what it is and whether it was freed. That word
 * is a reference count, which a running thread changes by merely using the array. It need not be
 * confirmed, since the variable or container that keeps the array alive is. */
static tpk_error *read_array(const struct reader *reader, uint64_t address, struct object *ret)
{
    struct journal *journal = reader->target->journal;
    size_t mark = journal_mark(journal);
    tpk_error *error = frameworks_read_at(reader, address, ret);
    journal_forget(journal, mark, address, python_offset(reader->python, PY_TYPE));
    return error;
}

struct column_writer {
    const struct reader *reader;
    const struct tpk_print_options *options;
};

static tpk_error *add_column(void *context, uint64_t address, struct python_class *class,
                             struct text *out, bool *is_done)
{
    const struct column_writer *writer = context;
    struct role role;
    struct object object;
    TRY(role_of_class(writer->reader->python, class, &role));
    if (!(*is_done = role.array_of))
        return NULL;
    AUTO_ARENA scratch = {0};
    struct reader reader = *writer->reader;
    reader.arena = &scratch;
    TRY(read_array(&reader, address, &object));
    if (!role.array_of->arrays->listed_by_default)
        text_printf(out, "%s ", class->name);
    TRY(describe_column(object.tensor, COLUMN_IN_TEXT, writer->options, out));
    return arena_check(&scratch);
}

tpk_error *add_python_value(const struct reader *reader, uint64_t address,
                            const struct tpk_print_options *options, struct text *out)
{
    struct brief_hook hook = {add_column, &(struct column_writer){reader, options}};
    return python_add_brief(reader->python, address, &hook, out);
}

/* What the children of a list or a record are read from. */
struct children {
    const struct reader *reader;
    const struct python_reference *references;
    bool keys_are_attributes;
};

static tpk_error *read_object(const struct reader *reader, uint64_t address, bool is_child,
                              struct object *ret);

/* A key that is a str goes in double quotes, as that of a C++ dictionary does. One that cannot be
 * typed, such as a tensor, goes by its address. */
static tpk_error *name_child(const struct children *children, struct python_reference reference,
                             const char **ret, bool *key_is_array)
{
    struct python *python = children->reader->python;
    struct arena *arena = children->reader->arena;
    struct python_class *class;
    if (reference.kind == BY_FIELD)
        *ret = (const char *)(uintptr_t)reference.key;
    if (reference.kind != BY_KEY && reference.kind != BY_ATTRIBUTE)
        return NULL;
    TRY(python_class_of(python, reference.key, &class));
    if (class->kind == KIND_STR) {
        TRY(python_string(python, reference.key, arena, ret));
        if (!children->keys_are_attributes)
            *ret = arena_printf(arena, "\"%s\"", *ret);
        return NULL;
    }
    AUTO_TEXT key = {0};
    struct role role;
    bool is_literal;
    TRY(role_of_class(python, class, &role));
    *key_is_array = role.array_of;
    TRY(python_add_literal(python, reference.key, &key, &is_literal));
    *ret = is_literal ? arena_printf(arena, "[%s]", text_string(&key))
                      : arena_printf(arena, "[0x%" PRIx64 "]", reference.key);
    return NULL;
}

static tpk_error *read_child(const struct object *parent, int64_t index, struct object *ret)
{
    const struct children *children = parent->context;
    struct python_reference reference = children->references[index];
    const char *name = NULL;
    bool key_is_array = false;
    TRY(name_child(children, reference, &name, &key_is_array));
    tpk_error *error = read_object(children->reader, reference.target, true, ret);
    ret->name = name;
    ret->key = key_is_array ? reference.key : 0;
    return error;
}

static tpk_error *make_parent(const struct reader *reader, const struct array *references,
                              bool keys_are_attributes, struct object *ret)
{
    struct children *children = ARENA_NEW(reader->arena, struct children, 1);
    if (!children)
        return error_no_memory();
    *children =
        (struct children){reader, ARRAY_KEEP(references, struct python_reference, reader->arena),
                          keys_are_attributes};
    ret->arena = reader->arena;
    ret->items.count = (int64_t)references->count;
    ret->read_child = read_child;
    ret->context = children;
    return arena_check(reader->arena);
}

/* Whether it is as short as a shape, and has nothing but numbers. */
static tpk_error *has_only_scalars(struct python *python, uint64_t address,
                                   const struct python_class *class, bool *ret)
{
    AUTO_ARRAY items = {0};
    TRY(python_items(python, address, class, MOST_IN_A_LINE + 1, &items));
    *ret = items.count <= MOST_IN_A_LINE && (class->kind != KIND_DICT || !items.count);
    FOR_EACH (struct python_reference, item, &items) {
        struct python_class *its_class = NULL;
        TRY(error_drop_unless_fatal(python_class_of(python, item->target, &its_class)));
        *ret &= its_class && its_class->kind >= KIND_NONE && its_class->kind <= KIND_FLOAT;
    }
    return NULL;
}

static tpk_error *read_container(const struct reader *reader, uint64_t address,
                                 const struct python_class *class, struct object *ret)
{
    AUTO_ARRAY items = {0};
    uint64_t length;
    TRY(python_length(reader->python, address, class, &length));
    TRY(python_gapless_items(reader->python, address, class, length, &items));
    *ret = (struct object){
        .form = class->kind == KIND_DICT ? OBJECT_RECORD : OBJECT_LIST,
        .text = arena_printf(reader->arena, "%s of %zu item%s", class->name, items.count,
                             items.count == 1 ? "" : "s"),
        .items.data = address,
    };
    return make_parent(reader, &items, false, ret);
}

static tpk_error *read_object(const struct reader *reader, uint64_t address, bool is_child,
                              struct object *ret)
{
    struct python_class *class;
    struct role role;
    AUTO_ARRAY members = {0};
    TRY(role_of_object(reader->python, address, &class, &role));
    if (role.array_of)
        return read_array(reader, address, ret);
    bool fits_a_line = false;
    if (is_python_container(class->kind))
        TRY(has_only_scalars(reader->python, address, class, &fits_a_line));
    if (is_python_container(class->kind) && !fits_a_line)
        return read_container(reader, address, class, ret);
    if (role.module_of)
        TRY(module_members(reader->python, role.module_of, address, &members));
    else if (class->kind == KIND_OTHER && !is_child)
        TRY(python_stored_attributes(reader->python, address, class, UINT64_MAX, &members));
    if (role.module_of || members.count) {
        *ret = (struct object){.form = OBJECT_RECORD,
                               .text = arena_copy(reader->arena, class->name),
                               .items.data = address,
                               .is_outline = true};
        return make_parent(reader, &members, true, ret);
    }
    struct text text = {0};
    tpk_error *error = python_add_brief(reader->python, address, NULL, &text);
    *ret = text_object(text_move(&text, reader->arena));
    return error;
}

tpk_error *object_from_python(const struct reader *reader, uint64_t address, struct object *ret)
{
    return read_object(reader, address, false, ret);
}
