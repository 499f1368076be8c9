/* Where the members of a library's structs are in one build, and what values its enums have.
 *
 * A "want" is one member that a decoder needs, and a schema is the list of all of them. A layout
 * has one field for each want, at the same index. A schema may be divided into numbered parts,
 * which are found separately; an argument named `parts` is a bit mask of those numbers. */
#pragma once

#include "base/text.h"

enum want_flags {
    REQUIRED = 0,
    OPTIONAL = 1 << 0,    /* Some releases lack the member. */
    ENUMERATORS = 1 << 1, /* It is an enum, and its values are wanted too. */
    CATALOGUE = 1 << 2,   /* It stands for all the classes beside the type; see catalogue.h. */
};

/* The values of enum catalogue_mark. */
#define CATALOGUE_MARKS ".*!?"

/* A path is "a.b" for a member, "a->b" for a member of what `a` points to, and "." for the type
 * itself. Members of bases and of anonymous unions need no prefix. "x|y" takes the first found. */
struct want {
    unsigned part;
    const char *type, *paths;
    unsigned flags;
};

/* The wants of one type within one part must be adjacent. They form a group, which is always taken
 * whole from a single origin, so that the members of one struct never come from two builds. */
struct schema {
    const struct want *wants;
    size_t count;
    /* The outermost namespaces that hold the types, and the classes that hold nested ones. Only
     * these are searched. The list ends in NULL. */
    const char *const *scopes;
};

struct enumerator {
    struct enumerator *next;
    const char *name;
    int64_t value;
    struct enumerator *next_in_bucket;
};

struct field {
    const char *path; /* The alternative that matched, or NULL if the member is absent. */
    uint64_t bit_offset, bit_size;
    struct enumerator *enumerators; /* They are in the order of their declaration. */
    struct enumerator *last_enumerator;
    size_t enumerator_count;
    struct enumerator **buckets; /* They are the same ones by name, for the sake of a census. */
};

/* A fact about the build that a layout was made for, such as its release. */
struct property {
    struct property *next;
    const char *name, *value;
};

struct layout {
    const struct schema *schema;
    struct field *fields; /* There is one for each want. */
    struct property *properties;
    struct arena arena;
};

/* The wants from `first` up to but not including `end`, which all have one type and one part. */
struct group {
    size_t first, end;
};

/* Makes an empty layout. The schema must outlive it. */
tpk_error *layout_init(struct layout *layout, const struct schema *schema);
/* Frees what the layout holds, and zeroes it. A zeroed layout may be passed. */
void layout_deinit(struct layout *layout);
#define AUTO_LAYOUT CLEANUP(layout_deinit) struct layout

/* Advances *group to the next group of these parts, or returns false. Start with a zeroed group. */
bool schema_next_group(const struct schema *schema, unsigned parts, struct group *group);
/* Gives the next of a want's alternative paths, which does not end in a NUL, or returns false.
 * Start with *cursor = want->paths. */
bool next_path(const char **cursor, const char **path, size_t *length);

/* Whether the type was found, with all its required members. */
bool layout_has_group(const struct layout *layout, struct group group);
/* Whether no required member of these parts is missing. */
bool layout_has_parts(const struct layout *layout, unsigned parts);
/* Whether every member that both layouts have is at the same place and has the same size. */
bool layouts_agree(const struct layout *a, const struct layout *b);
/* Marks every member of a group as absent. */
void layout_clear_group(struct layout *layout, struct group group);
/* Copies the groups of these parts that `from` has and `to` lacks. The two must have one schema. A
 * failure leaves no group half copied. */
tpk_error *layout_fill(struct layout *to, const struct layout *from, unsigned parts);

/* Whether a name has only ASCII letters, digits and underscores. */
bool is_identifier(const char *name);
/* Appends a copy of a name and its value to an enum. Fails if the name is not an identifier,
 * which in a catalogue may follow a mark. */
tpk_error *layout_add_enumerator(struct layout *layout, size_t want, const char *name,
                                 int64_t value);
/* Gives the first name that an enum has for a value, or NULL. */
const char *layout_enum_name(const struct layout *layout, size_t want, int64_t value);
/* Gives the value of a name in an enum, or -1 if there is no such name. */
int64_t layout_enum_value(const struct layout *layout, size_t want, const char *name);

/* Sets or replaces a property, copying both strings. Neither may contain white space. */
tpk_error *layout_set_property(struct layout *layout, const char *name, const char *value);
/* Gives the value of a property, which lives as long as the layout, or "" if it is not set. */
const char *layout_property(const struct layout *layout, const char *name);
