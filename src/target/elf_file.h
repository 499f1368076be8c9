/* What we ask of an ELF file, through libelf. */
#pragma once

#include <gelf.h>

#include "base/arena.h"

struct elf_file {
    int descriptor;
    Elf *elf;
    GElf_Ehdr header;
};

#define ELF_FILE_CLOSED ((struct elf_file){.descriptor = -1})

/* Only 64-bit little-endian files are accepted. ELF_C_READ_MMAP suits large sections, but such a
 * file must be closed before the user has the chance to rebuild it. */
tpk_error *elf_file_open(struct elf_file *file, const char *path, Elf_Cmd mode);
void elf_file_close(struct elf_file *file);
#define AUTO_ELF CLEANUP(elf_file_close) struct elf_file

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* The address that its first byte is linked for. */
uint64_t elf_file_base(const struct elf_file *file);
/* In hexadecimal; NULL if there is none. */
const char *elf_file_build_id(const struct elf_file *file, struct arena *arena);
/* Whether the file links directly to a library whose name starts with `prefix`. */
bool elf_file_needs(const struct elf_file *file, const char *prefix);

typedef bool symbol_test(const char *name, const char *wanted);
/* The first defined symbol that passes `test`: exported ones first, then the others. */
bool elf_file_match_symbol(const struct elf_file *file, symbol_test *test, const char *wanted,
                           struct tpk_symbol *ret);
bool elf_file_symbol(const struct elf_file *file, const char *name, struct tpk_symbol *ret);
