#include "layout/resolve.h"

#include <dwarf.h>
#include <setjmp.h>
#include <string.h>

#include "layout/catalogue.h"
#include "layout/die.h"
#include "layout/type_index.h"

enum {
    MAX_DEPTH = 32,       /* The limit for chains of typedefs, and for bases of bases. */
    MAX_VISITS = 1 << 12, /* How many types may be entered in search of one member. */
};

/* The member that has been reached so far along a path. */
struct place {
    Dwarf_Die type;
    uint64_t bit_offset;
    uint64_t bit_width; /* This is 0 unless the member is a bit-field. */
};

struct search {
    struct type_index *index;
    const char *name;
    size_t length;
    int visits;
    bool found;
    struct place place;
    tpk_error *blind_spot; /* Why some base class could not be searched, or NULL. */
};

static tpk_error *malformed(void)
{
    return error_new(TPK_CORRUPT, "the debug info is malformed");
}

/* Drops typedefs and qualifiers, and finds the definition. */
static tpk_error *settle_type(struct type_index *index, Dwarf_Die *type)
{
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        int tag = dwarf_tag(type);
        if (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
            tag != DW_TAG_restrict_type && tag != DW_TAG_atomic_type)
            return type_index_complete(index, type);
        if (!die_follow(type, DW_AT_type, type))
            break;
    }
    return malformed();
}

/* dwarf_aggregate_size fails on arrays in the partial units that dwz makes. */
static tpk_error *byte_size(struct type_index *index, Dwarf_Die type, int64_t *ret)
{
    int64_t count = 1, size = sizeof(uint64_t);
    for (int depth = 0;; depth++) {
        TRY(settle_type(index, &type));
        if (dwarf_tag(&type) != DW_TAG_array_type)
            break;
        Dwarf_Die range;
        FOR_EACH_CHILD (&range, &type) {
            int64_t length = 0;
            bool is_last_index = !die_number(&range, DW_AT_count, &length) &&
                                 die_number(&range, DW_AT_upper_bound, &length);
            if (length < 0 || length > MAX_OFFSET || count > MAX_OFFSET)
                return malformed();
            count *= length + is_last_index;
        }
        if (depth == MAX_DEPTH || !die_follow(&type, DW_AT_type, &type))
            return malformed();
    }
    bool sized =
        die_number(&type, DW_AT_byte_size, &size) || dwarf_tag(&type) == DW_TAG_pointer_type;
    if (!sized || size < 0 || size > MAX_OFFSET || count * size > MAX_OFFSET)
        return malformed();
    *ret = count * size;
    return NULL;
}

static tpk_error *place_member(struct type_index *index, Dwarf_Die *member, uint64_t base,
                               struct place *ret)
{
    int64_t location, width = 0, start, from_top;
    if (!die_follow(member, DW_AT_type, &ret->type) || !die_member_offset(member, &location))
        return malformed();
    if (die_number(member, DW_AT_bit_size, &width) && (width <= 0 || width > 64))
        return malformed();
    if (!die_number(member, DW_AT_data_bit_offset, &start))
        start = 8 * location;
    /* The old form counts from the top bit of a storage unit, and is negative when packed. */
    if (die_number(member, DW_AT_bit_offset, &from_top)) {
        int64_t storage = 0;
        if (!die_number(member, DW_AT_byte_size, &storage))
            TRY(byte_size(index, ret->type, &storage));
        if (storage < 0 || storage > 16 || from_top < -128 || from_top > 128)
            return malformed();
        start = 8 * (location + storage) - from_top - width;
    }
    if (start < 0 || start > 8L * MAX_OFFSET)
        return malformed();
    ret->bit_offset = base + (uint64_t)start;
    ret->bit_width = (uint64_t)width;
    return NULL;
}

static bool lends_members(Dwarf_Die *die)
{
    if (dwarf_tag(die) == DW_TAG_inheritance)
        return !dwarf_hasattr(die, DW_AT_virtuality);
    return die_is_data_member(die) && !dwarf_diename(die);
}

static tpk_error *search_type(struct search *search, struct place owner, int depth)
{
    if (depth > MAX_DEPTH || ++search->visits > MAX_VISITS)
        return malformed();
    TRY(settle_type(search->index, &owner.type));
    Dwarf_Die child;
    FOR_EACH_CHILD (&child, &owner.type) {
        const char *name = die_is_data_member(&child) ? dwarf_diename(&child) : NULL;
        if (name && strlen(name) == search->length && !memcmp(name, search->name, search->length)) {
            search->found = true;
            return place_member(search->index, &child, owner.bit_offset, &search->place);
        }
    }
    FOR_EACH_CHILD (&child, &owner.type) {
        if (!lends_members(&child))
            continue;
        struct place inner;
        TRY(place_member(search->index, &child, owner.bit_offset, &inner));
        tpk_error *error = search_type(search, inner, depth + 1);
        if (search->found || (error && tpk_error_code(error) != TPK_NOT_FOUND))
            return error;
        if (error) {
            tpk_error_free(search->blind_spot);
            search->blind_spot = error;
        }
    }
    return NULL;
}

/* A member counts as absent only if every base could be searched. */
static tpk_error *enter_member(struct type_index *index, const char *name, size_t length,
                               struct place *place, bool *found)
{
    struct search search = {.index = index, .name = name, .length = length};
    tpk_error *error = search_type(&search, *place, 0);
    if (!error && !search.found && search.blind_spot)
        return search.blind_spot;
    tpk_error_free(search.blind_spot);
    *found = search.found;
    *place = search.place;
    return error;
}

static tpk_error *enter_pointee(struct type_index *index, struct place *place, bool *found)
{
    TRY(settle_type(index, &place->type));
    *found = dwarf_tag(&place->type) == DW_TAG_pointer_type &&
             die_follow(&place->type, DW_AT_type, &place->type);
    place->bit_offset = place->bit_width = 0;
    return NULL;
}

static tpk_error *walk_path(struct type_index *index, const char *path, size_t length,
                            struct place *place, bool *found)
{
    *found = true;
    for (const char *end = path + length; path < end && *found;) {
        size_t name_length = strcspn(path, ".-|");
        if (name_length)
            TRY(enter_member(index, path, name_length, place, found));
        else if (*path == '-')
            TRY(enter_pointee(index, place, found));
        path += name_length ? name_length : *path == '-' ? 2 : 1;
    }
    return NULL;
}

static tpk_error *add_enumerators(struct layout *layout, struct type_index *index, size_t want,
                                  Dwarf_Die type)
{
    TRY(settle_type(index, &type));
    Dwarf_Die child;
    FOR_EACH_CHILD (&child, &type) {
        int64_t value;
        if (dwarf_tag(&child) == DW_TAG_enumerator && dwarf_diename(&child) &&
            die_number(&child, DW_AT_const_value, &value))
            TRY(layout_add_enumerator(layout, want, dwarf_diename(&child), value));
    }
    if (!layout->fields[want].enumerators)
        return error_new(TPK_NOT_FOUND, "an enum of %s has no values",
                         layout->schema->wants[want].type);
    return NULL;
}

static tpk_error *resolve_want(struct layout *layout, struct type_index *index, size_t number,
                               const Dwarf_Die *type)
{
    const struct want *want = &layout->schema->wants[number];
    if (want->flags & CATALOGUE)
        return catalogue_resolve(layout, index, number);
    const char *cursor = want->paths, *path;
    for (size_t length; next_path(&cursor, &path, &length);) {
        struct place place = {.type = *type};
        bool found;
        TRY(walk_path(index, path, length, &place, &found));
        if (!found)
            continue;
        int64_t size = 0;
        if (!place.bit_width)
            TRY(byte_size(index, place.type, &size));
        layout->fields[number] =
            (struct field){.path = arena_printf(&layout->arena, "%.*s", (int)length, path),
                           .bit_offset = place.bit_offset,
                           .bit_size = place.bit_width + 8 * (uint64_t)size};
        TRY(arena_check(&layout->arena));
        return want->flags & ENUMERATORS ? add_enumerators(layout, index, number, place.type)
                                         : NULL;
    }
    if (want->flags & OPTIONAL)
        return NULL;
    return error_new(TPK_NOT_FOUND, "%s has no member %s", want->type, want->paths);
}

struct resolver {
    struct layout *layout;
    struct type_index index;
    struct group group; /* The group that is being resolved. */
};

static tpk_error *resolve_group(struct resolver *resolver)
{
    struct group group = resolver->group;
    Dwarf_Die type;
    TRY(type_index_find(&resolver->index, resolver->layout->schema->wants[group.first].type,
                        &type));
    for (size_t i = group.first; i < group.end; i++)
        TRY(resolve_want(resolver->layout, &resolver->index, i, &type));
    return NULL;
}

static tpk_error *resolve_groups(struct resolver *resolver, const struct resolve_request *request,
                                 const char **shortfall)
{
    struct layout *layout = resolver->layout;
    for (bool first = true; schema_next_group(layout->schema, request->parts, &resolver->group);) {
        if (layout_has_group(layout, resolver->group))
            continue;
        tpk_error *error = resolve_group(resolver);
        if (error) {
            layout_clear_group(layout, resolver->group);
            const char *cause = NULL;
            TRY(arena_keep_cause(&layout->arena, error, &cause));
            if (!*shortfall && !(layout->schema->wants[resolver->group.first].flags & OPTIONAL))
                *shortfall = cause;
            if (first && request->first_type_decides)
                break;
        }
        first = false;
    }
    return NULL;
}

/* When libdw runs out of memory, its own handler exits, which would end gdb too. A replacement must
 * not return and gets no argument, so ours jumps to the place that this variable names. */
static _Thread_local jmp_buf *no_memory_exit;

__attribute__((noreturn)) static void on_no_memory(void)
{
    longjmp(*no_memory_exit, 1);
}

static tpk_error *resolve_guarded(struct resolver *resolver, const struct resolve_request *request,
                                  const char **shortfall)
{
    jmp_buf exit;
    if (setjmp(exit)) {
        no_memory_exit = NULL;
        layout_clear_group(resolver->layout, resolver->group);
        return error_no_memory();
    }
    no_memory_exit = &exit;
    tpk_error *error = resolve_groups(resolver, request, shortfall);
    no_memory_exit = NULL;
    return error;
}

tpk_error *layout_resolve(struct layout *layout, const struct resolve_request *request,
                          const char **shortfall)
{
    *shortfall = NULL;
    CLEANUP(debug_file_close) struct debug_file debug;
    TRY(debug_file_open(&debug, &request->source));
    dwarf_new_oom_handler(debug.dwarf, on_no_memory);
    if (debug.shared)
        dwarf_new_oom_handler(debug.shared, on_no_memory);
    struct resolver resolver = {
        .layout = layout,
        .index = {.dwarf = debug.dwarf,
                  .scopes = layout->schema->scopes,
                  .unit_hints = request->unit_hints,
                  .budget = request->budget,
                  .target = request->target,
                  .on_no_memory = on_no_memory},
    };
    tpk_error *error = resolve_guarded(&resolver, request, shortfall);
    type_index_deinit(&resolver.index);
    return error;
}
