/* An x86-64 instruction, reduced to what it does to registers, memory and the flow of control. */
#pragma once

#include "debuginfo/unwind_tables.h"

/* The integer registers have their DWARF numbers. xmm0 to xmm15 follow. */
enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    XMM0,
    REGISTER_COUNT = XMM0 + 16,
    IN_MEMORY = REGISTER_COUNT, /* as one side of a copy: the memory operand */
};

#define REGISTER_BIT(number) (UINT32_C(1) << (number))
#define CALLEE_SAVED                                                                 \
    (REGISTER_BIT(RBX) | REGISTER_BIT(RBP) | REGISTER_BIT(R12) | REGISTER_BIT(R13) | \
     REGISTER_BIT(R14) | REGISTER_BIT(R15))

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_BRANCH,        /* to the target, or to the next instruction */
    FLOW_JUMP,          /* to the target */
    FLOW_COMPUTED_JUMP, /* a tail call through a pointer, or a `switch` */
    FLOW_RETURN,
    FLOW_STOP, /* a trap */
};

struct memory_operand {
    bool is_read, is_written;
    bool is_taken;      /* its address is computed, as by lea */
    int8_t base, index; /* NO_REGISTER if there is none */
    uint16_t size;
    int32_t displacement;
};

struct instruction {
    uint64_t address;
    /* Of a direct call or jump; or the GOT slot that it goes through; or else 0. */
    uint64_t target;
    uint8_t length;
    enum flow flow;

    /* `reads` has the registers whose values may end up elsewhere. It lacks those that only address
     * the memory operand or are only compared, and the stack pointer of a push, pop or call. */
    uint32_t reads, writes;
    struct memory_operand memory;
    bool only_compares;
    bool writes_other_memory; /* as `rep stos` does; the stack of a push or a call does not count */

    /* If the size is not 0, it copies that many low bytes, between registers or IN_MEMORY. */
    uint8_t copy_size;
    int8_t copy_from, copy_to;

    bool is_padding, is_push;
    bool builds_frame;   /* it is of a kind that prologues consist of */
    bool may_free_stack; /* it may move the stack pointer up */

    struct cfa_rule cfa; /* before it runs; decode_instruction leaves this for its caller */
};

/* Decodes the first instruction of `code`. Returns false if there is none, or if its effects are
 * beyond this description. */
bool decode_instruction(struct section_bytes code, struct instruction *ret);
