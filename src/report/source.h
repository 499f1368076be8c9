/* Source code as HTML, highlighted as the C family is written. */
#pragma once

#include "base/text.h"

/* The lines around `current`, which is marked. Adds nothing if the file cannot be read or is
 * shorter.
 */
tpk_error *add_source(struct text *out, const char *path, int64_t current);
