#include "layout/die.h"

#include <dwarf.h>

bool die_number(Dwarf_Die *die, unsigned name, int64_t *ret)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(die, name, &attribute))
        return false;
    /* dwarf_formsdata would take the top bit of a fixed-size form for a sign. */
    unsigned form = dwarf_whatform(&attribute);
    if (form == DW_FORM_sdata || form == DW_FORM_implicit_const)
        return dwarf_formsdata(&attribute, ret) == 0;
    return dwarf_formudata(&attribute, (Dwarf_Word *)ret) == 0;
}

bool die_member_offset(Dwarf_Die *member, int64_t *ret)
{
    Dwarf_Attribute attribute;
    *ret = 0; /* The members of a union have no such attribute. */
    if (!dwarf_attr(member, DW_AT_data_member_location, &attribute) ||
        die_number(member, DW_AT_data_member_location, ret))
        return *ret >= 0 && *ret <= MAX_OFFSET;
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 1 ||
        operations[0].atom != DW_OP_plus_uconst || operations[0].number > MAX_OFFSET)
        return false;
    *ret = (int64_t)operations[0].number;
    return true;
}

bool die_is_data_member(Dwarf_Die *die)
{
    /* Before DWARF 5 a static member is a DW_TAG_member too. */
    return dwarf_tag(die) == DW_TAG_member && !dwarf_hasattr(die, DW_AT_declaration);
}
