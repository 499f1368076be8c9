/* Layouts from the debuggee's own DWARF: a debug build of PyTorch, or a program that was compiled
 * with full class info. */
#pragma once

#include "frameworks/torch/build/build.h"

/* A module whose DWARF may describe PyTorch's types. That of libtorch is trusted at once. Another
 * module may have been compiled against other headers, so it is trusted only once its TensorImpl
 * fits the process. */
struct dwarf_source {
    struct dwarf_source *next;
    const struct module *module;
    enum {
        UNTESTED,
        NOT_FOUND_BRIEFLY,
        TRUSTED,
        USELESS,
    } standing;
    bool defines_core; /* Whether it is worth searching for TensorImpl itself. */
};

enum search_depth {
    SEARCH_BRIEFLY, /* Only the likely units and a few more, as other origins may still serve. */
    SEARCH_ALL,
};

/* Fills build->sources with the modules that might describe PyTorch's types, libc10 first. */
tpk_error *own_dwarf_list_sources(struct torch_build *build, const struct module *c10);

/* Adds to build->layout the types of a part that it lacks. Only fatal errors are returned. */
tpk_error *own_dwarf_fill(struct torch_build *build, enum torch_part part, enum search_depth depth);
