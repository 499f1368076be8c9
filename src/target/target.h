/* The bytes of a debuggee, and whether they can be believed. */
#pragma once

#include "base/arena.h"

enum {
    /* The top 16 bits, which no real address has, at which the printers serve a value that is in
     * registers. */
    DEBUGGER_VALUES = 0x7e58,
};

struct target {
    struct tpk_callbacks callbacks;
    void *context;
    int pid;               /* of a local process that may be read without the callbacks; else 0 */
    struct core_map *core; /* NULL for a live process */

    /* What is learnt from the modules; target_refresh drops it. */
    struct arena arena;
    struct module *modules;
    bool modules_listed;
    struct cxx_class *classes;
};

tpk_error *target_init(struct target *target, const struct tpk_callbacks *callbacks, void *context);
void target_deinit(struct target *target);
void target_refresh(struct target *target);

/* Bytes as the debuggee had them: from the process or the core. */
tpk_error *target_read(struct target *target, uint64_t address, void *buffer, size_t length);
tpk_error *target_read_word(struct target *target, uint64_t address, uint64_t *ret);
/* For constants, such as RTTI, which a core leaves to the mapped files. */
tpk_error *target_read_constant(struct target *target, uint64_t address, void *buffer,
                                size_t length);
/* A constant string that fits the buffer, is not empty and has no control characters. */
tpk_error *target_read_name(struct target *target, uint64_t address, char *buffer, size_t capacity);
/* For bytes that no later check can vouch for: also refuses memory the debuggee cannot read. */
tpk_error *target_read_values(struct target *target, int space, uint64_t address, void *buffer,
                              size_t length);

/* Without the debugger's help, where that is possible; a failure has no cause. */
bool target_reads_on_any_thread(const struct target *target);
bool target_read_on_any_thread(const struct target *target, int space, uint64_t address,
                               void *buffer, size_t length);

/* `target` may be NULL, for work on files alone. */
tpk_error *target_poll(struct target *target, uint64_t done, uint64_t total);
