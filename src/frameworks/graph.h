/* The graph that a framework records to compute gradients, as `graph` and `memory` read it. */
#pragma once

#include "frameworks/reader.h"

/* Something that a node keeps for the backward pass. */
struct saved_value {
    const char *name;       /* such as "self", "result" or "saved_tensors[0]" */
    uint64_t array;         /* its address as a census has it; or 0 */
    uint64_t python;        /* the Python object that a hook has packed in its place; or 0 */
    const char *why_absent; /* set if both are 0, such as "freed by backward()" */
};

struct graph_node {
    const char *name; /* such as "MulBackward0" */
    uint64_t order;   /* a node that its thread made later has a higher one */
    uint64_t bytes;   /* of the node itself, without the tensors that it has saved */
    uint64_t leaf;    /* the array whose gradient it accumulates; or 0 */
    uint64_t python;  /* the ctx of a function that is written in Python; or 0 */

    /* The nodes that made its inputs, in order; 0 for an input that needs no gradient. */
    const uint64_t *next;
    size_t next_count;
    const struct saved_value *saved;
    size_t saved_count;
    const char *saved_problem; /* why `saved` may lack some; or NULL */
};

struct graph_source {
    /* Gives the node that made the array at an address, or 0 for a leaf. */
    tpk_error *(*node_of)(const struct reader *reader, uint64_t array, uint64_t *ret);
    /* What it gives lives in the reader's arena. */
    tpk_error *(*read_node)(const struct reader *reader, uint64_t address, struct graph_node *ret);
};
