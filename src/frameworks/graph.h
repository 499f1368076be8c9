/* The graph that a framework records to compute gradients, as `graph` and `memory` read it. */
#pragma once

#include "frameworks/reader.h"

/* Something that a node keeps for the backward pass. */
struct saved_value {
    const char *name;         /* such as "self", "result" or "saved_tensors[0]" */
    uint64_t array;           /* its address as a census has it; or 0 */
    uint64_t python;          /* the Python object that a hook has packed in its place; or 0 */
    const char *why_absent;   /* set if both are 0, such as "freed by backward()" */
    const char *python_class; /* the class of `python`; NULL if that is not known */
    bool is_packed;           /* a hook has taken it, whether or not `python` is known */
    bool is_unreadable;       /* why_absent is an error, so something may be kept after all */
    bool is_changed;          /* the array was written to after it was saved */
};

struct graph_node {
    const char *name;    /* such as "MulBackward0" */
    uint64_t order;      /* a node that its thread made later has a higher one */
    uint64_t thread;     /* a number for that thread */
    uint64_t height;     /* above that of every node that it leads to */
    const char *wrapped; /* the name of a node inside it, which did the saving; or NULL */
    uint64_t bytes;      /* of the node itself, without the tensors that it has saved */
    uint64_t leaf;       /* the array whose gradient it accumulates; or 0 */
    uint64_t python;     /* the ctx of a function that is written in Python; or 0 */

    /* The nodes that made its inputs, in order; 0 for an input that needs no gradient. */
    const uint64_t *next;
    const uint32_t *next_outputs; /* which output of each of them that input was */
    size_t next_count;
    const struct saved_value *saved;
    size_t saved_count;
    const char *saved_problem; /* why `saved` may lack some; or NULL */
};

/* Where the backward pass of a tensor would begin. */
struct graph_start {
    uint64_t array; /* the tensor's address as a census has it */
    uint64_t node;  /* 0 if there is none */
    bool requires_grad;
    const char *remark; /* set if the node is not the tensor's own, and says why */
};

struct graph_source {
    /* Gives the node that the array at an address holds, or 0 for a leaf. */
    tpk_error *(*node_of)(const struct reader *reader, uint64_t array, uint64_t *ret);
    /* What it gives lives in the reader's arena. */
    tpk_error *(*read_node)(const struct reader *reader, uint64_t address, struct graph_node *ret);
    /* Unlike node_of, this allows for a node that the framework would replace before using it. */
    tpk_error *(*start_of)(const struct reader *reader, const tpk_tensor *tensor,
                           struct graph_start *ret);
};
