#include "scope/access.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cpython/values.h"

enum {
    MAX_DIGITS = 20,
};

static const char *article(const struct python_class *class)
{
    return *class->name && strchr("aeioAEIO", *class->name) ? "an" : "a";
}

/* Gives the first class in the __mro__ that defines a method, or NULL. */
static tpk_error *find_definer(struct python *python, const struct python_class *class,
                               const char *method, const struct python_class **ret)
{
    *ret = NULL;
    for (size_t i = 0; i < class->mro_count && !*ret; i++) {
        struct python_class *ancestor;
        uint64_t found = 0;
        TRY(python_class_at(python, class->mro[i], &ancestor));
        if (ancestor->is_builtin)
            break;
        if (ancestor->dict)
            TRY(python_dict_get(python, ancestor->dict, method, &found));
        *ret = found ? ancestor : NULL;
    }
    return NULL;
}

static tpk_error *find_member(struct python *python, const struct array *members, const char *name,
                              uint64_t *ret)
{
    FOR_EACH (struct python_reference, member, members) {
        bool is_it;
        TRY(python_string_is(python, member->key, name, &is_it));
        *ret = is_it ? member->target : *ret;
    }
    return NULL;
}

/* A namedtuple lists its fields in _fields, and a result such as torch.max's in __match_args__. */
static tpk_error *find_tuple_field(struct python *python, uint64_t tuple,
                                   const struct python_class *class, const char *name,
                                   uint64_t *ret)
{
    struct python_class *its_class;
    AUTO_ARRAY names = {0};
    AUTO_ARRAY items = {0};
    uint64_t fields;
    TRY(python_attribute(python, tuple, "_fields", &fields, &(const char *){NULL}));
    if (!fields)
        TRY(python_attribute(python, tuple, "__match_args__", &fields, &(const char *){NULL}));
    if (!fields)
        return NULL;
    TRY(python_class_of(python, fields, &its_class));
    if (its_class->kind == KIND_TUPLE)
        TRY(python_items(python, fields, its_class, UINT64_MAX, &names));
    TRY(python_items(python, tuple, class, names.count, &items));
    FOR_EACH (struct python_reference, item, &items) {
        bool is_it;
        TRY(python_string_is(python, ((struct python_reference *)names.items)[item->key].target,
                             name, &is_it));
        *ret = is_it ? item->target : *ret;
    }
    return NULL;
}

static tpk_error *note_interception(struct python *python, uint64_t object,
                                    const struct python_class *class, const char **bypassed)
{
    const char *computed_by = NULL;
    if (class->kind != KIND_TYPE)
        TRY(python_attribute(python, object, "__getattribute__", &(uint64_t){0}, &computed_by));
    if (computed_by && strcmp(computed_by, "function") == 0)
        *bypassed = class->name;
    return NULL;
}

tpk_error *access_attribute(struct python *python, uint64_t object, const char *name, uint64_t *ret,
                            const char **bypassed)
{
    struct python_class *class;
    struct role role;
    const struct python_class *definer;
    const char *computed_by;
    AUTO_ARRAY members = {0};
    TRY(role_of_object(python, object, &class, &role));
    TRY(python_attribute(python, object, name, ret, &computed_by));
    if (!*ret && class->kind == KIND_TUPLE && (!computed_by || strstr(computed_by, "tuplegetter")))
        TRY(find_tuple_field(python, object, class, name, ret));
    if (!*ret && !computed_by && role.module_of) {
        tpk_error *error = module_members(python, role.module_of, object, &members);
        if (error)
            return error_replace(error, tpk_error_code(error), "cannot be read: %s",
                                 tpk_error_message(error));
        TRY(find_member(python, &members, name, ret));
    }
    if (*ret)
        return note_interception(python, object, class, bypassed);
    if (computed_by)
        return error_new(TPK_INVALID, "is %s %s, whose %s is a %s; no code is run to get it",
                         article(class), class->name, name,
                         strstr(computed_by, "method") || strcmp(computed_by, "function") == 0
                             ? "method"
                             : "property");
    /* These keep attributes where they are not read, as every built-in class does from 3.12. */
    bool is_per_thread;
    TRY(python_class_derives(python, class, "_thread._local", &is_per_thread));
    if (is_per_thread || (class->is_builtin && class->kind != KIND_MODULE))
        return error_new(TPK_NOT_FOUND, "is %s %s, which stores no %s; no code is run to get it",
                         article(class), class->name, name);
    TRY(find_definer(python, class, "__getattr__", &definer));
    bool may_compute = definer && !(role.module_of && strcmp(definer->name, "Module") == 0);
    return error_new(TPK_NOT_FOUND, "is %s %s, which has no attribute %s%s", article(class),
                     class->name, name,
                     may_compute ? "; its __getattr__ might give one, but no code is run" : "");
}

static tpk_error *pick_by_index(const struct array *items, const struct key *key, uint64_t *ret)
{
    int64_t count = (int64_t)items->count,
            index = key->integer < 0 ? key->integer + count : key->integer;
    if (!key->is_integer)
        return error_new(TPK_INVALID, "takes one integer as its index");
    if (index < 0 || index >= count)
        return error_new(TPK_INVALID, "has %" PRId64 " item%s, so %" PRId64 " is out of range",
                         count, count == 1 ? "" : "s", key->integer);
    *ret = ((const struct python_reference *)items->items)[index].target;
    return NULL;
}

static tpk_error *pick_by_key(struct python *python, const struct array *items,
                              const struct key *key, uint64_t *ret)
{
    FOR_EACH (struct python_reference, item, items) {
        AUTO_TEXT literal = {0};
        bool is_it = item->key == key->object;
        if (!is_it && key->string)
            TRY(python_string_is(python, item->key, key->string, &is_it));
        else if (!is_it && key->literal)
            TRY(python_add_literal(python, item->key, &literal, &(bool){false}));
        if (is_it || (literal.length && strcmp(literal.data, key->literal) == 0)) {
            *ret = item->target;
            return NULL;
        }
    }
    return error_new(TPK_NOT_FOUND, "has no key %s", key->literal ? key->literal : "like that");
}

/* A list of layers or of parameters names its items 0, 1 and so on. They may be in any of its
 * tables, or be plain attributes, so their order there tells nothing. */
static tpk_error *pick_by_number(struct python *python, uint64_t module, struct array *members,
                                 const struct key *key, uint64_t *ret)
{
    struct python_class *class;
    AUTO_ARRAY items = {0};
    TRY(python_class_of(python, module, &class));
    TRY(python_stored_attributes(python, module, class, UINT64_MAX, members));
    FOR_EACH (struct python_reference, member, members) {
        AUTO_TEXT name = {0};
        char *end;
        if (member->kind != BY_FIELD)
            TRY(python_add_characters(python, member->key, MAX_DIGITS, &name, &(uint64_t){0}));
        uint64_t number = strtoull(text_string(&name), &end, 10);
        if (name.length && !*end)
            TRY(ARRAY_PUSH(&items, struct dict_item, number, member->target));
    }
    ARRAY_SORT(&items, struct dict_item);
    members->count = 0;
    FOR_EACH (struct dict_item, item, &items) {
        if (item->key != members->count)
            return error_new(TPK_INVALID, "has a gap in its numbers; name the member after a dot");
        TRY(ARRAY_PUSH(members, struct python_reference, item->value, item->key, BY_INDEX));
    }
    return pick_by_index(members, key, ret);
}

static tpk_error *module_item(struct python *python, uint64_t module, struct role role,
                              const struct python_class *definer, const struct key *key,
                              uint64_t *ret)
{
    const char *const *names = role.module_of->arrays->module_containers;
    AUTO_ARRAY members = {0};
    AUTO_ARRAY children = {0};
    while (*names && strcmp(*names, definer->name) != 0)
        names++;
    if (!*names)
        return error_new(TPK_INVALID, "has a __getitem__ of its own, and no code is run");
    TRY(module_members(python, role.module_of, module, &members));
    if (!key->is_integer || ends_with(*names, "Dict"))
        return pick_by_key(python, &members, key, ret);
    if (ends_with(*names, "List"))
        return pick_by_number(python, module, &members, key, ret);
    /* A container of layers may have a parameter too, which takes no place among them. */
    FOR_EACH (struct python_reference, member, &members) {
        struct python_class *class;
        struct role its_role;
        TRY(role_of_object(python, member->target, &class, &its_role));
        if (class->kind == KIND_NONE)
            return error_new(TPK_INVALID, "has a member that is None; name the member after a dot");
        if (its_role.module_of)
            TRY(array_append(&children, member, 1, sizeof(*member)));
    }
    return pick_by_index(&children, key, ret);
}

/* collections.UserDict and UserList keep their items in `data`. */
static tpk_error *find_wrapped(struct python *python, uint64_t *object, struct python_class **class)
{
    bool is_dict, is_list;
    uint64_t data = 0;
    TRY(python_class_derives(python, *class, "UserDict", &is_dict));
    TRY(python_class_derives(python, *class, "UserList", &is_list));
    if (is_dict || is_list)
        TRY(python_own_attribute(python, *object, "data", &data));
    *object = data ? data : *object;
    return python_class_of(python, *object, class);
}

tpk_error *access_item(struct python *python, uint64_t object, const struct key *key, uint64_t *ret,
                       const char **bypassed)
{
    struct python_class *class;
    struct role role;
    const struct python_class *definer;
    AUTO_ARRAY items = {0};
    uint64_t length;
    TRY(role_of_object(python, object, &class, &role));
    TRY(find_definer(python, class, "__getitem__", &definer));
    if (role.module_of && definer)
        return module_item(python, object, role, definer, key, ret);
    TRY(find_wrapped(python, &object, &class));
    if (!is_python_container(class->kind) || class->kind == KIND_SET)
        return error_new(TPK_INVALID, "is %s %s, %s", article(class), class->name,
                         definer ? "whose __getitem__ would have to run, and no code is run"
                                 : "which takes no subscript here");
    if (definer && strcmp(definer->name, "UserDict") != 0 && strcmp(definer->name, "UserList") != 0)
        *bypassed = definer->name;
    TRY(python_length(python, object, class, &length));
    TRY(python_items(python, object, class, length, &items));
    if (items.count != length)
        return error_new(TPK_CORRUPT, "is still being filled");
    return class->kind == KIND_DICT ? pick_by_key(python, &items, key, ret)
                                    : pick_by_index(&items, key, ret);
}
