/* The PyTorch in a debuggee: which build it is, and its layout, gathered part by part from the
 * debuggee's own DWARF, the shipped layouts and the probe's cache, in that order. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "frameworks/torch/build/fit.h"
#include "frameworks/torch/build/install.h"
#include "layout/library.h"
#include "target/module.h"

/* A layout from a file, which is loaded and checked only once. */
struct stored_layout {
    struct layout layout;
    bool tried;
    const char *problem; /* Why it cannot be used, or NULL. */
};

struct torch_build {
    /* The caller sets these two, and zeroes the rest. */
    struct target *target;
    const struct search_paths *paths;

    struct arena arena;
    bool identified; /* Whether install, witness and sources are filled in. */
    struct installation install;
    struct witness_tensor witness;
    struct dwarf_source *sources;
    const char *dwarf_problem; /* Why debug info that exists was of no use, or NULL. */
    struct stored_layout shipped, probed;

    struct layout layout;
    const char *origin; /* Where TensorImpl's layout came from: "DWARF", "shipped" or "probe". */
    unsigned settled; /* The parts that were already looked for, whether or not they were found. */
    const char *problems[PART_COUNT]; /* For each of those, why it was not found, or NULL. */
    unsigned probeable;     /* The parts that no layout has, and that a probe may still supply. */
    unsigned worth_probing; /* The probeable parts that a request has actually needed. */

    uint64_t symbol_table; /* The address of the interned strings, once dim_names.c has found it. */

    bool sought_device_name;
    uint64_t device_name; /* The address of PrivateUse1's name, or 0 if it has no symbol. */

    /* These stay empty until a search of the heap needs them; see heap/classes.c. */
    struct array tensor_vtables, module_vtables, script_vtables;
    const char *vtables_problem;

    /* From a vtable to its place in node_classes, counted from 1; see autograd/classes.c. */
    struct map node_class_numbers;
    struct array node_classes;
};

/* Frees all that was learnt, and leaves the build ready for use again. */
void torch_build_reset(struct torch_build *build);

/* Finds PyTorch in the debuggee and fills build->install, unless that was done already. If PyTorch
 * is not loaded at all, the error passes error_is_missing_object. A failure is not remembered. */
tpk_error *torch_identify(struct torch_build *build);

/* Makes sure that build->layout has a part. Otherwise it fails with TPK_NO_LAYOUT and a message
 * that names the cause and the cure, and notes the part in worth_probing if a probe could supply
 * it. */
tpk_error *torch_need(struct torch_build *build, enum torch_part part);
