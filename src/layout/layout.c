#include "layout/layout.h"

#include <string.h>

enum {
    BUCKETS = 251,
    MAX_ENUMERATORS = 4096,
    MAX_CATALOGUE_ENTRIES = 1 << 14,
};

tpk_error *layout_init(struct layout *layout, const struct schema *schema)
{
    *layout = (struct layout){.schema = schema};
    layout->fields = ARENA_NEW(&layout->arena, struct field, schema->count);
    return layout->fields ? NULL : error_no_memory();
}

void layout_deinit(struct layout *layout)
{
    arena_free(&layout->arena);
    *layout = (struct layout){0};
}

bool schema_next_group(const struct schema *schema, unsigned parts, struct group *group)
{
    const struct want *wants = schema->wants;
    size_t first = group->end;
    while (first < schema->count && !(parts & 1U << wants[first].part))
        first++;
    size_t end = first;
    while (end < schema->count && wants[end].part == wants[first].part &&
           strcmp(wants[end].type, wants[first].type) == 0)
        end++;
    *group = (struct group){first, end};
    return first < end;
}

bool next_path(const char **cursor, const char **path, size_t *length)
{
    if (!**cursor)
        return false;
    *path = *cursor;
    *length = strcspn(*path, "|");
    *cursor += *length + ((*path)[*length] == '|');
    return true;
}

static bool lacks_required(const struct layout *layout, struct group group)
{
    for (size_t i = group.first; i < group.end; i++)
        if (!layout->fields[i].path && !(layout->schema->wants[i].flags & OPTIONAL))
            return true;
    return false;
}

bool layout_has_group(const struct layout *layout, struct group group)
{
    for (size_t i = group.first; layout->fields && i < group.end; i++)
        if (layout->fields[i].path)
            return !lacks_required(layout, group);
    return false;
}

bool layout_has_parts(const struct layout *layout, unsigned parts)
{
    if (!layout->fields)
        return false;
    for (struct group group = {0}; schema_next_group(layout->schema, parts, &group);)
        if (lacks_required(layout, group))
            return false;
    return true;
}

bool layouts_agree(const struct layout *a, const struct layout *b)
{
    for (struct group group = {0}; schema_next_group(a->schema, ~0U, &group);) {
        if (!layout_has_group(a, group) || !layout_has_group(b, group))
            continue;
        for (size_t i = group.first; i < group.end; i++) {
            const struct field *left = &a->fields[i], *right = &b->fields[i];
            /* A file from an earlier tensorpeek lacks the members that were added since. */
            if (left->path && right->path &&
                (left->bit_offset != right->bit_offset || left->bit_size != right->bit_size))
                return false;
        }
    }
    return true;
}

void layout_clear_group(struct layout *layout, struct group group)
{
    memset(layout->fields + group.first, 0, (group.end - group.first) * sizeof(struct field));
}

static tpk_error *copy_field(struct layout *to, const struct field *field, size_t want)
{
    if (!field->path)
        return NULL;
    to->fields[want] = (struct field){.path = arena_copy(&to->arena, field->path),
                                      .bit_offset = field->bit_offset,
                                      .bit_size = field->bit_size};
    for (const struct enumerator *item = field->enumerators; item; item = item->next)
        TRY(layout_add_enumerator(to, want, item->name, item->value));
    return arena_check(&to->arena);
}

tpk_error *layout_fill(struct layout *to, const struct layout *from, unsigned parts)
{
    for (struct group group = {0}; schema_next_group(to->schema, parts, &group);) {
        if (layout_has_group(to, group) || !layout_has_group(from, group))
            continue;
        for (size_t i = group.first; i < group.end; i++) {
            tpk_error *error = copy_field(to, &from->fields[i], i);
            if (error) {
                layout_clear_group(to, group);
                return error;
            }
        }
    }
    return NULL;
}

bool is_identifier(const char *name)
{
    for (; *name; name++)
        if (*name != '_' && (*name < '0' || *name > '9') &&
            ((*name | ' ') < 'a' || (*name | ' ') > 'z'))
            return false;
    return true;
}

static struct enumerator **bucket_for(const struct field *field, const char *name)
{
    size_t length = strlen(name);
    return &field
                ->buckets[(31 * length + 7 * (size_t)name[0] + (size_t)name[length / 2]) % BUCKETS];
}

tpk_error *layout_add_enumerator(struct layout *layout, size_t want, const char *name,
                                 int64_t value)
{
    bool is_catalogue = layout->schema->wants[want].flags & CATALOGUE;
    /* The name comes from a file and is later shown to the user, so it must be harmless text. */
    if (!is_identifier(name + (is_catalogue && *name && strchr(CATALOGUE_MARKS, *name))))
        return error_new(TPK_CORRUPT, "an enumerator's name is not an identifier");
    struct field *field = &layout->fields[want];
    size_t most = is_catalogue ? MAX_CATALOGUE_ENTRIES : MAX_ENUMERATORS;
    if (field->enumerator_count == most)
        return error_new(TPK_CORRUPT, "an enum has over %zu values", most);
    struct enumerator *item = ARENA_NEW(&layout->arena, struct enumerator, 1);
    if (!field->buckets)
        field->buckets = ARENA_NEW(&layout->arena, struct enumerator *, BUCKETS);
    if (!item || !field->buckets)
        return error_no_memory();
    struct enumerator **bucket = bucket_for(field, name);
    *item = (struct enumerator){NULL, arena_copy(&layout->arena, name), value, *bucket};
    *bucket = item;
    *(field->enumerators ? &field->last_enumerator->next : &field->enumerators) = item;
    field->last_enumerator = item;
    field->enumerator_count++;
    return arena_check(&layout->arena);
}

const char *layout_enum_name(const struct layout *layout, size_t want, int64_t value)
{
    for (const struct enumerator *item = layout->fields[want].enumerators; item; item = item->next)
        if (item->value == value)
            return item->name;
    return NULL;
}

int64_t layout_enum_value(const struct layout *layout, size_t want, const char *name)
{
    const struct field *field = &layout->fields[want];
    const struct enumerator *item = field->buckets ? *bucket_for(field, name) : NULL;
    while (item && strcmp(item->name, name) != 0)
        item = item->next_in_bucket;
    return item ? item->value : -1;
}

tpk_error *layout_set_property(struct layout *layout, const char *name, const char *value)
{
    struct property **slot = &layout->properties;
    while (*slot && strcmp((*slot)->name, name) != 0)
        slot = &(*slot)->next;
    if (!*slot)
        *slot = ARENA_NEW(&layout->arena, struct property, 1);
    if (*slot) {
        (*slot)->name = arena_copy(&layout->arena, name);
        (*slot)->value = arena_copy(&layout->arena, value);
    }
    return arena_check(&layout->arena);
}

const char *layout_property(const struct layout *layout, const char *name)
{
    for (const struct property *item = layout->properties; item; item = item->next)
        if (strcmp(item->name, name) == 0)
            return item->value;
    return "";
}
