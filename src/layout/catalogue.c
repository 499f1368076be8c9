#include "layout/catalogue.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "layout/die.h"
#include "layout/type_index.h"

static const char *last_component(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

/* Gives a class's own name, or NULL if it is not directly in the catalogue's namespace. */
static const char *name_within(const struct want *want, const char *name)
{
    size_t length = (size_t)(last_component(want->type) - want->type);
    return strncmp(name, want->type, length) == 0 && is_identifier(name + length) ? name + length
                                                                                  : NULL;
}

/* A definition is not needed, and a type that is only declared has none. */
static const char *type_name_of(Dwarf_Die *member)
{
    Dwarf_Die type;
    if (!die_follow(member, DW_AT_type, &type) || dwarf_peel_type(&type, &type) != 0)
        return "";
    if (!dwarf_diename(&type))
        die_follow(&type, DW_AT_signature, &type);
    const char *name = dwarf_diename(&type);
    return name ? name : "";
}

/* Gives 0 for a member that is of no interest. `vector` names the member before, if that is one. */
static char mark_of(const char *name, const char *type, const char *held, const char *vector)
{
    if (strcmp(type, last_component(held)) == 0)
        return HOLDS_ONE;
    if (vector && strcmp(type, "bool") == 0 && starts_with(name, vector))
        return FLAG_OF_VECTOR;
    const char *argument = strstr(type, held);
    if (!argument)
        return 0;
    bool is_vector = starts_with(type, "vector<") && argument == type + strlen("vector<") &&
                     argument[strlen(held)] == ',';
    return is_vector ? HOLDS_VECTOR : HOLDS_OTHERWISE;
}

static tpk_error *add_class(struct layout *layout, struct type_index *index, size_t want,
                            const char *class_name, Dwarf_Die *class)
{
    int64_t size, offset;
    if (!die_number(class, DW_AT_byte_size, &size))
        return error_new(TPK_CORRUPT, "the debug info is malformed");
    TRY(layout_add_enumerator(layout, want, class_name, size));
    const char *held = layout->schema->wants[want].paths, *vector = NULL;
    Dwarf_Die member;
    FOR_EACH_CHILD (&member, class) {
        const char *name = die_is_data_member(&member) ? dwarf_diename(&member) : NULL;
        if (!name)
            continue;
        char mark = mark_of(name, type_name_of(&member), held, vector);
        vector = mark == HOLDS_VECTOR ? name : NULL;
        if (!mark)
            continue;
        if (!die_member_offset(&member, &offset))
            return error_new(TPK_CORRUPT, "the debug info is malformed");
        TRY(layout_add_enumerator(layout, want, arena_printf(&index->arena, "%c%s", mark, name),
                                  offset));
    }
    return arena_check(&index->arena);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct named_type *)left)->name,
                  ((const struct named_type *)right)->name);
}

tpk_error *catalogue_resolve(struct layout *layout, struct type_index *index, size_t want)
{
    const struct want *wanted = &layout->schema->wants[want];
    size_t count = 0;
    for (const struct named_type *type = index->newest; type; type = type->older)
        count += name_within(wanted, type->name) != NULL;
    struct named_type *classes = ARENA_NEW(&index->arena, struct named_type, count), *end = classes;
    if (!classes)
        return error_no_memory();
    for (const struct named_type *type = index->newest; type; type = type->older)
        if (name_within(wanted, type->name))
            *end++ = *type;
    /* So that the result does not depend on the compiler. */
    qsort(classes, count, sizeof(*classes), by_name);
    layout->fields[want] = (struct field){.path = wanted->paths};
    for (struct named_type *class = classes; class < end; class ++)
        TRY(add_class(layout, index, want, last_component(class->name), &class->die));
    return NULL;
}

const struct enumerator *catalogue_class(const struct layout *layout, size_t want, const char *name)
{
    name = name_within(&layout->schema->wants[want], name);
    const struct enumerator *entry = name ? layout->fields[want].enumerators : NULL;
    while (entry && strcmp(entry->name, name) != 0)
        entry = entry->next;
    return entry;
}

const struct enumerator *catalogue_next_member(const struct enumerator *entry)
{
    return entry->next && !is_identifier(entry->next->name) ? entry->next : NULL;
}
