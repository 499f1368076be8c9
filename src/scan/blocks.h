/* Reading all of a tensor, a bounded block at a time. */
#pragma once

#include "tensor/tensor.h"

enum {
    MAX_AXES = 64, /* each has two elements or more, and their product fits 63 bits */
};

struct axis {
    int64_t size, byte_stride;
    int64_t weight; /* of a step along it, in the tensor's row-major order */
};

enum walk_order {
    IN_ROW_MAJOR_ORDER,
    IN_MEMORY_ORDER, /* and elements that a stride of 0 repeats come only once */
};

/* The blocks depend on the tensor alone, never on who reads them. */
struct walk {
    const tpk_tensor *tensor;
    struct axis axes[MAX_AXES];
    int rank;
    uint64_t data;
    int64_t origin;  /* the row-major position of the first element walked */
    int64_t repeats; /* how often each element walked occurs in the tensor */
    int64_t count;   /* of elements walked */
    int split;       /* the axis that blocks divide; they are whole along the later ones */
    int64_t rows, row_size, blocks;
    const struct sparse_entries *entries; /* of a sparse tensor */
};

/* Fails with the cause for a tensor whose values cannot be had. Two walks in row-major order with
 * the same shape and `block_elements` have the same blocks. */
tpk_error *walk_plan(const tpk_tensor *tensor, enum walk_order order, int64_t block_elements,
                     struct walk *ret);

/* The row-major position of the nth element walked. */
int64_t walk_position(const struct walk *walk, int64_t nth);

/* Each thread has its own. */
struct block {
    bool on_worker; /* so the debugger must not be called */
    unsigned char *bytes, *window;
    int64_t first, count; /* among the elements walked */
};

tpk_error *block_init(struct block *block, const struct walk *walk);
void block_deinit(struct block *block);
#define AUTO_BLOCK CLEANUP(block_deinit) struct block

/* Packs a block's elements into block->bytes, with any negation, conjugation or byte swap done. */
tpk_error *block_read(struct block *block, const struct walk *walk, int64_t number);

/* Elements [first, first + count) of the block as doubles, two for each complex one. */
void block_to_doubles(const struct block *block, const struct walk *walk, int64_t first,
                      int64_t count, double *out);

enum {
    DOUBLES_AT_ONCE = 2048, /* a good `count` for that */
};

/* Adds "[3, 1]" for a row-major position. */
void add_index(struct text *out, const tpk_tensor *tensor, int64_t position);
