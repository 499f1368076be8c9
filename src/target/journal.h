/* A record of what was read from a process whose threads are running.
 *
 * Such a thread can free a tensor and put another in its place half way through our read. So every
 * read is noted with a checksum, and is made again before its result is shown. */
#pragma once

#include <pthread.h>

#include "base/array.h"

struct journal_entry {
    uint64_t address;
    size_t length;
    unsigned long checksum;
    bool is_values; /* it was an array's elements, not a struct that leads to them */
};

struct journal {
    pthread_mutex_t lock;
    struct array entries;
    bool is_incomplete; /* a read could not be noted */
};

#define EMPTY_JOURNAL ((struct journal){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Empties the journal and frees its memory. It can be used again. */
void journal_clear(struct journal *journal);

/* Notes a read. Safe on any thread. Does nothing if `journal` is NULL. */
void journal_note(struct journal *journal, uint64_t address, const void *bytes, size_t length,
                  bool is_values);

/* Lets `length` bytes at `offset` in the last read change, as a reference count may without
 * changing the answer. `bytes` is all that the read gave. Does nothing if `journal` is NULL. */
void journal_excuse(struct journal *journal, const void *bytes, size_t offset, size_t length);

bool journal_entry_matches(const struct journal_entry *entry, const void *bytes);
