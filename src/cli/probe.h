/* Compiling a probe: a few lines that include a library's installed headers, and whose DWARF gives
 * the layout. layout/recipe.h describes what differs between libraries. */
#pragma once

#include "layout/recipe.h"

struct probe {
    const struct probe_recipe *recipe;
    const struct installation *install;
    const char *python; /* An interpreter whose Python.h may be used, or NULL. */
    const char *work;   /* An empty folder for temporary files, which the caller removes. */
    struct arena *arena;

    /* These get the results. The caller initialises the layout with the recipe's schema. */
    struct layout *layout;
    const char *failures[MAX_PARTS];
};

/* Adds the parts in a bit mask to probe->layout. A part that does not compile is not an error: the
 * compiler's complaint goes to probe->failures. Having no compiler or no headers is an error. */
tpk_error *probe_run(struct probe *probe, unsigned parts);

/* Writes to `path` a file for gdb that holds debug info for all of the library's types, and no code
 * or data. The recipe must have an all_types_header. */
tpk_error *probe_types(struct probe *probe, const char *path);

/* Gives $CXX, which may be several words, or else the name of a compiler on PATH, or else NULL. */
const char *probe_compiler(struct arena *arena);
