#include "cpython/references.h"

#include <string.h>

#include "cpython/collector.h"
#include "cpython/frames.h"

enum {
    WORD = 8,
    LOWEST_ADDRESS = 1 << 16,
    ADDRESS_BITS = 48,
    /* Where 3.11 keeps the values of an instance that has no __dict__ yet. */
    OLD_VALUES_OFFSET = -32,
};

/* A member without a name may hold anything, such as a number or the address of a C struct. */
static tpk_error *is_live_object(struct python *python, uint64_t word, bool *ret)
{
    uint64_t type = 0, references = 0;
    *ret = false;
    if (word % WORD || word < LOWEST_ADDRESS || word >> ADDRESS_BITS)
        return NULL;
    TRY(error_drop_unless_fatal(python_type_of(&python->types, word, &type)));
    if (type % WORD || type < LOWEST_ADDRESS || type >> ADDRESS_BITS)
        return NULL;
    struct python_class *class;
    tpk_error *error = python_class_at(python, type, &class);
    error = error ? error : python_refcount(python, word, &references);
    if (!error && references > 0)
        error = python_has_sound_links(python, word, class, ret);
    return error_drop_unless_fatal(error);
}

static tpk_error *add_fields(struct python *python, uint64_t object,
                             const struct python_class *class, struct array *references)
{
    for (size_t i = 0; i < class->field_count; i++) {
        const struct python_field *field = &class->fields[i];
        uint64_t target;
        TRY(target_read_word(python->target, object + field->offset, &target));
        bool is_object = target != 0;
        if (!field->name)
            TRY(is_live_object(python, target, &is_object));
        if (is_object)
            TRY(ARRAY_PUSH(references, struct python_reference, target, (uintptr_t)field->name,
                           field->name ? BY_FIELD : UNNAMED));
    }
    return NULL;
}

/* From 3.11 an instance has only an array of values until its __dict__ is asked for. Gives one of
 * the two, or neither. */
static tpk_error *find_managed_dict(const struct python *python, uint64_t object,
                                    const struct python_class *class, uint64_t *dict,
                                    uint64_t *values)
{
    uint64_t are_valid = 0;
    TRY(python_instance_dict(python, object, dict));
    if (python->minor == 11 && !*dict)
        return target_read_word(python->target, object + (uint64_t)OLD_VALUES_OFFSET, values);
    /* 3.12 has one word for both, which is one less than the address of the values. */
    if (python->minor == 12 && *dict % 2) {
        *values = *dict + 1;
        *dict = 0;
    }
    if (class->has_inline_values && !*dict)
        TRY(python_member(python, PY_VALUES_ARE_VALID, object + class->size, &are_valid));
    *values = are_valid ? object + class->size : *values;
    return NULL;
}

static tpk_error *find_dict(const struct python *python, uint64_t object,
                            const struct python_class *class, uint64_t *dict, uint64_t *values)
{
    int64_t offset = class->dict_offset, count;
    *dict = *values = 0;
    if (class->has_managed_dict)
        return find_managed_dict(python, object, class, dict, values);
    /* A negative offset counts from the end of an object whose size varies. */
    if (offset < 0) {
        TRY(member_read_signed(python->target, &python->layout, PY_SIZE, object, &count));
        uint64_t items = count < 0 ? -(uint64_t)count : (uint64_t)count;
        object += (class->size + items * class->item_size + WORD - 1) / WORD * WORD;
    }
    return offset ? target_read_word(python->target, object + (uint64_t)offset, dict) : NULL;
}

tpk_error *python_holdings(struct python *python, uint64_t object, const struct python_class *class,
                           struct array *references)
{
    uint64_t dict, values;
    TRY(add_fields(python, object, class, references));
    TRY(find_dict(python, object, class, &dict, &values));
    if (dict)
        return ARRAY_PUSH(references, struct python_reference, dict, 0, AS_DICT);
    AUTO_ARRAY items = {0};
    if (values)
        TRY(python_shared_items(python, class->shared_keys, values, &items));
    FOR_EACH (struct dict_item, item, &items)
        TRY(ARRAY_PUSH(references, struct python_reference, item->value, item->key, BY_ATTRIBUTE));
    return NULL;
}

tpk_error *python_stored_attributes(struct python *python, uint64_t object,
                                    const struct python_class *class, uint64_t most,
                                    struct array *references)
{
    AUTO_ARRAY holdings = {0};
    TRY(python_holdings(python, object, class, &holdings));
    FOR_EACH (struct python_reference, held, &holdings) {
        struct python_class *dict;
        if (held->kind == AS_DICT) {
            TRY(python_class_of(python, held->target, &dict));
            TRY(python_items(python, held->target, dict, most, references));
        } else if (held->kind != UNNAMED) {
            TRY(array_append(references, held, 1, sizeof(*held)));
        }
    }
    return NULL;
}

tpk_error *python_references(struct python *python, uint64_t object,
                             const struct python_class *class, struct array *references)
{
    TRY(python_holdings(python, object, class, references));
    if (class->kind == KIND_FRAME || class->kind == KIND_GENERATOR)
        return python_frame_references(python, object, class, references);
    if (!is_python_container(class->kind))
        return NULL;
    size_t first = references->count;
    TRY(python_items(python, object, class, UINT64_MAX, references));
    for (size_t i = first, end = references->count; i < end && class->kind == KIND_DICT; i++) {
        uint64_t key = ((const struct python_reference *)references->items)[i].key;
        TRY(ARRAY_PUSH(references, struct python_reference, key, 0, AS_MEMBER));
    }
    return NULL;
}

tpk_error *python_own_attribute(struct python *python, uint64_t object, const char *name,
                                uint64_t *ret)
{
    struct python_class *class;
    AUTO_ARRAY holdings = {0};
    TRY(python_class_of(python, object, &class));
    TRY(python_holdings(python, object, class, &holdings));
    *ret = 0;
    FOR_EACH (struct python_reference, held, &holdings) {
        if (held->kind == AS_DICT && strcmp(name, "__dict__") != 0)
            return python_dict_get(python, held->target, name, ret);
        bool is_it =
            held->kind == AS_DICT ||
            (held->kind == BY_FIELD && strcmp((const char *)(uintptr_t)held->key, name) == 0);
        if (held->kind == BY_ATTRIBUTE)
            TRY(python_string_is(python, held->key, name, &is_it));
        if (is_it) {
            *ret = held->target;
            break;
        }
    }
    return NULL;
}

/* Gives what the first class in the __mro__ that has the name has under it, or 0. */
static tpk_error *class_attribute(struct python *python, const struct python_class *class,
                                  const char *name, uint64_t *ret)
{
    *ret = 0;
    for (size_t i = 0; i < class->mro_count && !*ret; i++) {
        struct python_class *ancestor;
        TRY(python_class_at(python, class->mro[i], &ancestor));
        if (ancestor->dict)
            TRY(python_dict_get(python, ancestor->dict, name, ret));
    }
    return NULL;
}

tpk_error *python_attribute(struct python *python, uint64_t object, const char *name, uint64_t *ret,
                            const char **computed_by)
{
    struct python_class *class, *its_class = NULL;
    uint64_t inherited, own = 0;
    TRY(python_class_of(python, object, &class));
    bool is_class = class->kind == KIND_TYPE;
    if (is_class)
        TRY(python_class_at(python, object, &class));
    else
        TRY(python_own_attribute(python, object, name, &own));
    TRY(class_attribute(python, class, name, &inherited));
    if (inherited)
        TRY(python_class_of(python, inherited, &its_class));
    /* The two descriptors of C give a field or the __dict__ as it is stored. */
    bool gives_own = own && (!its_class || !its_class->is_data_descriptor ||
                             strcmp(its_class->name, "member_descriptor") == 0 ||
                             strcmp(its_class->name, "getset_descriptor") == 0);
    bool is_computed = !gives_own && its_class && its_class->is_descriptor &&
                       strcmp(its_class->name, "member_descriptor") != 0;
    *computed_by = is_computed ? its_class->name : NULL;
    *ret = gives_own ? own : its_class && !its_class->is_descriptor ? inherited : 0;
    return NULL;
}
