/* Cutting a tensor into blocks of bounded size. The blocks depend on the tensor alone, never on who
 * reads them. A position is an element's number in the tensor's row-major order. */
#pragma once

#include "tensor/tensor.h"

enum {
    MAX_AXES = 64, /* each has two elements or more, and their product fits 63 bits */
};

struct axis {
    int64_t size;
    int64_t byte_stride; /* in the tensor's memory */
    int64_t weight;      /* what a step along the axis adds to the position */
};

/* A block is a box, at most tile[i] long on axis i. Its elements are packed with the last axis
 * varying fastest. */
struct walk {
    const tpk_tensor *tensor;
    struct axis axes[MAX_AXES];
    int64_t tile[MAX_AXES];
    int rank;
    uint64_t data;
    int64_t origin;                       /* the position of the element at `data` */
    int64_t repeats;                      /* how often each element walked occurs in the tensor */
    int64_t count;                        /* of elements walked */
    int64_t blocks;                       /* 0 for an empty tensor */
    int64_t block_elements;               /* in the largest block */
    const struct sparse_entries *entries; /* of a sparse tensor */
};

enum walk_order {
    IN_ROW_MAJOR_ORDER,
    IN_MEMORY_ORDER, /* and elements that a stride of 0 repeats come only once */
};

/* Plans blocks of at most `block_elements` that follow each other in that order. A sparse tensor,
 * or one quantized by channel, is always walked in row-major order. Like the other planners, this
 * fails with the cause for a tensor whose values cannot be had. */
tpk_error *walk_plan(const tpk_tensor *tensor, enum walk_order order, int64_t block_elements,
                     struct walk *ret);

/* When memory holds the elements in one order and they are wanted in another, a block that is one
 * run in the second order takes a few bytes from all over the tensor. A tile has long runs in
 * both. */
struct tiling {
    int64_t block_elements; /* the most in a block if the two orders agree */
    int64_t tile_elements;  /* the most if they do not */
    int64_t run;            /* a tile then has runs of about this length in the wanted order */
};

/* A `run` that makes a tile of so many elements nearly square. It is a little over a power of two,
 * so that the tile's rows do not compete for a few sets of the cache. */
static inline int64_t square_side(int64_t elements)
{
    return (INT64_C(1) << (64 - __builtin_clzll((uint64_t)elements)) / 2) + 64;
}

/* Plans blocks that are each packed in row-major order. If the tensor's last dimension has more
 * than one element, the walk's last axis is that dimension. */
tpk_error *walk_plan_tiles(const tpk_tensor *tensor, struct tiling tiling, struct walk *ret);

/* Plans two walks whose blocks hold the same positions in the same order, which is the first
 * tensor's order in memory where possible. Fails if the shapes differ. */
tpk_error *walk_plan_pair(const tpk_tensor *first, const tpk_tensor *second, struct tiling tiling,
                          struct walk ret[2]);

/* The size of an element of a tensor that has not been checked yet; 1 if it has none. */
static inline int64_t element_size(const tpk_tensor *tensor)
{
    const struct dtype *dtype = tensor_unwrap(tensor)->dtype;
    return dtype && dtype->size ? dtype->size : 1;
}

/* Adds "[3, 1]" for a position. */
void add_index(struct text *out, const tpk_tensor *tensor, int64_t position);

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}
