/* A code object: its names, and the line of each instruction. */
#pragma once

#include "cpython/python.h"

/* One of the places for variables that a frame has. */
struct code_slot {
    uint64_t name; /* a str */
    bool is_cell;  /* a closure shares the variable, which is therefore inside a cell */
    bool is_argument;
};

struct python_code {
    uint64_t address;
    /* The names are printable. The second has the class in it from 3.11, as in "Net.forward". */
    const char *name, *qualified_name, *file;
    int first_line;
    bool is_function; /* it keeps its variables in slots, unlike a module or the body of a class */
    const struct code_slot *slots;
    size_t slot_count;
    uint64_t stack_size;

    /* From 3.11: where its instructions are, how many bytes they have, and how many of those only
     * set up the frame. */
    uint64_t instructions, length, prologue, copies;
    const unsigned char *line_table;
    size_t line_table_size;
};

/* The result lives until the next request. */
tpk_error *python_code_at(struct python *python, uint64_t address, const struct python_code **ret);

/* The line of the instruction at an offset in bytes, or 0 if it belongs to none. A negative offset
 * means that the code has not begun. */
int python_line_at(const struct python *python, const struct python_code *code, int64_t offset);
