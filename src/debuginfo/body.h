/* All the instructions of one function, with every way that control can pass between them. */
#pragma once

#include "debuginfo/instruction.h"

enum {
    NO_STEP = -1,
};

/* An instruction in its function. Other steps are named by their indexes, or NO_STEP. */
struct step {
    struct instruction instruction;
    int32_t jump;        /* where it may jump to within the function */
    int32_t landing_pad; /* where a call continues after an exception */
    bool falls_through;  /* control may pass to the next step */
    bool starts_block;   /* control may arrive otherwise than from the previous step */
    bool is_in_epilogue; /* the function is left from here, with no branch or call on the way */
    enum callee_kind callee;
};

/* A zeroed one is empty. It may be read into many times, which reuses its memory. */
struct body {
    struct array steps; /* part by part; the first is the entry */
    struct array call_sites;
    struct code_range parts[MAX_FUNCTION_PARTS];
    size_t part_starts[MAX_FUNCTION_PARTS + 1]; /* the index of each part's first step */
    size_t part_count;
};

/* Reads the function that starts at `entry`. If some of its jumps cannot be followed, as those of a
 * `switch` cannot, the steps are only those of its prologue. Fails if not even its extent is known.
 */
tpk_error *body_read(struct body *body, const struct library_code *code,
                     const struct unwind_tables *tables, uint64_t entry);
void body_free(struct body *body);

static inline struct step *body_step(const struct body *body, size_t index)
{
    return (struct step *)body->steps.items + index;
}
