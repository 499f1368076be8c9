/* Finding and opening the DWARF of an ELF file, on this machine alone: never on the network. */
#pragma once

#include <elfutils/libdw.h>

#include "target/elf_file.h"

struct debug_source {
    const char *path;        /* the executable or library */
    const char *debug_path;  /* its separate debug file, if the debugger has found one */
    const char *directories; /* where else such files are, joined by ':'; may be NULL */
};

struct debug_file {
    struct elf_file file, shared_file;
    Dwarf *dwarf;
    Dwarf *shared; /* what dwz moved out to a file of its own */
};

/* TPK_NOT_FOUND if there is no debug info; another code if there is some that cannot be used.
 * Close the result even after a failure. */
tpk_error *debug_file_open(struct debug_file *debug, const struct debug_source *source);
void debug_file_close(struct debug_file *debug);
