/* Source code as HTML, with highlighting for C and C++. */
#pragma once

#include "base/text.h"

/* Adds the lines around line `current`, and marks that one. Adds nothing if the file cannot be read
 * or has no such line. */
tpk_error *add_source(struct text *out, const char *path, int64_t current);
