/* Layouts from the debuggee's own DWARF: a debug build of PyTorch, or a program that was compiled
 * with full class info. */
#pragma once

#include "frameworks/torch/build/build.h"

/* PyTorch's libraries speak for themselves. Another module may have been compiled against other
 * headers, and is believed once its TensorImpl fits the process. */
struct dwarf_source {
    struct dwarf_source *next;
    const struct module *module;
    enum {
        UNTESTED,
        NOT_FOUND_BRIEFLY,
        TRUSTED,
        USELESS,
    } standing;
    bool defines_core;
};

enum search_depth {
    SEARCH_BRIEFLY, /* the likely units and a few more, when other origins are yet to be tried */
    SEARCH_ALL,
};

/* Notes which modules might describe PyTorch's types. */
tpk_error *own_dwarf_list_sources(struct torch_build *build, const struct module *c10);

/* Adds to build->layout the types of a part that it lacks. Only fatal errors are returned. */
tpk_error *own_dwarf_fill(struct torch_build *build, enum torch_part part, enum search_depth depth);
