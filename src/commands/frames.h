/* The debugger's frames, and the tensors that one without debug info points to. */
#pragma once

#include "arch/convention.h"
#include "commands/command.h"

/* Asks the front end for frames, with the registers that find_candidates needs. The struct tpk_stop
 * becomes the invocation's details. */
tpk_error *list_frames(tpk_invocation *invocation, struct tpk_frame_query query);

struct frame_registers {
    const struct convention *convention; /* NULL for a processor that is not known */
    const uint64_t *values;              /* of those in its register_names */
};

struct frame_registers registers_of(const struct tpk_frame *frame);

/* A live tensor that a register or a slot of the stack points to. It may be left over from earlier.
 */
struct candidate {
    uint64_t address;
    const struct tpk_frame *frame;
    const char *place; /* such as "rbx" or "sp+0x18" */
    bool is_by_data;   /* what is there points into its data, as in a compiled kernel */
};

/* Appends a struct candidate for each tensor that the frame points to, unless the array has it. */
tpk_error *find_candidates(struct run *run, const struct tpk_frame *frame,
                           struct array *candidates);
/* The same for the tensors whose data the frame points into. This searches the heap. */
tpk_error *find_data_candidates(struct run *run, const struct tpk_frame *frame,
                                struct array *candidates);
