/* libdw gives the CFA rules. It has no call for a function's extent or for its landing pads, so
 * those are read here, in the formats of the Linux Standard Base and the Itanium C++ ABI. */
#include "debuginfo/unwind_tables.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A read past the end, or of a form that is not known, sets `failed` and gives 0. */
struct cursor {
    struct section_bytes rest;
    bool failed;
};

static uint64_t take_bytes(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    cursor->failed |= cursor->rest.size < size;
    if (cursor->failed)
        return 0;
    memcpy(&value, cursor->rest.bytes, size);
    cursor->rest = section_from(cursor->rest, cursor->rest.address + size);
    return value;
}

static uint64_t take_uleb(struct cursor *cursor)
{
    uint64_t value = 0, byte = 0x80;
    for (unsigned shift = 0; shift < 64 && byte & 0x80; shift += 7) {
        byte = take_bytes(cursor, 1);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

/* `encoding` is a DW_EH_PE_ value, of which only the form of the number counts here. */
static uint64_t take_number(struct cursor *cursor, uint64_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_uleb128:
        return take_uleb(cursor);
    case DW_EH_PE_udata4:
        return take_bytes(cursor, 4);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int64_t)(int32_t)take_bytes(cursor, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return take_bytes(cursor, 8);
    default:
        cursor->failed = true;
        return 0;
    }
}

/* A shared library's pointers are relative to their own place. 0 stays 0. */
static uint64_t take_pointer(struct cursor *cursor, uint64_t encoding)
{
    uint64_t place = cursor->rest.address, distance = take_number(cursor, encoding);
    cursor->failed |= (encoding & 0xf0) != DW_EH_PE_pcrel;
    return distance ? place + distance : 0;
}

static tpk_error *no_tables(uint64_t address)
{
    return error_new(TPK_NOT_FOUND, "no unwind tables can be read for 0x%" PRIx64, address);
}

tpk_error *unwind_tables_open(struct unwind_tables *tables, const struct elf_file *file)
{
    *tables = (struct unwind_tables){
        file, dwarf_getcfi_elf(file->elf), section_named(file, ".eh_frame_hdr"),
        section_named(file, ".eh_frame"), section_named(file, ".gcc_except_table")};
    return tables->cfi ? NULL : error_new(TPK_NOT_FOUND, "it has no unwind tables");
}

void unwind_tables_close(struct unwind_tables *tables)
{
    dwarf_cfi_end(tables->cfi);
    tables->cfi = NULL;
}

/* Gives the address of the last FDE whose code starts at or before an address, or 0. The index is a
 * header and then sorted pairs of offsets: that of the code, and that of its FDE. */
static uint64_t find_fde(struct section_bytes index, uint64_t address)
{
    static const unsigned char header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                           DW_EH_PE_datarel | DW_EH_PE_sdata4};
    enum {
        HEADER_SIZE = 12,
    };
    if (index.size < HEADER_SIZE || memcmp(index.bytes, header, sizeof(header)) != 0)
        return 0;
    int32_t pair[2];
    uint64_t found = 0;
    for (size_t low = 0, high = (index.size - HEADER_SIZE) / sizeof(pair); low < high;) {
        size_t middle = low + (high - low) / 2;
        memcpy(pair, index.bytes + HEADER_SIZE + middle * sizeof(pair), sizeof(pair));
        if (index.address + (uint64_t)(int64_t)pair[0] > address) {
            high = middle;
        } else {
            found = index.address + (uint64_t)(int64_t)pair[1];
            low = middle + 1;
        }
    }
    return found;
}

static bool read_entry(const struct unwind_tables *tables, uint64_t offset, Dwarf_CFI_Entry *ret)
{
    Elf_Data data = {.d_buf = (void *)tables->frames.bytes, .d_size = tables->frames.size};
    return offset < data.d_size && dwarf_next_cfi(tables->file->header.e_ident, &data, true, offset,
                                                  &(Dwarf_Off){0}, ret) == 0;
}

struct fde_encodings {
    uint64_t code, handlers;
};

static bool read_encodings(const Dwarf_CIE *cie, struct fde_encodings *ret)
{
    struct cursor data = {{0, cie->augmentation_data, cie->augmentation_data_size},
                          cie->augmentation[0] != 'z'};
    *ret = (struct fde_encodings){DW_EH_PE_absptr, DW_EH_PE_omit};
    for (const char *letter = cie->augmentation; !data.failed && *++letter;) {
        uint64_t encoding = take_bytes(&data, 1);
        if (*letter == 'R')
            ret->code = encoding;
        else if (*letter == 'L')
            ret->handlers = encoding;
        else if (*letter == 'P') /* The personality routine. */
            take_number(&data, encoding);
        else
            return false;
    }
    return !data.failed;
}

static tpk_error *read_call_sites(struct section_bytes table, uint64_t start, struct array *sites)
{
    struct cursor cursor = {.rest = table};
    /* GCC and Clang measure the landing pads from the start of the code, and omit this base. */
    bool has_own_base = take_bytes(&cursor, 1) != DW_EH_PE_omit;
    if (take_bytes(&cursor, 1) != DW_EH_PE_omit) /* The types that are caught. */
        take_uleb(&cursor);
    uint64_t encoding = take_bytes(&cursor, 1), length = take_uleb(&cursor);
    if (has_own_base || length > cursor.rest.size)
        return no_tables(start);
    cursor.rest.size = length;
    for (uint64_t end = start; cursor.rest.size && !cursor.failed;) {
        uint64_t first = start + take_number(&cursor, encoding);
        cursor.failed |= first < end; /* They are in order, and do not overlap. */
        end = first + take_number(&cursor, encoding);
        cursor.failed |= end < first;
        uint64_t landing_pad = take_number(&cursor, encoding);
        take_uleb(&cursor); /* The action. */
        if (landing_pad)
            TRY(ARRAY_PUSH(sites, struct call_site, {first, end}, start + landing_pad));
    }
    return cursor.failed ? no_tables(start) : NULL;
}

tpk_error *find_code_part(const struct unwind_tables *tables, uint64_t address,
                          struct code_range *ret, struct array *call_sites)
{
    Dwarf_CFI_Entry fde, cie;
    struct fde_encodings encodings;
    if (!read_entry(tables, find_fde(tables->index, address) - tables->frames.address, &fde) ||
        dwarf_cfi_cie_p(&fde) || !read_entry(tables, fde.fde.CIE_pointer, &cie) ||
        !dwarf_cfi_cie_p(&cie) || !read_encodings(&cie.cie, &encodings))
        return no_tables(address);
    uint64_t place = tables->frames.address + (uint64_t)(fde.fde.start - tables->frames.bytes);
    struct cursor cursor = {.rest = section_from(tables->frames, place)};
    struct code_range part = {.start = take_pointer(&cursor, encodings.code)};
    part.end = part.start + take_number(&cursor, encodings.code);
    take_uleb(&cursor); /* The length of what follows. */
    uint64_t handlers =
        encodings.handlers == DW_EH_PE_omit ? 0 : take_pointer(&cursor, encodings.handlers);
    if (cursor.failed || address < part.start || address >= part.end)
        return no_tables(address);
    *ret = part;
    return handlers
               ? read_call_sites(section_from(tables->handlers, handlers), part.start, call_sites)
               : NULL;
}

tpk_error *find_cfa_rule(const struct unwind_tables *tables, uint64_t address, struct cfa_rule *ret,
                         uint64_t *end)
{
    enum {
        LAST_INTEGER_REGISTER = 15,
    };
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *steps;
    size_t count;
    if (dwarf_cfi_addrframe(tables->cfi, address, &frame) != 0 ||
        dwarf_frame_info(frame, NULL, end, NULL) < 0 || dwarf_frame_cfa(frame, &steps, &count) != 0)
        return no_tables(address);
    *ret = (struct cfa_rule){.base = NO_REGISTER};
    if (count == 1 && steps->atom == DW_OP_bregx && steps->number <= LAST_INTEGER_REGISTER &&
        steps->number2 <= INT32_MAX)
        *ret = (struct cfa_rule){(int8_t)steps->number, (int32_t)steps->number2};
    return NULL;
}
