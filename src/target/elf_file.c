#include "target/elf_file.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#include "base/file.h"

tpk_error *elf_file_open(struct elf_file *file, const char *path, Elf_Cmd mode)
{
    *file = ELF_FILE_CLOSED;
    TRY(file_open(path, &file->descriptor));
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->descriptor, mode, NULL);
    tpk_error *error = NULL;
    if (!file->elf || !gelf_getehdr(file->elf, &file->header))
        error = error_new(TPK_CORRUPT, "%s is not an ELF file", path);
    else if (file->header.e_ident[EI_CLASS] != ELFCLASS64 ||
             file->header.e_ident[EI_DATA] != ELFDATA2LSB)
        error = error_new(TPK_INVALID, "%s is not 64-bit little-endian", path);
    if (error)
        elf_file_close(file);
    return error;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    close_indirect(&file->descriptor);
    *file = ELF_FILE_CLOSED;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *own = NULL;
        if (gelf_getshdr(section, header))
            own = elf_strptr(file->elf, names, header->sh_name);
        if (own && strcmp(own, name) == 0)
            return section;
    }
    return NULL;
}

uint64_t elf_file_base(const struct elf_file *file)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            return segment.p_vaddr - segment.p_offset;
    return 0;
}

const char *elf_file_build_id(const struct elf_file *file, struct arena *arena)
{
    const void *bytes;
    ssize_t length = dwelf_elf_gnu_build_id(file->elf, &bytes);
    return length > 0 ? hexadecimal(arena, bytes, (size_t)length) : NULL;
}

static Elf_Data *section_data(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    Elf_Scn *section = elf_file_section(file, name, header);
    return section && header->sh_type != SHT_NOBITS ? elf_getdata(section, NULL) : NULL;
}

bool elf_file_needs(const struct elf_file *file, const char *prefix)
{
    GElf_Shdr header;
    Elf_Data *data = section_data(file, ".dynamic", &header);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        if (entry.d_tag != DT_NEEDED)
            continue;
        const char *name = elf_strptr(file->elf, header.sh_link, entry.d_un.d_val);
        if (name && starts_with(name, prefix))
            return true;
    }
    return false;
}

bool elf_file_match_symbol(const struct elf_file *file, symbol_test *test, const char *wanted,
                           struct tpk_symbol *ret)
{
    static const char *const tables[] = {".dynsym", ".symtab"};
    for (size_t table = 0; table < COUNT(tables); table++) {
        GElf_Shdr header;
        Elf_Data *data = section_data(file, tables[table], &header);
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            if (symbol.st_shndx == SHN_UNDEF)
                continue;
            const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
            if (name && test(name, wanted)) {
                *ret = (struct tpk_symbol){symbol.st_value, symbol.st_size};
                return true;
            }
        }
    }
    return false;
}

static bool is_named(const char *name, const char *wanted)
{
    return strcmp(name, wanted) == 0;
}

bool elf_file_symbol(const struct elf_file *file, const char *name, struct tpk_symbol *ret)
{
    return elf_file_match_symbol(file, is_named, name, ret);
}
