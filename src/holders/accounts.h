/* The memory of a census, divided among what keeps it alive. Each byte is counted once, for the
 * first holder that the search has found for it. */
#pragma once

#include "holders/holders.h"

enum owner_kind {
    OWNER_VARIABLE,
    OWNER_MODEL,   /* no variable leads to it, but a model has it */
    OWNER_OUTSIDE, /* a Python object that only C code or a running expression holds */
    OWNER_GARBAGE,
    OWNER_UNKNOWN,
};

/* What one owner has on one device. */
struct account {
    enum owner_kind kind;
    uint32_t group; /* its holder; or the number of the model */
    const char *device;

    uint64_t bytes;                     /* of storage and of nodes */
    uint64_t arrays;                    /* which includes the saved ones */
    uint64_t pinned_bytes;              /* of storage that only views of smaller parts keep alive */
    uint64_t saved_bytes, saved_arrays; /* for the backward pass */
    uint64_t node_bytes, nodes;
};

/* Appends a struct account for each owner and device, in no order. `holders` may have reached
 * nothing. */
tpk_error *settle_accounts(const struct holders *holders, struct array *accounts);
