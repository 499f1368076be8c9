/* The debuggee's executable and libraries, and their symbols. */
#pragma once

#include "target/elf_file.h"
#include "target/target.h"

struct module {
    struct module *next;
    const char *path, *name; /* where it was loaded from, and the last part of that */
    /* The path to open. It leads through /proc if the file at `path` is no longer the loaded one.
     */
    const char *file;
    bool is_replaced;       /* the file was deleted or replaced after a live process loaded it */
    const char *debug_path; /* of its separate debug file, if the debugger has found one */
    /* Where it is loaded. The debugger gives the first, and a scan of the mappings the second. */
    uint64_t text_address, header_address;
};

/* The executable comes first. The list lives until target_refresh. */
tpk_error *target_modules(struct target *target, const struct module **ret);

/* The first whose file's name starts with `prefix`, or NULL. */
tpk_error *target_module_named(struct target *target, const char *prefix,
                               const struct module **ret);

/* Opens the module's file, having checked that it is the one in memory, and gives what to add to
 * the addresses in it. */
tpk_error *module_open(struct target *target, const struct module *module, struct elf_file *file,
                       uint64_t *bias);

/* That check alone. */
tpk_error *module_check(struct target *target, const struct elf_file *file, uint64_t bias,
                        const char *path);

enum {
    MAX_DEFINITIONS = 4,
};

struct definitions {
    size_t count;
    struct tpk_symbol symbols[MAX_DEFINITIONS];
};

/* The definitions of a symbol of `owner`: its own, and the copy that the executable may hold. */
tpk_error *target_symbol(struct target *target, const struct module *owner, const char *name,
                         struct definitions *ret);
