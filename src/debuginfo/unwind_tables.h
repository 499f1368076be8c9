/* What the tables for C++ exceptions say about a library's code. Every release has them, stripped
 * or not. */
#pragma once

#include <elfutils/libdw.h>

#include "debuginfo/library_code.h"

/* One thread may use it at a time. */
struct unwind_tables {
    const struct elf_file *file;
    Dwarf_CFI *cfi;
    struct section_bytes index, frames, handlers;
};

tpk_error *unwind_tables_open(struct unwind_tables *tables, const struct elf_file *file);
void unwind_tables_close(struct unwind_tables *tables);

/* An exception in a call within `calls` continues at `landing_pad`. */
struct call_site {
    struct code_range calls;
    uint64_t landing_pad;
};

/* Gives the function, or the separate part of one, that holds an address, and appends its struct
 * call_site items. */
tpk_error *find_code_part(const struct unwind_tables *tables, uint64_t address,
                          struct code_range *ret, struct array *call_sites);

/* The CFA, which is the stack pointer before the call to a function, is `base` plus `offset`. */
struct cfa_rule {
    int8_t base; /* a register's DWARF number, or NO_REGISTER if the rule is not so simple */
    int32_t offset;
};

enum {
    NO_REGISTER = -1,
};

/* Gives the rule at an address, and in *end the address up to which it holds. */
tpk_error *find_cfa_rule(const struct unwind_tables *tables, uint64_t address, struct cfa_rule *ret,
                         uint64_t *end);
