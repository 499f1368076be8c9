/* The PyTorch in a debuggee: which build it is, and its layout, gathered part by part from the
 * debuggee's own DWARF, the shipped layouts and the probe's cache, in that order. */
#pragma once

#include "base/array.h"
#include "frameworks/torch/build/fit.h"
#include "frameworks/torch/build/install.h"
#include "layout/library.h"
#include "target/module.h"

/* A stored layout, which is loaded and checked once. */
struct stored_layout {
    struct layout layout;
    bool tried;
    const char *problem;
};

struct torch_build {
    /* Set by the caller; the rest starts as zero. */
    struct target *target;
    const struct search_paths *paths;

    struct arena arena;
    bool identified;
    struct torch_install install;
    struct witness_tensor witness;
    struct dwarf_source *sources;
    const char *dwarf_problem;
    struct stored_layout shipped, probed;

    struct layout layout;
    const char *origin; /* of TensorImpl's layout: "DWARF", "shipped" or "probe" */
    unsigned settled;   /* parts that were looked for */
    const char *problems[PART_COUNT];
    unsigned probeable;     /* parts that are missing and that a probe has not failed on */
    unsigned worth_probing; /* those of them that were missed */

    uint64_t symbol_table; /* see dim_names.c; 0 until found */

    bool sought_device_name;
    uint64_t device_name; /* the address of PrivateUse1's name; 0 if it has no symbol */

    /* See classes.c; empty until a census needs them. */
    struct array tensor_vtables, module_vtables;
    const char *vtables_problem;
};

/* Forgets all that was learnt. */
void torch_build_reset(struct torch_build *build);

/* Fills build->install. */
tpk_error *torch_identify(struct torch_build *build);

/* Makes sure that build->layout has a part, or says why not and what to do. */
tpk_error *torch_need(struct torch_build *build, enum torch_part part);
