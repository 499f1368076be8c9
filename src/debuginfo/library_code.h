/* A shared library's machine code, and what its symbols and relocations say about it. All addresses
 * are those that it was linked for. */
#pragma once

#include "debuginfo/description.h"
#include "target/elf_file.h"

/* A section's contents, which stay valid while the file is open. */
struct section_bytes {
    uint64_t address;
    const unsigned char *bytes;
    size_t size;
};

/* It is empty if the file has no such section. */
struct section_bytes section_named(const struct elf_file *file, const char *name);
/* The part of a section from an address to its end. It is empty if the address is outside. */
struct section_bytes section_from(struct section_bytes section, uint64_t address);

/* A function that the library defines, or calls through a stub, or both. */
struct function_symbol {
    const char *name; /* mangled */
    uint64_t entry;
    struct code_range stub;
};

/* What is known of a function that is called. */
enum callee_kind {
    CALLEE_UNKNOWN,
    CALLEE_NEVER_RETURNS,
    CALLEE_RETURNS_TWICE, /* as setjmp does */
    /* A helper of the compiler's, which is given none of the program's objects. */
    CALLEE_OF_RUNTIME,
};

struct library_code {
    const struct elf_file *file;
    struct section_bytes text;
    struct array functions; /* of struct function_symbol, sorted by entry */
    struct array callees;
};

/* Lists the functions whose mangled names pass `is_wanted`. A function is left out if it shares its
 * address with another of those, since a frame there could belong to either. */
tpk_error *library_code_read(struct library_code *code, const struct elf_file *file,
                             bool (*is_wanted)(const char *symbol));
void library_code_free(struct library_code *code);

/* `address` is that of the callee, of its stub, or of the GOT slot that points to it. */
enum callee_kind callee_kind_at(const struct library_code *code, uint64_t address);
