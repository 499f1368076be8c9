/* Layouts from the debuggee's own DWARF: a debug build of PyTorch, or a program that was compiled
 * with full class info. */
#pragma once

#include "torch/build.h"

enum search_depth {
    SEARCH_BRIEFLY, /* the likely units and a few more, when other origins are yet to be tried */
    SEARCH_ALL,
};

/* Notes which modules might describe PyTorch's types. */
tpk_error *own_dwarf_list_sources(struct torch_build *build, const struct module *c10);

/* Adds to build->layout the types of a part that it lacks. Only fatal errors are returned. */
tpk_error *own_dwarf_fill(struct torch_build *build, enum torch_part part, enum search_depth depth);
