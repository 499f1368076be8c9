/* A frame's variables as text. */
#pragma once

#include "cpython/frames.h"
#include "frameworks/reader.h"

struct local {
    const char *name;
    const char *class_name; /* NULL if it cannot be read */
    const char *text;       /* as add_python_value writes it */
    uint64_t address;
    bool is_argument, is_array;
};

struct locals {
    const struct local *items; /* the arguments first */
    size_t count;
    const char *problem; /* why some may be missing; or NULL */
};

/* Reads them into the reader's arena. At the top level of a module it leaves out what was imported
 * or defined there, and names such as __file__. */
tpk_error *read_locals(const struct reader *reader, const struct python_frame *frame,
                       const struct tpk_print_options *options, struct locals *ret);
