/* Source code as HTML, with highlighting for C, C++ and Python. */
#pragma once

#include "base/text.h"

/* Adds the lines around line `current`, and marks that one. Adds nothing if the file cannot be read
 * or has no such line. */
tpk_error *add_source(struct text *out, const char *path, int64_t current);
/* The same for Python, whose lines have been read already. */
void add_python_source(struct text *out, const char *const *lines, size_t count, int64_t current);
