/* The slots of a function's frame whose contents can be followed, because every write to them is an
 * instruction of that function which names them. docs/operators.md gives the reasoning. */
#pragma once

#include "debuginfo/body.h"

enum {
    MAX_SLOTS = 160,
};

struct slot {
    int32_t offset; /* from the CFA. The arguments that came on the stack are at 0 and above. */
    /* It is part of such an argument, whose address is taken. So it lasts only until the first
     * call, or the first write through a pointer. */
    bool is_exposed;
};

struct slots {
    struct slot items[MAX_SLOTS]; /* sorted by offset */
    size_t count;
};

/* An argument that came on the stack. */
struct stack_argument {
    int32_t offset, size;
};

/* Whether an instruction's memory operand is at a known place in the frame, and which. */
bool operand_in_frame(const struct instruction *instruction, int64_t *offset);

void find_slots(const struct body *body, const struct stack_argument *arguments, size_t count,
                struct slots *ret);
/* The index of the slot that starts at an offset, or -1. */
int slot_at(const struct slots *slots, int64_t offset);
