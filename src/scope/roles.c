#include "scope/roles.h"

/* What a class's note says. Beyond NO_ROLE, each framework has one for arrays and one for modules.
 */
enum {
    NO_ROLE = 1,
    FIRST_ROLE,
};

static tpk_error *derives_from_any(struct python *python, const struct python_class *class,
                                   const char *const *names, bool *ret)
{
    *ret = false;
    for (; names && *names && !*ret; names++)
        TRY(python_class_derives(python, class, *names, ret));
    return NULL;
}

static tpk_error *classify(struct python *python, struct python_class *class)
{
    unsigned note = NO_ROLE;
    for (unsigned i = 0; i < FRAMEWORK_COUNT && note == NO_ROLE && class->kind == KIND_OTHER; i++) {
        const struct array_source *source = frameworks[i]->arrays;
        bool is_array = false, is_module = false;
        if (!source)
            continue;
        TRY(derives_from_any(python, class, source->array_classes, &is_array));
        TRY(derives_from_any(python, class, source->module_classes, &is_module));
        note = is_array || is_module ? FIRST_ROLE + 2 * i + !is_array : NO_ROLE;
    }
    class->note = note;
    return NULL;
}

tpk_error *role_of_class(struct python *python, struct python_class *class, struct role *ret)
{
    if (!class->note)
        TRY(classify(python, class));
    *ret = (struct role){0};
    unsigned number = class->note - FIRST_ROLE;
    if (class->note != NO_ROLE)
        *(number % 2 ? &ret->module_of : &ret->array_of) = frameworks[number / 2];
    return NULL;
}

tpk_error *role_of_object(struct python *python, uint64_t object, struct python_class **class,
                          struct role *ret)
{
    TRY(python_class_of(python, object, class));
    return role_of_class(python, *class, ret);
}

tpk_error *module_members(struct python *python, const struct framework *framework, uint64_t module,
                          struct array *references)
{
    for (const char *const *name = framework->arrays->module_tables; *name; name++) {
        struct python_class *class;
        uint64_t table;
        TRY(python_own_attribute(python, module, *name, &table));
        if (!table)
            continue;
        TRY(python_class_of(python, table, &class));
        /* Showing the others would pass for showing all. */
        if (class->kind != KIND_DICT)
            return error_new(TPK_INVALID,
                             "a scripted module has its members in C++; `list` has their names");
        TRY(python_items(python, table, class, UINT64_MAX, references));
    }
    return NULL;
}
