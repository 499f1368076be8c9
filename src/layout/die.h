/* Attributes of DWARF entries, in whichever form a compiler has written them. */
#pragma once

#include "layout/debug_file.h"

enum {
    MAX_OFFSET = 1 << 20,
};

/* These two return false if the attribute cannot be read. */
bool die_number(Dwarf_Die *die, unsigned name, int64_t *ret);
/* Gives the offset in bytes of a member or a base, which is at most MAX_OFFSET. */
bool die_member_offset(Dwarf_Die *member, int64_t *ret);

bool die_is_data_member(Dwarf_Die *die);
