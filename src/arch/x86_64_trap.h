/* Breakpoints on x86-64, for a tracer of our own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    X86_64_BREAKPOINT = 0xcc, /* one byte; the thread stops just after it */
    X86_64_BYTES_TO_DECODE = 4,
};

/* What an instruction does, if it is one of those that begin nearly every function. A tracer can do
 * that itself, and so need not take its breakpoint out for a step. */
struct simple_instruction {
    enum {
        NOT_SIMPLE,
        DOES_NOTHING,
        PUSHES,
    } effect;
    size_t length;
    unsigned pushed; /* the register's number in machine code: rax, rcx, rdx, rbx, rsp, rbp... */
};

struct simple_instruction
decode_simple_instruction(const unsigned char bytes[X86_64_BYTES_TO_DECODE]);
