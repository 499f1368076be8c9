/* Member offsets and enum values, for a list of wanted members that a decoder supplies. */
#pragma once

#include "base/text.h"

enum want_flags {
    REQUIRED = 0,
    OPTIONAL = 1 << 0,    /* some releases lack it */
    ENUMERATORS = 1 << 1, /* it is an enum, and its values are wanted too */
};

/* A path is "a.b" for a member, "a->b" for a member of what `a` points to, and "." for the type
 * itself. Members of bases and of anonymous unions need no prefix. "x|y" takes the first found. */
struct want {
    unsigned part;
    const char *type, *paths;
    unsigned flags;
};

/* The wants of one type within one part are adjacent, and always come from a single origin. */
struct schema {
    const struct want *wants;
    size_t count;
    /* The outermost namespaces that hold the types, and classes with nested ones; ends in NULL. */
    const char *const *scopes;
};

struct enumerator {
    struct enumerator *next;
    const char *name;
    int64_t value;
};

struct field {
    const char *path; /* the alternative that matched; NULL if the member is absent */
    uint64_t bit_offset, bit_size;
    struct enumerator *enumerators; /* in the order of declaration */
};

struct property {
    struct property *next;
    const char *name, *value;
};

struct layout {
    const struct schema *schema;
    struct field *fields; /* one per want */
    struct property *properties;
    struct arena arena;
};

/* Wants [first, end), all of one type and part. */
struct group {
    size_t first, end;
};

tpk_error *layout_init(struct layout *layout, const struct schema *schema);
void layout_deinit(struct layout *layout);
#define AUTO_LAYOUT CLEANUP(layout_deinit) struct layout

/* Steps through the groups of the parts in a bit mask; start from a zeroed group. */
bool schema_next_group(const struct schema *schema, unsigned parts, struct group *group);
/* Steps through the alternatives of a want; start with *cursor = want->paths. */
bool next_path(const char **cursor, const char **path, size_t *length);

/* Whether the type was found, with all its required members. */
bool layout_has_group(const struct layout *layout, struct group group);
/* Whether no required member of these parts is missing. */
bool layout_has_parts(const struct layout *layout, unsigned parts);
/* Whether the two place the members of every type that both have alike. */
bool layouts_agree(const struct layout *a, const struct layout *b);
void layout_clear_group(struct layout *layout, struct group group);
/* Copies the types of these parts that `to` lacks. */
tpk_error *layout_fill(struct layout *to, const struct layout *from, unsigned parts);

tpk_error *layout_add_enumerator(struct layout *layout, size_t want, const char *name,
                                 int64_t value);
/* The first name of a value, or NULL. */
const char *layout_enum_name(const struct layout *layout, size_t want, int64_t value);
/* The value of a name, or -1. */
int64_t layout_enum_value(const struct layout *layout, size_t want, const char *name);

tpk_error *layout_set_property(struct layout *layout, const char *name, const char *value);
/* "" if it is not set. */
const char *layout_property(const struct layout *layout, const char *name);
