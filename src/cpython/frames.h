/* One call of a Python function: where it is in its code, and its variables. */
#pragma once

#include "cpython/classes.h"
#include "cpython/code.h"

struct python_frame {
    uint64_t address, back; /* `back` is the caller's frame, or 0 */
    /* NULL if Python's own tracebacks leave the frame out: it only marks a call from C, or is still
     * being set up. */
    const struct python_code *code;
    bool marks_call_from_c;
    int line; /* 0 if the instruction belongs to none */

    uint64_t globals;
    uint64_t locals; /* the mapping that holds the variables, unless the code is a function's */
    uint64_t slots;
    uint64_t slots_used; /* by variables and by the value stack; known only while it is suspended */
    bool is_owned_by_object;

    /* From 3.11, an address within the C frame of the evaluation loop that runs it; else 0. Several
     * frames may share one. */
    uint64_t c_stack;
};

/* Reads the frame that a thread's state or another frame points to. */
tpk_error *python_frame_at(struct python *python, uint64_t address, struct python_frame *ret);

struct python_variable {
    uint64_t name; /* a str */
    uint64_t value;
    bool is_argument;
};

/* Appends the variables that have a value, as locals() gives them. */
tpk_error *python_variables(struct python *python, const struct python_frame *frame,
                            struct array *variables);

/* Appends what the frame of a frame object or of a suspended generator holds. */
tpk_error *python_frame_references(struct python *python, uint64_t object,
                                   const struct python_class *class, struct array *references);
