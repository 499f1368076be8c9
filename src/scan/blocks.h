/* Reading the blocks of a walk, with as few reads as is worthwhile. */
#pragma once

#include "scan/walk.h"

/* Each thread has its own. */
struct block {
    bool on_worker; /* so the debugger must not be called */
    unsigned char *bytes;

    /* Of the block that was read last. */
    int64_t number;
    int64_t first; /* the position of its first element */
    int64_t count;
    int64_t sizes[MAX_AXES]; /* along the walk's axes */

    /* For block_read alone. */
    unsigned char *window, *staging;
    int64_t reads;
};

/* The block must start zeroed, but for `on_worker`. It needs block_deinit even after a failure. */
tpk_error *block_init(struct block *block, const struct walk *walk);
void block_deinit(struct block *block);
#define AUTO_BLOCK CLEANUP(block_deinit) struct block

/* Packs a block's elements into block->bytes, with any negation, conjugation or byte swap done. If
 * that takes thousands of reads, it polls the target between them, unless it is on a worker. */
tpk_error *block_read(struct block *block, const struct walk *walk, int64_t number);

/* The position of the block's nth element. */
int64_t block_position(const struct block *block, const struct walk *walk, int64_t nth);

/* The block's elements come in runs of this length, within which the positions are consecutive. */
int64_t block_run_length(const struct block *block, const struct walk *walk);
