#include "debuginfo/separate_file.h"

#include <elfutils/libdw.h>
#include <string.h>

#include "debuginfo/dwarf_writer.h"
#include "debuginfo/follow.h"

/* Appends a struct code_range for all that the library's own debug info covers. Some releases have
 * a little, from static libraries, and a developer may have rebuilt a few files with -g. */
static tpk_error *list_covered_code(Dwarf *dwarf, struct array *ranges)
{
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        Dwarf_Addr base, start, end;
        /* The entry of a unit of an unknown kind is zeroed. */
        for (ptrdiff_t next = 0;
             unit.addr && (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;)
            TRY(ARRAY_PUSH(ranges, struct code_range, start, end));
    }
    ARRAY_SORT(ranges, struct code_range);
    return NULL;
}

static tpk_error *leave_out_covered(const struct elf_file *library, struct array *functions)
{
    AUTO_ARRAY ranges = {0};
    Dwarf *dwarf = dwarf_begin_elf(library->elf, DWARF_C_READ, NULL);
    tpk_error *error = dwarf ? list_covered_code(dwarf, &ranges) : NULL;
    dwarf_end(dwarf);
    struct described_function *items = functions->items;
    size_t count = 0;
    for (size_t i = 0; i < functions->count; i++) {
        const struct code_range *range =
            last_at_most(ranges.items, ranges.count, sizeof(*range), items[i].entry);
        if (!items[i].entry || !range || items[i].entry >= range->end)
            items[count++] = items[i];
    }
    functions->count = count;
    return error;
}

/* An ELF file that is being put together. */
struct image {
    struct text *bytes;
    struct text headers, names;
};

static void add_section(struct image *image, const char *name, Elf64_Shdr header,
                        const struct text *contents)
{
    header.sh_name = (Elf64_Word)image->names.length;
    text_add_bytes(&image->names, name, strlen(name) + 1);
    header.sh_offset = image->bytes->length;
    if (contents) {
        header.sh_size = contents->length;
        text_add_bytes(image->bytes, text_string(contents), contents->length);
    }
    text_add_bytes(&image->headers, (const char *)&header, sizeof(header));
}

/* gdb finds the file's load address by matching these with the library's sections. */
static void add_placeholders(struct image *image, Elf *library)
{
    size_t names = 0;
    GElf_Shdr header;
    elf_getshdrstrndx(library, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(library, section));) {
        const char *name = gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC
                               ? elf_strptr(library, names, header.sh_name)
                               : NULL;
        if (name)
            add_section(image, name,
                        (Elf64_Shdr){.sh_type = SHT_NOBITS,
                                     .sh_flags = header.sh_flags &
                                                 (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR | SHF_TLS),
                                     .sh_addr = header.sh_addr,
                                     .sh_size = header.sh_size,
                                     .sh_addralign = header.sh_addralign},
                        NULL);
    }
}

static tpk_error *write_image(struct image *image, const struct elf_file *library,
                              const struct dwarf_sections *dwarf)
{
    static const Elf64_Shdr data = {.sh_type = SHT_PROGBITS, .sh_addralign = 1};
    struct text *out = image->bytes;
    add_section(image, "", (Elf64_Shdr){0}, NULL);
    text_repeat(out, 0, sizeof(Elf64_Ehdr));
    add_placeholders(image, library->elf);
    add_section(image, ".debug_abbrev", data, &dwarf->abbrev);
    add_section(image, ".debug_info", data, &dwarf->info);
    add_section(image, ".debug_loc", data, &dwarf->loc);
    add_section(image, ".debug_ranges", data, &dwarf->ranges);
    add_section(image, ".shstrtab", (Elf64_Shdr){.sh_type = SHT_STRTAB}, &image->names);
    text_repeat(out, 0, -out->length % sizeof(uint64_t));
    size_t count = image->headers.length / sizeof(Elf64_Shdr);
    if (count >= SHN_LORESERVE)
        return error_new(TPK_CORRUPT, "it has too many sections");
    Elf64_Ehdr header = {.e_type = library->header.e_type,
                         .e_machine = library->header.e_machine,
                         .e_version = EV_CURRENT,
                         .e_shoff = out->length,
                         .e_ehsize = sizeof(header),
                         .e_shentsize = sizeof(Elf64_Shdr),
                         .e_shnum = (Elf64_Half)count,
                         .e_shstrndx = (Elf64_Half)(count - 1)};
    memcpy(header.e_ident, library->header.e_ident, sizeof(header.e_ident));
    text_add_bytes(out, text_string(&image->headers), image->headers.length);
    TRY(text_check(&image->headers));
    TRY(text_check(&image->names));
    TRY(text_check(out));
    memcpy(out->data, &header, sizeof(header));
    return NULL;
}

tpk_error *make_separate_file(const struct library_code *code, struct array *functions,
                              struct text *ret, size_t *count)
{
    TRY(leave_out_covered(code->file, functions));
    TRY(follow_arguments(code, functions));
    *count = 0;
    FOR_EACH (struct described_function, function, functions)
        *count += function->part_count > 0;
    CLEANUP(dwarf_sections_free) struct dwarf_sections dwarf = {0};
    TRY(write_dwarf(functions, &dwarf));
    struct image image = {.bytes = ret};
    tpk_error *error = write_image(&image, code->file, &dwarf);
    text_free(&image.headers);
    text_free(&image.names);
    return error;
}
