/* gdb reads a unit only when it stops in one of its functions, so the units are small, and each has
 * its own copy of the types. Those are local to the unit's first function. That way no search by
 * name finds them, and they never hide the complete types of the user's own code. */
#include "debuginfo/dwarf_writer.h"

#include <dwarf.h>
#include <string.h>

enum {
    FUNCTIONS_PER_UNIT = 64,
    DWARF_VERSION = 4,
    ADDRESS_SIZE = 8,
    OFFSET_SIZE = 4,
    LAST_SHORT_REGISTER = 31,
};

enum abbreviation {
    END_OF_CHILDREN,
    UNIT,
    FUNCTION,
    VOID_FUNCTION,
    PARAMETER,
    BASE_TYPE,
    STRUCT,
    DECLARED_STRUCT,
    MEMBER,
    POINTER,
    VOID_POINTER,
    REFERENCE,
    RVALUE_REFERENCE,
    CONST,
    ABBREVIATION_COUNT,
};

#define NAME DW_AT_name, DW_FORM_string
#define TYPE DW_AT_type, DW_FORM_ref4
#define SIZE DW_AT_byte_size, DW_FORM_udata
#define RANGES DW_AT_ranges, DW_FORM_sec_offset
#define FUNCTION_ATTRIBUTES                                                                 \
    NAME, DW_AT_linkage_name, DW_FORM_string, DW_AT_external, DW_FORM_flag_present, RANGES, \
        DW_AT_frame_base, DW_FORM_exprloc

/* The tag, whether there are children, and pairs of an attribute and its form, up to a zero. */
static const uint8_t abbreviations[ABBREVIATION_COUNT][16] = {
    [UNIT] = {DW_TAG_compile_unit, DW_CHILDREN_yes, NAME, DW_AT_language, DW_FORM_data1,
              DW_AT_low_pc, DW_FORM_addr, RANGES},
    [FUNCTION] = {DW_TAG_subprogram, DW_CHILDREN_yes, FUNCTION_ATTRIBUTES, TYPE},
    [VOID_FUNCTION] = {DW_TAG_subprogram, DW_CHILDREN_yes, FUNCTION_ATTRIBUTES},
    [PARAMETER] = {DW_TAG_formal_parameter, DW_CHILDREN_no, NAME, TYPE, DW_AT_artificial,
                   DW_FORM_flag, DW_AT_location, DW_FORM_sec_offset},
    [BASE_TYPE] = {DW_TAG_base_type, DW_CHILDREN_no, NAME, SIZE, DW_AT_encoding, DW_FORM_data1},
    [STRUCT] = {DW_TAG_structure_type, DW_CHILDREN_yes, NAME, SIZE, DW_AT_calling_convention,
                DW_FORM_data1},
    [DECLARED_STRUCT] = {DW_TAG_structure_type, DW_CHILDREN_no, NAME, DW_AT_declaration,
                         DW_FORM_flag_present},
    [MEMBER] = {DW_TAG_member, DW_CHILDREN_no, NAME, TYPE, DW_AT_data_member_location,
                DW_FORM_udata},
    [POINTER] = {DW_TAG_pointer_type, DW_CHILDREN_no, TYPE},
    [VOID_POINTER] = {DW_TAG_pointer_type, DW_CHILDREN_no},
    [REFERENCE] = {DW_TAG_reference_type, DW_CHILDREN_no, TYPE},
    [RVALUE_REFERENCE] = {DW_TAG_rvalue_reference_type, DW_CHILDREN_no, TYPE},
    [CONST] = {DW_TAG_const_type, DW_CHILDREN_no, TYPE},
};

/* ---- Numbers and strings ---- */

static void put(struct text *out, uint64_t value, size_t size)
{
    text_add_bytes(out, (const char *)&value, size);
}

static void patch(struct text *out, size_t at, uint64_t value, size_t size)
{
    if (!out->failed)
        memcpy(out->data + at, &value, size);
}

static void put_uleb(struct text *out, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        put(out, (value & 0x7f) | 0x80, 1);
    put(out, value, 1);
}

static void put_sleb(struct text *out, int64_t value)
{
    for (; value < -0x40 || value > 0x3f; value >>= 7)
        put(out, ((uint64_t)value & 0x7f) | 0x80, 1);
    put(out, (uint64_t)value & 0x7f, 1);
}

static void put_string(struct text *out, const char *string)
{
    text_add_bytes(out, string, strlen(string) + 1);
}

static void put_range(struct text *out, struct code_range range)
{
    put(out, range.start, ADDRESS_SIZE);
    put(out, range.end, ADDRESS_SIZE);
}

static void write_abbreviations(struct text *out)
{
    for (size_t code = UNIT; code < ABBREVIATION_COUNT; code++) {
        const uint8_t *bytes = abbreviations[code];
        put(out, code, 1);
        text_add_bytes(out, (const char *)bytes,
                       2 + strnlen((const char *)bytes + 2, sizeof(*abbreviations) - 2));
        put(out, 0, 2);
    }
    put(out, 0, 1);
}

/* ---- Locations ---- */

static void put_place(struct text *out, struct piece_place place)
{
    if (place.is_in_frame) {
        put(out, DW_OP_fbreg, 1);
        put_sleb(out, place.number);
    } else if (place.number <= LAST_SHORT_REGISTER) {
        put(out, DW_OP_reg0 + (uint64_t)place.number, 1);
    } else {
        put(out, DW_OP_regx, 1);
        put_uleb(out, (uint64_t)place.number);
    }
}

static bool is_contiguous(const struct location *location)
{
    const struct piece_place *pieces = location->pieces;
    for (size_t i = 1; i < location->piece_count; i++)
        if (!pieces[0].is_in_frame || !pieces[i].is_in_frame ||
            pieces[i].number != pieces[i - 1].number + PIECE_SIZE)
            return false;
    return true;
}

static void put_expression(struct text *out, const struct location *location, size_t size)
{
    struct piece_place first = location->pieces[0];
    if (location->holds_address && !first.is_in_frame) {
        put(out, DW_OP_bregx, 1);
        put_uleb(out, (uint64_t)first.number);
        put_sleb(out, 0);
    } else if (is_contiguous(location)) {
        put_place(out, first);
        if (location->holds_address)
            put(out, DW_OP_deref, 1);
    } else {
        for (size_t i = 0; i < location->piece_count; i++, size -= PIECE_SIZE) {
            put_place(out, location->pieces[i]);
            put(out, DW_OP_piece, 1);
            put_uleb(out, size < PIECE_SIZE ? size : PIECE_SIZE);
        }
    }
}

static void write_locations(struct text *out, const struct described_parameter *parameter)
{
    FOR_EACH (struct location, location, &parameter->locations) {
        put_range(out, location->code);
        size_t length_at = out->length;
        put(out, 0, 2);
        put_expression(out, location, parameter->shape.size);
        patch(out, length_at, out->length - length_at - 2, 2);
    }
    put_range(out, (struct code_range){0});
}

/* ---- Types ---- */

struct written_type {
    const struct described_type *type;
    size_t offset; /* in the unit */
};

struct unit {
    struct text *info;
    size_t start;
    struct array types;
};

static size_t offset_of(const struct unit *unit, const struct described_type *type)
{
    FOR_EACH (struct written_type, written, &unit->types)
        if (written->type == type)
            return written->offset;
    return 0;
}

static void write_struct(struct unit *unit, const struct described_type *type)
{
    struct text *out = unit->info;
    put(out, type->size ? STRUCT : DECLARED_STRUCT, 1);
    put_string(out, type->name);
    if (!type->size)
        return;
    put_uleb(out, type->size);
    put(out, type->is_passed_by_address ? DW_CC_pass_by_reference : DW_CC_pass_by_value, 1);
    for (size_t i = 0; i < type->member_count; i++) {
        put(out, MEMBER, 1);
        put_string(out, type->members[i].name);
        put(out, offset_of(unit, type->members[i].type), OFFSET_SIZE);
        put_uleb(out, type->members[i].offset);
    }
    put(out, END_OF_CHILDREN, 1);
}

/* Writes a type after those that it is made of, unless the unit has it. */
static tpk_error *write_type(struct unit *unit, const struct described_type *type)
{
    struct text *out = unit->info;
    if (!type || offset_of(unit, type))
        return NULL;
    TRY(write_type(unit, type->target));
    for (size_t i = 0; i < type->member_count; i++)
        TRY(write_type(unit, type->members[i].type));
    TRY(ARRAY_PUSH(&unit->types, struct written_type, type, out->length - unit->start));
    if (type->tag == DW_TAG_structure_type) {
        write_struct(unit, type);
    } else if (type->tag == DW_TAG_base_type) {
        put(out, BASE_TYPE, 1);
        put_string(out, type->name);
        put_uleb(out, type->size);
        put(out, (uint64_t)type->encoding, 1);
    } else if (type->target) {
        size_t code = POINTER;
        while (code < CONST && abbreviations[code][0] != type->tag)
            code++;
        put(out, code, 1);
        put(out, offset_of(unit, type->target), OFFSET_SIZE);
    } else {
        put(out, VOID_POINTER, 1);
    }
    return NULL;
}

static tpk_error *write_types(struct unit *unit, const struct described_function *const *functions,
                              size_t count)
{
    for (size_t i = 0; i < count; i++) {
        TRY(write_type(unit, functions[i]->result));
        for (size_t nth = 0; nth < functions[i]->parameter_count; nth++)
            TRY(write_type(unit, functions[i]->parameters[nth].type));
    }
    return NULL;
}

/* ---- Functions and units ---- */

static void write_parts(struct text *ranges, const struct described_function *function)
{
    for (size_t i = 0; i < function->part_count; i++)
        put_range(ranges, function->parts[i]);
}

/* Writes all of a function's own entry but its result's type. gdb takes the first range for the
 * entry. Since the stub is among the others, a breakpoint by name falls on the function alone. */
static void write_function_head(struct dwarf_sections *sections,
                                const struct described_function *function)
{
    struct text *out = &sections->info;
    put(out, function->result ? FUNCTION : VOID_FUNCTION, 1);
    /* gdb keeps a breakpoint's location disabled by its function's name. So a stub of a function in
     * another library must have a name of its own. */
    const char *suffix = function->entry ? "" : "@plt";
    text_add(out, function->name);
    put_string(out, suffix);
    text_add(out, function->symbol);
    put_string(out, suffix);
    put(out, sections->ranges.length, OFFSET_SIZE);
    write_parts(&sections->ranges, function);
    put_range(&sections->ranges, (struct code_range){0});
    put_uleb(out, 1);
    put(out, DW_OP_call_frame_cfa, 1);
}

static void write_parameters(struct dwarf_sections *sections, const struct unit *unit,
                             const struct described_function *function)
{
    struct text *out = &sections->info;
    for (size_t i = 0; i < function->parameter_count; i++) {
        const struct described_parameter *parameter = &function->parameters[i];
        put(out, PARAMETER, 1);
        put_string(out, parameter->name);
        put(out, offset_of(unit, parameter->type), OFFSET_SIZE);
        put(out, function->has_this && i == 0, 1);
        put(out, sections->loc.length, OFFSET_SIZE);
        write_locations(&sections->loc, parameter);
    }
    put(out, END_OF_CHILDREN, 1);
}

static void write_unit_head(struct dwarf_sections *sections,
                            const struct described_function *const *functions, size_t count)
{
    struct text *out = &sections->info;
    put(out, 0, OFFSET_SIZE); /* The length. */
    put(out, DWARF_VERSION, 2);
    put(out, 0, OFFSET_SIZE); /* Where the abbreviations are. */
    put(out, ADDRESS_SIZE, 1);
    put(out, UNIT, 1);
    put_string(out, "<tensorpeek>");
    put(out, DW_LANG_C_plus_plus, 1);
    put(out, 0, ADDRESS_SIZE); /* The base of all ranges and locations. */
    put(out, sections->ranges.length, OFFSET_SIZE);
    for (size_t i = 0; i < count; i++)
        write_parts(&sections->ranges, functions[i]);
    put_range(&sections->ranges, (struct code_range){0});
}

static tpk_error *write_unit(struct dwarf_sections *sections, struct unit *unit,
                             const struct described_function *const *functions, size_t count)
{
    struct text *out = &sections->info;
    write_unit_head(sections, functions, count);
    for (size_t i = 0; i < count; i++) {
        write_function_head(sections, functions[i]);
        size_t result_at = out->length;
        if (functions[i]->result)
            put(out, 0, OFFSET_SIZE);
        if (i == 0)
            TRY(write_types(unit, functions, count));
        if (functions[i]->result)
            patch(out, result_at, offset_of(unit, functions[i]->result), OFFSET_SIZE);
        write_parameters(sections, unit, functions[i]);
    }
    put(out, END_OF_CHILDREN, 1);
    patch(out, unit->start, out->length - unit->start - OFFSET_SIZE, OFFSET_SIZE);
    return NULL;
}

tpk_error *write_dwarf(const struct array *functions, struct dwarf_sections *sections)
{
    const struct described_function *all = functions->items;
    write_abbreviations(&sections->abbrev);
    for (size_t next = 0; next < functions->count;) {
        const struct described_function *chosen[FUNCTIONS_PER_UNIT];
        size_t count = 0;
        for (; next < functions->count && count < FUNCTIONS_PER_UNIT; next++)
            if (all[next].part_count)
                chosen[count++] = &all[next];
        struct unit unit = {.info = &sections->info, .start = sections->info.length};
        tpk_error *error = count ? write_unit(sections, &unit, chosen, count) : NULL;
        array_free(&unit.types);
        TRY(error);
    }
    TRY(text_check(&sections->abbrev));
    TRY(text_check(&sections->info));
    TRY(text_check(&sections->loc));
    return text_check(&sections->ranges);
}

void dwarf_sections_free(struct dwarf_sections *sections)
{
    text_free(&sections->abbrev);
    text_free(&sections->info);
    text_free(&sections->loc);
    text_free(&sections->ranges);
}
