/* The System V calling convention of x86-64. */
#pragma once

#include "arch/convention.h"

enum {
    X86_64_INTEGER_REGISTERS = 6,
    X86_64_FLOAT_REGISTERS = 8,
    X86_64_MAX_IN_REGISTERS = 16, /* bytes of one value */
    X86_64_FIRST_FLOAT = 15,      /* in register_names */
};

extern const struct convention x86_64_convention;

/* Whether a result goes to a return slot, whose address is a hidden first argument. */
bool is_returned_in_memory(struct value_shape shape);
