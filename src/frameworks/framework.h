/* What an array library must provide to be shown. docs/adding-a-library.md is the guide.
 *
 * A framework turns a C++ value or an address into an object, most often a tensor. Printing,
 * slices, statistics and the commands follow from that. Any member but the name and the title may
 * be NULL. What it makes lives in the reader's arena. */
#pragma once

#include "frameworks/call.h"
#include "frameworks/graph.h"
#include "frameworks/inventory.h"
#include "frameworks/operators.h"
#include "frameworks/reader.h"

struct framework {
    const char *name;  /* such as "numpy" */
    const char *title; /* such as "NumPy" */
    /* The names of its subprinters in the debugger. If NULL, it has one, named like itself. */
    const char *const *printers;
    /* The debugger offers it the C++ types whose names start with one of these. Both lists end in
     * NULL. */
    const char *const *type_prefixes;

    /* How the names of its own shared libraries begin, which its users cannot compile with -g. The
     * list ends in NULL. */
    const char *const *library_prefixes;
    const char *tensor_type; /* the C++ type by which its functions take an array */

    /* Whether it can read a C++ type. */
    bool (*knows)(const char *type_name);
    /* The subprinter for a type that it knows; NULL if only commands should read that type. */
    const char *(*printer_of)(const char *type_name);
    /* Reads a value of a type that it knows. */
    tpk_error *(*read)(const struct reader *reader, struct lent value, struct object *ret);

    /* Reads the array at a bare address. TPK_NOT_FOUND means that it is not this framework's. */
    tpk_error *(*read_at)(const struct reader *reader, uint64_t address, struct object *ret);
    /* The same, but called only once every read_at has declined. So it may do slow work, and may
     * fail with an error that says what is at the address instead. */
    tpk_error *(*read_at_last)(const struct reader *reader, uint64_t address, struct object *ret);
    /* Whether `print` should show a PyObject* for which read_at succeeds as that array. */
    bool prints_python_objects;

    /* These two get only tensors whose family names this framework. The first gives the gradient,
     * or NULL if there is none. The second is described at frameworks_call_method. */
    tpk_error *(*gradient)(const struct reader *reader, const tpk_tensor *tensor,
                           const tpk_tensor **ret);
    tpk_error *(*call_method)(const struct reader *reader, const tpk_tensor *tensor,
                              const char *method, const int64_t *argument, uint64_t result[2]);

    /* For a function with no debug info: reads its arguments, going by the types in its name. */
    tpk_error *(*read_arguments)(const struct reader *reader, const struct call *call,
                                 struct call_readings *ret);
    /* Reads a value in memory of one of those types, which is spelled as the demangler does. */
    tpk_error *(*read_parameter)(const struct reader *reader, const char *type_name,
                                 uint64_t address, struct object *ret);
    /* Gives the address of the live array that a word from a register or the stack leads to, or 0.
     */
    tpk_error *(*array_behind)(const struct reader *reader, uint64_t word, uint64_t *ret);

    /* How to find all of its live arrays, for `list` and `which`. */
    const struct array_source *arrays;
    /* How to read the graph behind one of those, for `graph` and `memory`. */
    const struct graph_source *graph;
    /* Its operators, for `catch`, which also needs `graph`. */
    const struct operator_source *operators;

    /* Its shipped layouts, for `tensorpeek layout --library`. */
    const struct library *layouts;
    /* How to make a layout from its installed headers, for a build that has no other. */
    const struct probe_recipe *probe;
    /* Gives the path of the file to probe, or NULL if the framework is not loaded. Without this, it
     * is the first module whose name begins with the recipe's file_prefix. */
    tpk_error *(*loaded_library)(const struct reader *reader, const char **ret);
    /* For a framework that finds its layout without reader_need_layout. Gives the parts that would
     * otherwise be in framework_state.missed_parts, from its details. */
    unsigned (*missed_parts)(const void *details);
    /* Finds its layouts ahead of time, so that a process need only be stopped briefly. */
    tpk_error *(*prepare)(const struct reader *reader);

    /* For a framework that keeps something in framework_state.details. The first frees that. The
     * second tells whether an allocation failed while it was filled in, so that it has gaps. */
    void (*free_details)(void *details);
    bool (*details_have_gaps)(const void *details);
};

#define FRAMEWORK(name) extern const struct framework name##_framework;
#include "frameworks/frameworks.def"
