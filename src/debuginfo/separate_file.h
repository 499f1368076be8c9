/* From described functions to a file that gdb accepts as a library's separate debug file. */
#pragma once

#include "base/text.h"
#include "debuginfo/library_code.h"

/* Follows the arguments of each struct described_function, and gives the bytes of the file. A
 * function that the library's own debug info covers is left out. `count` gets the number of the
 * others. */
tpk_error *make_separate_file(const struct library_code *code, struct array *functions,
                              struct text *ret, size_t *count);
