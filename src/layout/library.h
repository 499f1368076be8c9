/* The layout of a library that is known by its release alone, such as CPython. */
#pragma once

#include "layout/record.h"
#include "target/lent.h"
#include "target/module.h"

/* Any of them may be NULL. */
struct search_paths {
    const char *layouts, *cache, *debug;
};

struct library {
    const char *name; /* shipped layouts are NAME-RELEASE.layout */
    struct schema schema;
    const char *units; /* source files that define its types, as in struct type_index */
    /* Checks a layout against the debuggee; may be NULL. */
    tpk_error *(*fits)(const struct layout *layout, void *context);
};

struct library_instance {
    struct target *target;
    const struct search_paths *paths;
    const struct module *module;
    const char *release; /* NULL if unknown */
    void *context;
};

/* The shipped layout of that very release if it fits; else the one in the module's own DWARF. */
tpk_error *library_layout(const struct library *library, const struct library_instance *instance,
                          struct layout *layout);

/* For a schema of one type: takes its layout from the debugger. TPK_NOT_FOUND if it is only
 * declared. */
tpk_error *layout_borrow(struct layout *layout, struct target *target, struct lent value);
