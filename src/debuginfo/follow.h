/* Follows a function's arguments from its entry through its machine code. An argument gets a
 * location only where every path leaves it there unchanged. */
#pragma once

#include "debuginfo/library_code.h"

/* Fills in the parts of each struct described_function, and the locations of its parameters. A
 * function whose extent is not known gets no parts. */
tpk_error *follow_arguments(const struct library_code *code, struct array *functions);

/* Frees the array, and the locations in it. */
void described_functions_free(struct array *functions);
