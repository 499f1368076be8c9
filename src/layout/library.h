/* Finding the layout of a library whose structs are the same in all builds of one release, such as
 * CPython or NumPy. Its whole layout comes from one origin. PyTorch's can come from several, and is
 * gathered in frameworks/torch/build/. */
#pragma once

#include "layout/recipe.h"
#include "layout/record.h"
#include "target/lent.h"
#include "target/module.h"

/* The folders of the shipped layouts, of the probe's cache, and of separate debug files. Any of
 * them may be NULL. */
struct search_paths {
    const char *layouts, *cache, *debug;
};

struct library {
    const char *name; /* Its shipped layouts are named NAME-RELEASE.layout. */
    struct schema schema;
    const char *units; /* The source files that define its types, as in struct type_index. */
    /* Checks a layout against the debuggee, whatever its origin. It gets the instance's context,
     * and may be NULL. */
    tpk_error *(*fits)(const struct layout *layout, void *context);
};

/* A library as it is loaded in one debuggee. */
struct library_instance {
    struct target *target;
    const struct search_paths *paths;
    const struct module *module;
    const char *release; /* NULL if it is unknown. */
    void *context;

    /* The rest is for a library that can be probed. Its recipe must have a single part. */
    const struct probe_recipe *recipe;
    /* Checks that a probed layout was made from the headers of the loaded build; may be NULL. */
    tpk_error *(*confirm_probe)(const struct layout *layout, void *context);
    unsigned *probeable; /* Gets the part if no layout was found and a probe could supply it. */
};

/* Takes the first layout that is complete and fits the debuggee: the shipped one of that very
 * release, the one in the module's own DWARF, or the one in the probe's cache. `layout` must be
 * zeroed or initialised, and the caller deinitialises it. A failure leaves it zeroed, and unless it
 * is fatal, is a TPK_NO_LAYOUT that names the cause and the cure. */
tpk_error *library_layout(const struct library *library, const struct library_instance *instance,
                          struct layout *layout);

/* Fills an initialised layout by asking the debugger for the members of a value. The schema must
 * have a single type. TPK_NOT_FOUND means that the debugger has only a declaration of that type. */
tpk_error *layout_borrow(struct layout *layout, struct target *target, struct lent value);
