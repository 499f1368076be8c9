/* What a core file holds, and what it leaves out. A debugger fills the gaps with zeros, or with
 * what the mapped files hold today, and calls the read a success. */
#pragma once

#include <time.h>

#include "base/arena.h"

/* Completes "the core ...". */
#define WAS_CUT_SHORT "was cut short: see `ulimit -c` and the disk's room"

struct core_segment {
    uint64_t start, end;
    uint64_t dumped_end; /* of the bytes that were to be written */
    uint64_t held_end;   /* of those that the file has */
    uint64_t offset;
    bool accessible, writable;
};

struct file_mapping {
    uint64_t start, end, offset;
    const char *name; /* as the process knew it */
};

struct core {
    int descriptor;
    struct arena arena;
    bool by_gcore, truncated;
    struct timespec written;
    /* Both sorted. */
    struct core_segment *segments;
    struct file_mapping *files;
    size_t segment_count, file_count;
    bool holes_mean_unwritten; /* see filler.h */
    _Atomic uint64_t *fillers; /* a struct filler per segment; zeros until filler_of has looked */
    uint64_t entry_point;      /* an address in the executable's code; 0 if unknown */
    uint64_t first_thread;     /* the number of the one that got the signal; 0 if unknown */
};

/* A compressed or packed core gets an error with the cure. */
tpk_error *core_open(const char *path, struct core **ret);
void core_close(struct core *core);

/* NULL if there is none at the address. */
const struct core_segment *core_segment_at(const struct core *core, uint64_t address);
const struct file_mapping *core_file_at(const struct core *core, uint64_t address);

/* The value of AT_ENTRY in an auxiliary vector, or 0. */
uint64_t auxv_entry_point(const void *vector, size_t length);
