/* Describes PyTorch's operator functions, so that debug info can be written for them. */
#pragma once

#include "debuginfo/library_code.h"

/* Whether a mangled name may be that of an operator function. */
bool is_operator_symbol(const char *symbol);

/* Where the names come from. */
struct operator_sources {
    const struct elf_file *libtorch_cpu; /* which has the schemas, also for the other libraries */
    const char *include_folder;          /* NULL if the headers are not installed */
};

/* Appends a struct described_function for each function of `code` whose declaration agrees with its
 * mangled name. If the headers could not be used, *shortfall says why, and only the functions of
 * at::_ops are described, from their schemas. */
tpk_error *describe_operators(const struct library_code *code, struct operator_sources sources,
                              struct arena *arena, struct array *functions, const char **shortfall);
