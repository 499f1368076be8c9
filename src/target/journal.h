/* A record of what was read from a process whose threads are running.
 *
 * Such a thread can free a tensor and put another in its place half way through our read. So every
 * read is noted with a checksum, and is made again before its result is shown.
 *
 * Once more is not enough. An allocator hands out the same few blocks in turn, so a tensor can be
 * freed, its memory be used for other values, and one just like it be back in its place, all
 * between two checks of the structs that lead to it. So the structs are checked many times, at
 * uneven intervals, with the values read piece by piece in between. */
#pragma once

#include <pthread.h>

#include "base/array.h"
#include "target/target.h"

struct journal {
    pthread_mutex_t lock;
    struct array values;  /* the reads of arrays' elements */
    struct array structs; /* the reads that led to them */
    bool is_incomplete;   /* a read could not be noted */

    /* Repeats the reads that the debugger made on its way to the first struct, and answers TPK_YES
     * if they now lead elsewhere. May be NULL. journal_clear leaves it. */
    void (*has_moved)(void *context, enum tpk_answer *answer);
    void *context;
};

#define EMPTY_JOURNAL ((struct journal){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Empties the journal and frees its memory. It can be used again. */
void journal_clear(struct journal *journal);

/* Notes a read. Safe on any thread. Does nothing if `journal` is NULL. */
void journal_note(struct journal *journal, uint64_t address, const void *bytes, size_t length,
                  bool is_values);

/* Lets `length` bytes at `offset` in the last read of a struct change, as a reference count may
 * without changing the answer. `bytes` is all that the read gave. Does nothing if `journal` is
 * NULL. */
void journal_excuse(struct journal *journal, const void *bytes, size_t offset, size_t length);

/* Gives the number of reads of structs so far, or 0 if `journal` is NULL. */
size_t journal_mark(const struct journal *journal);

/* Forgets the reads of structs since `mark` that lie wholly within the `length` bytes at `address`.
 * Does nothing if `journal` is NULL. */
void journal_forget(struct journal *journal, size_t mark, uint64_t address, size_t length);

/* Repeats the reads, and fails if any gives other bytes. */
tpk_error *journal_confirm(const struct journal *journal, struct target *target);
