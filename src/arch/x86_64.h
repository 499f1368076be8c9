/* Where arguments travel on x86-64, by the System V calling convention. */
#pragma once

#include "arch/value_shape.h"
#include "target/target.h"

enum {
    X86_64_INTEGER_REGISTERS = 6,
    X86_64_FLOAT_REGISTERS = 8,
    X86_64_MAX_IN_REGISTERS = 16, /* bytes of one value */
};

/* gdb's name for this processor. */
#define X86_64_NAME "i386:x86-64"

/* The registers that the debugger reports for a frame, in this order. Those that carry arguments
 * come first, then the scratch ones, and then those that a callee saves, which are the only ones
 * known in an outer frame. The low halves of the vector registers that carry floats follow. */
enum {
    X86_64_FIRST_CALLEE_SAVED = 9,
    X86_64_FIRST_FLOAT = 15,
    X86_64_REGISTERS = X86_64_FIRST_FLOAT + X86_64_FLOAT_REGISTERS,
    X86_64_RED_ZONE = 128, /* bytes below the stack pointer that the innermost frame may use */
};
extern const char *const x86_64_register_names[X86_64_REGISTERS];

struct argument_registers {
    const uint64_t *integers, *floats;
};

/* `registers` holds the values of those in x86_64_register_names. */
static inline struct argument_registers argument_registers_of(const uint64_t *registers)
{
    return (struct argument_registers){registers, registers + X86_64_FIRST_FLOAT};
}

/* In words, where `hidden` hidden arguments are, from 0 to 2: "rdi is a return slot or `this`". */
const char *describe_hidden_arguments(int hidden);

/* A value that is either in the debuggee's memory or was gathered from registers. */
struct passed_value {
    bool in_registers;
    uint64_t address;                             /* unless in_registers */
    unsigned char bytes[X86_64_MAX_IN_REGISTERS]; /* if in_registers */
};

static inline struct passed_value value_in_memory(uint64_t address)
{
    return (struct passed_value){.address = address};
}

/* The member that starts `offset` bytes into a value. */
struct passed_value value_member(struct passed_value value, size_t offset);
/* Copies the first `size` bytes of a value. TPK_INVALID if registers cannot hold that many. */
tpk_error *value_read(struct target *target, struct passed_value value, void *buffer, size_t size);

/* Steps through the arguments of one call. The caller sets the first four members, and keeps the
 * two arrays alive. */
struct argument_cursor {
    const uint64_t *integers; /* rdi, rsi, rdx, rcx, r8 and r9 */
    const uint64_t *floats;   /* the low halves of xmm0 to xmm7 */
    uint64_t entry_sp;        /* where the return address is */
    size_t integers_used;     /* starts as the number of hidden arguments, such as `this` */
    size_t floats_used;
    uint64_t stack_used;
};

/* Where an argument is at a function's entry; or where its address is, if it is passed so. */
struct argument_place {
    size_t register_count; /* 0 if it is on the stack */
    size_t registers[2];   /* indexes into x86_64_register_names, one for each eight bytes */
    uint64_t stack_offset; /* from the end of the return address */
};

/* Places the next argument, whose shape must be placeable and not that of a vector or long double.
 * Of the cursor, this uses only the counts. */
struct argument_place place_next_argument(struct argument_cursor *cursor, struct value_shape shape);
/* Whether a result goes to a return slot, whose address is a hidden first argument. */
bool is_returned_in_memory(struct value_shape shape);

/* Places the next argument as place_next_argument does, and gives its value.
 * For one that is passed by address, `ret` is the object itself. `place` gets a static string:
 * "stack", or the name of a register. Of two registers it names the first integer one, if any. */
tpk_error *next_argument(struct argument_cursor *cursor, struct target *target,
                         struct value_shape shape, const char **place, struct passed_value *ret);

/* The bytes that the code in [entry, pc) has pushed. TPK_INVALID unless that code is known to have
 * left the argument registers alone. */
tpk_error *prologue_depth(struct target *target, uint64_t entry, uint64_t pc, uint64_t *ret);
