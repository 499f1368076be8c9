/* Puts a question to whichever framework can answer it. Nothing above this names a framework. */
#pragma once

#include "frameworks/framework.h"

enum {
#define FRAMEWORK(name) FRAMEWORK_##name,
#include "frameworks/frameworks.def"
    FRAMEWORK_COUNT,
};

extern const struct framework *const frameworks[FRAMEWORK_COUNT];

/* A copy of the reader for calling a function of this framework. */
struct reader reader_for(const struct reader *reader, const struct framework *framework);

/* Frees what the frameworks have learnt, and leaves the states ready for use. */
void framework_states_reset(struct framework_state states[FRAMEWORK_COUNT]);
/* Whether memory ran short while they were filled in. They must then be reset. */
bool framework_states_have_gaps(const struct framework_state states[FRAMEWORK_COUNT]);
tpk_error *frameworks_prepare(const struct reader *reader);

/* The subprinter for a C++ type; "std" for a standard container that commands can read but that has
 * printers of its own; or NULL. */
const char *frameworks_printer_of(const char *type_name);
/* The subprinter for the Python object at an address, or NULL. */
tpk_error *frameworks_printer_at(const struct reader *reader, uint64_t address, const char **ret);

/* Reads the array at a bare address, or says what is there instead. */
tpk_error *frameworks_read_at(const struct reader *reader, uint64_t address, struct object *ret);

/* Gives NULL for a tensor that has no gradient. */
tpk_error *frameworks_gradient(const struct reader *reader, const tpk_tensor *tensor,
                               const tpk_tensor **ret);

/* Evaluates a C++ method, such as size(1), from memory. `argument` is NULL if it takes none. The
 * answer is in result[0]. For sizes() and strides() that is the address of the array, and result[1]
 * its length. For grad() it is the address of the tensor. */
tpk_error *frameworks_call_method(const struct reader *reader, const struct object *object,
                                  const char *method, const int64_t *argument, uint64_t result[2]);

/* See read_arguments, read_parameter and array_behind in struct framework. */
tpk_error *frameworks_read_arguments(const struct reader *reader, const struct call *call,
                                     struct call_readings *ret);
tpk_error *frameworks_read_parameter(const struct reader *reader, const char *type_name,
                                     uint64_t address, struct object *ret);
tpk_error *frameworks_array_behind(const struct reader *reader, uint64_t word, uint64_t *ret);

/* The library whose shipped layouts have this name, which may also be "python"; or NULL. */
const struct library *library_with_layouts(const char *name);

/* The framework of this name, if it has a probe recipe; else NULL. */
const struct framework *framework_with_probe(const char *name);
