/* Finding the definition of a type by its qualified name. libdw has no index of names, so units
 * are indexed one at a time, the likeliest first, until the type turns up. */
#pragma once

#include "layout/debug_file.h"
#include "target/target.h"

#define FOR_EACH_CHILD(child, parent)                         \
    for (bool more_ = dwarf_child(parent, child) == 0; more_; \
         more_ = dwarf_siblingof(child, child) == 0)

struct type_index {
    /* Set by the caller; the rest starts as zero. */
    Dwarf *dwarf;
    const char *const *scopes; /* as in struct schema */
    const char *unit_hints;    /* source files to try first, without suffix: "Foo|bar" */
    uint64_t budget;           /* bytes of other units that may be read */
    struct target *target;     /* polled for cancellation; may be NULL */
    Dwarf_OOM on_no_memory;

    struct arena arena;
    void *types; /* a tsearch tree */
    void *imported_units;
    struct unit *units;
    bool units_listed;
    bool met_lost_type; /* one whose type unit libdw cannot find */
    const char *missing_dwo;
};

void type_index_deinit(struct type_index *index);

/* TPK_NOT_FOUND, with the likely cause, if no unit within the budget defines the type. */
tpk_error *type_index_find(struct type_index *index, const char *name, Dwarf_Die *ret);
/* Replaces a mere declaration with the definition, wherever that is. */
tpk_error *type_index_complete(struct type_index *index, Dwarf_Die *type);

/* Follows a reference such as DW_AT_type. */
bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *ret);
