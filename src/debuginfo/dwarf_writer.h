/* Writes DWARF 4 for described functions. */
#pragma once

#include "base/text.h"
#include "debuginfo/description.h"

/* The bytes of each .debug_ section. A zeroed one is empty. */
struct dwarf_sections {
    struct text abbrev, info, loc, ranges;
};

/* Writes each struct described_function that has any parts. */
tpk_error *write_dwarf(const struct array *functions, struct dwarf_sections *sections);
void dwarf_sections_free(struct dwarf_sections *sections);
