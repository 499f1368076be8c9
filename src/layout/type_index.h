/* Finding the definition of a type by its qualified name. libdw has no index of names, so units
 * are indexed one at a time, the likeliest first, until the type turns up. */
#pragma once

#include "layout/debug_file.h"
#include "target/target.h"

#define FOR_EACH_CHILD(child, parent)                         \
    for (bool more_ = dwarf_child(parent, child) == 0; more_; \
         more_ = dwarf_siblingof(child, child) == 0)

struct named_type {
    const char *name;
    Dwarf_Die die;
    struct named_type *older; /* The definition that was seen before this one. */
};

struct type_index {
    /* The caller sets this first block, and zeroes the rest. */
    Dwarf *dwarf;
    const char *const *scopes; /* These are as in struct schema. */
    const char *unit_hints;    /* The source files to try first, with no suffix: "Foo|bar". */
    uint64_t budget;           /* How many bytes of other units may be read. */
    struct target *target;     /* It is polled for cancellation, and may be NULL. */
    Dwarf_OOM on_no_memory;

    struct arena arena;
    void *types;               /* A tsearch tree of the definitions seen so far, by name. */
    struct named_type *newest; /* The same definitions, as a list. */
    void *imported_units;
    struct unit *units;
    bool units_listed;
    bool met_lost_type; /* Some type is in a type unit that libdw cannot find. */
    const char *missing_dwo;
};

void type_index_deinit(struct type_index *index);

/* Gives the definition of a type such as "c10::TensorImpl". If no unit within the budget defines
 * it, fails with TPK_NOT_FOUND and the likely cause. */
tpk_error *type_index_find(struct type_index *index, const char *name, Dwarf_Die *ret);
/* Replaces a mere declaration with the definition, wherever that is. */
tpk_error *type_index_complete(struct type_index *index, Dwarf_Die *type);

/* Follows a reference such as DW_AT_type. Returns false if it is absent or leads nowhere. */
bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *ret);
