/* The bytes of a debuggee, and whether they can be believed. */
#pragma once

#include "base/arena.h"
#include "target/page_cache.h"

enum {
    /* The top 16 bits, which no real address has, at which the printers serve a value that is in
     * registers. */
    DEBUGGER_VALUES = 0x7e58,
    PAGE = 4096,
    /* The host's memory in a core, filled in from the mapped files; see core_survey. */
    SPACE_WITH_FILES = -3,
};

static inline bool is_held_by_debugger(uint64_t address)
{
    return address >> 48 == DEBUGGER_VALUES;
}

/* Polled as both `done` and `total` once a request will read no more. */
#define READING_IS_OVER UINT64_MAX

/* The bytes after a small read, which the next is likely to want. */
struct lookahead {
    uint64_t address;
    size_t length;
    unsigned char bytes[256];
};

/* The maker of the GPU whose driver the debuggee has loaded. */
enum gpu {
    NO_GPU,
    NVIDIA_GPU,
    AMD_GPU,
};

struct target {
    struct tpk_callbacks callbacks;
    void *context;
    struct process *process; /* a live process on this machine, which we read ourselves; or NULL */
    struct core *core;       /* NULL for a live process */
    const char *sysroot;     /* the directory under which the debuggee's files are; may be NULL */
    bool is_absent;          /* there is no process or core yet */
    bool is_distant;         /* every read costs a round trip */
    /* The debugger is replaying a recording. The process or the core then holds another moment than
     * the one that the user sees, so only the debugger has the right bytes. */
    bool is_replaying;
    bool threads_are_running;
    struct journal *journal; /* where reads are noted while threads are running; else NULL */
    bool *lost_a_read;       /* if not NULL, set when memory that is mapped cannot be read */
    /* Both are valid within one request. */
    struct lookahead ahead;
    struct page_cache cache;

    /* What is learnt from the modules; target_refresh drops it. */
    struct arena arena;
    struct module *modules;
    bool modules_listed;
    enum gpu gpu; /* valid once the modules are listed */
    struct cxx_class *classes;
    struct mapped_file *mapped_files;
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
/* A constant string that fits the buffer and is not empty, made printable. */
tpk_error *target_read_name(struct target *target, uint64_t address, char *buffer, size_t capacity);
/* For bytes that no later check can vouch for: also refuses memory the debuggee cannot read. */
tpk_error *target_read_values(struct target *target, int space, uint64_t address, void *buffer,
                              size_t length);

/* Without the debugger's help, where that is possible; a failure has no cause. */
bool target_reads_on_any_thread(const struct target *target);
bool target_read_on_any_thread(const struct target *target, int space, uint64_t address,
                               void *buffer, size_t length);

/* Call before showing or saving a result. While threads are running, it repeats the reads that were
 * made since the last call, and fails if any gives other bytes. Otherwise it does nothing. */
tpk_error *target_confirm_reads(struct target *target);
/* The error that it then gives. */
tpk_error *error_changed_while_read(void);
/* For the journal: makes a read of values or of a struct in the host's memory, and does not note
 * it. */
tpk_error *target_read_again(struct target *target, bool is_values, uint64_t address, void *buffer,
                             size_t length);
/* Leaves the reads made so far out of the next confirmation. */
void target_forget_reads(struct target *target);

/* The first mapping of a live process that ends after `address`; its end is 0 if there is none. */
tpk_error *target_mapping(struct target *target, uint64_t address, struct tpk_mapping *ret);

/* `target` may be NULL, for work on files alone. */
tpk_error *target_poll(struct target *target, uint64_t done, uint64_t total);
