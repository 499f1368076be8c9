#include "layout/type_index.h"

#include <dwarf.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "layout/layout.h"

enum {
    MAX_NESTING = 32,
};

struct unit {
    struct unit *next;
    Dwarf_Die root;
    uint64_t size;
    bool indexed;
};

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct named_type *)left)->name,
                  ((const struct named_type *)right)->name);
}

static int by_address(const void *left, const void *right)
{
    return (left > right) - (left < right);
}

static void owned_elsewhere(void *key)
{
    (void)key;
}

void type_index_deinit(struct type_index *index)
{
    tdestroy(index->types, owned_elsewhere);
    tdestroy(index->imported_units, owned_elsewhere);
    arena_free(&index->arena);
}

bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *ret)
{
    Dwarf_Attribute reference;
    return dwarf_formref_die(dwarf_attr(die, attribute, &reference), ret) != NULL;
}

static bool is_type(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

static bool is_definition(Dwarf_Die *type)
{
    return !dwarf_hasattr(type, DW_AT_declaration) && dwarf_hasattr(type, DW_AT_byte_size);
}

static bool look_up(const struct type_index *index, const char *name, Dwarf_Die *ret)
{
    struct named_type *const *found =
        tfind(&(struct named_type){.name = name}, &index->types, by_name);
    if (found)
        *ret = (*found)->die;
    return found != NULL;
}

static tpk_error *remember(struct type_index *index, const char *name, const Dwarf_Die *die)
{
    if (look_up(index, name, &(Dwarf_Die){0}))
        return NULL;
    struct named_type *entry = ARENA_NEW(&index->arena, struct named_type, 1);
    if (!entry)
        return error_no_memory();
    *entry = (struct named_type){arena_copy(&index->arena, name), *die, index->newest};
    index->newest = entry;
    return tsearch(entry, &index->types, by_name) ? arena_check(&index->arena) : error_no_memory();
}

/* Gives a name such as "c10::TensorImpl", or NULL if the type or one of its scopes has no name. */
static const char *qualified_name(struct type_index *index, Dwarf_Die *type)
{
    AUTO_FREE Dwarf_Die *scopes = NULL;
    int count = dwarf_getscopes_die(type, &scopes);
    AUTO_TEXT name = {0};
    for (int i = count - 2; i >= 0; i--) {
        Dwarf_Die scope = scopes[i];
        /* Clang leaves a scope that is defined in a type unit without a name. */
        if (!dwarf_diename(&scope))
            die_follow(&scopes[i], DW_AT_signature, &scope);
        if (!dwarf_diename(&scope))
            return NULL;
        text_printf(&name, "%s%s", name.length ? "::" : "", dwarf_diename(&scope));
    }
    return name.length ? text_move(&name, &index->arena) : NULL;
}

static bool is_listed_scope(const struct type_index *index, const char *name)
{
    for (const char *const *scope = index->scopes; *scope; scope++)
        if (strcmp(*scope, name) == 0)
            return true;
    return false;
}

static tpk_error *index_scope(struct type_index *index, Dwarf_Die *scope, const char *prefix,
                              int depth);

static tpk_error *index_import(struct type_index *index, Dwarf_Die *import, int depth)
{
    Dwarf_Die unit;
    if (!die_follow(import, DW_AT_import, &unit) ||
        tfind(unit.addr, &index->imported_units, by_address))
        return NULL;
    if (!tsearch(unit.addr, &index->imported_units, by_address))
        return error_no_memory();
    return index_scope(index, &unit, NULL, depth + 1);
}

/* C often names a struct by a typedef alone. */
static tpk_error *index_typedef(struct type_index *index, Dwarf_Die *alias)
{
    Dwarf_Die type;
    const char *name = dwarf_diename(alias);
    bool names_it = name && die_follow(alias, DW_AT_type, &type) && is_type(dwarf_tag(&type)) &&
                    !dwarf_diename(&type) && is_definition(&type);
    return names_it ? remember(index, name, &type) : NULL;
}

static tpk_error *index_child(struct type_index *index, Dwarf_Die *child, const char *prefix,
                              int depth)
{
    int tag = dwarf_tag(child);
    if (tag == DW_TAG_imported_unit)
        return index_import(index, child, depth);
    if (tag == DW_TAG_typedef && !prefix)
        return index_typedef(index, child);
    if (tag != DW_TAG_namespace && !is_type(tag))
        return NULL;
    Dwarf_Die definition = *child, declaration;
    /* In a type unit GCC defines the type at the top, and declares it in its namespace. */
    if (!prefix && is_type(tag) && die_follow(child, DW_AT_specification, &declaration)) {
        uint8_t unit_type = 0;
        dwarf_cu_info(child->cu, NULL, &unit_type, NULL, NULL, NULL, NULL, NULL);
        const char *name = unit_type == DW_UT_type || unit_type == DW_UT_split_type
                               ? qualified_name(index, &declaration)
                               : NULL;
        return name && is_definition(child) ? remember(index, name, child) : NULL;
    }
    if (dwarf_hasattr(child, DW_AT_signature) && !die_follow(child, DW_AT_signature, &definition))
        index->met_lost_type = true;
    const char *own = dwarf_diename(&definition);
    if (!own)
        return NULL;
    /* The name is on the stack, since libdw jumps out of here if it runs out of memory, which would
     * leak an allocation. */
    char name[512];
    if ((prefix ? strlen(prefix) + 2 : 0) + strlen(own) >= sizeof(name))
        return NULL;
    stpcpy(prefix ? stpcpy(stpcpy(name, prefix), "::") : name, own);
    if (is_type(tag) && is_definition(&definition))
        TRY(remember(index, name, &definition));
    if ((tag == DW_TAG_namespace && prefix) || is_listed_scope(index, name))
        TRY(index_scope(index, child, name, depth + 1));
    return NULL;
}

static tpk_error *index_scope(struct type_index *index, Dwarf_Die *scope, const char *prefix,
                              int depth)
{
    if (depth > MAX_NESTING)
        return NULL;
    Dwarf_Die child;
    FOR_EACH_CHILD (&child, scope)
        TRY(index_child(index, &child, prefix, depth));
    return NULL;
}

static const char *dwo_name(Dwarf_Die *root)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(root, DW_AT_dwo_name, &attribute));
    return name ? name : dwarf_formstring(dwarf_attr(root, DW_AT_GNU_dwo_name, &attribute));
}

static uint64_t unit_size(Dwarf_Die *root)
{
    Dwarf_Off start = dwarf_dieoffset(root) - dwarf_cuoffset(root), end;
    Dwarf *dwarf = dwarf_cu_getdwarf(root->cu);
    Dwarf_Half version = 0;
    uint8_t unit_type = 0;
    uint64_t signature;
    dwarf_cu_info(root->cu, &version, &unit_type, NULL, NULL, NULL, NULL, NULL);
    bool in_debug_types = version < 5 && unit_type == DW_UT_type;
    if (dwarf_next_unit(dwarf, start, &end, NULL, NULL, NULL, NULL, NULL,
                        in_debug_types ? &signature : NULL, NULL) != 0)
        return 0;
    return end - start;
}

static tpk_error *index_unit(struct type_index *index, struct unit *unit)
{
    unit->indexed = true;
    TRY(target_poll(index->target, 0, 0));
    const char *dwo = dwo_name(&unit->root);
    if (!dwo)
        return index_scope(index, &unit->root, NULL, 0);
    Dwarf_Die split = {0};
    if (dwarf_cu_info(unit->root.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) != 0 ||
        !split.addr) {
        index->missing_dwo = dwo;
        return NULL;
    }
    Dwarf *file = dwarf_cu_getdwarf(split.cu);
    dwarf_new_oom_handler(file, index->on_no_memory);
    unit->size = unit_size(&split);
    index->met_lost_type = false;
    TRY(index_scope(index, &split, NULL, 0));
    if (index->met_lost_type)
        index->missing_dwo = dwo;
    uint8_t unit_type;
    Dwarf_Die root;
    for (Dwarf_CU *at = NULL; dwarf_get_units(file, at, &at, NULL, &unit_type, &root, NULL) == 0;)
        if (unit_type == DW_UT_type || unit_type == DW_UT_split_type)
            TRY(index_scope(index, &root, NULL, 0));
    return NULL;
}

static tpk_error *list_units(struct type_index *index)
{
    struct unit **tail = &index->units;
    Dwarf_Die root;
    for (Dwarf_CU *at = NULL; dwarf_get_units(index->dwarf, at, &at, NULL, NULL, &root, NULL) == 0;
         tail = &(*tail)->next) {
        *tail = ARENA_NEW(&index->arena, struct unit, 1);
        if (!*tail)
            return error_no_memory();
        /* A unit of a version that libdw does not know has no root. */
        **tail = (struct unit){NULL, root, root.addr ? unit_size(&root) : 0, !root.addr};
    }
    index->units_listed = true;
    return NULL;
}

static bool is_hinted(const struct type_index *index, struct unit *unit)
{
    const char *name = dwo_name(&unit->root);
    name = name ? name : dwarf_diename(&unit->root);
    if (!name || !index->unit_hints)
        return false;
    name = path_base(name);
    const char *cursor = index->unit_hints, *hint;
    for (size_t length; next_path(&cursor, &hint, &length);)
        if (strncmp(name, hint, length) == 0 && name[length] == '.')
            return true;
    return false;
}

tpk_error *type_index_find(struct type_index *index, const char *name, Dwarf_Die *ret)
{
    if (!index->units_listed)
        TRY(list_units(index));
    if (look_up(index, name, ret))
        return NULL;
    for (int any_unit = 0; any_unit <= 1; any_unit++) {
        for (struct unit *unit = index->units; unit; unit = unit->next) {
            if (unit->indexed || !(any_unit ? index->budget > 0 : is_hinted(index, unit)))
                continue;
            TRY(index_unit(index, unit));
            if (any_unit)
                index->budget -= unit->size < index->budget ? unit->size : index->budget;
            if (look_up(index, name, ret))
                return NULL;
        }
    }
    if (index->missing_dwo)
        return error_new(
            TPK_NOT_FOUND,
            "%s is not defined, and %s is missing or in a form that this libdw cannot read", name,
            index->missing_dwo);
    return error_new(TPK_NOT_FOUND, "%s is only declared, or absent", name);
}

tpk_error *type_index_complete(struct type_index *index, Dwarf_Die *type)
{
    Dwarf_Die definition;
    if (die_follow(type, DW_AT_signature, &definition))
        *type = definition;
    if (!is_type(dwarf_tag(type)) || is_definition(type))
        return NULL;
    const char *name = qualified_name(index, type);
    TRY(arena_check(&index->arena));
    if (!name)
        return error_new(TPK_NOT_FOUND, "a nameless type is only declared");
    return type_index_find(index, name, type);
}
