/* Finding and opening the DWARF of an ELF file, on this machine alone: never on the network. */
#pragma once

#include <elfutils/libdw.h>

#include "target/elf_file.h"

struct debug_source {
    const char *path;        /* The executable or library. */
    const char *debug_path;  /* Its separate debug file, if the debugger has found one. */
    const char *directories; /* More folders to search, joined by ':'; or NULL. */
};

struct debug_file {
    struct elf_file file, shared_file;
    Dwarf *dwarf;
    Dwarf *shared; /* The DWARF that the dwz tool moved to a shared file, or NULL. */
};

/* Opens the DWARF in the file itself or in its separate debug file. TPK_NOT_FOUND means that there
 * is no debug info, and any other code that there is some that cannot be used. Close the result
 * even after a failure. */
tpk_error *debug_file_open(struct debug_file *debug, const struct debug_source *source);
void debug_file_close(struct debug_file *debug);
