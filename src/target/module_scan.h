/* Finding the executable and the libraries among a debuggee's mapped files, with no debugger. */
#pragma once

#include "base/array.h"
#include "target/target.h"

struct loaded_file {
    const char *name;    /* as the kernel gives it, which may end in DELETED_SUFFIX */
    uint64_t start, end; /* of all its mappings; the first holds its ELF header */
    bool is_executable;
};

/* Appends a struct loaded_file for each, from the target's core or its process. The names live as
 * long as the core, or until the process has run. */
tpk_error *scan_loaded_files(struct target *target, struct array *ret);
