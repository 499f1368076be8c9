/* Where arguments travel. The debuggee's processor chooses the convention, never our own. */
#pragma once

#include "arch/value_shape.h"
#include "target/target.h"

enum {
    MAX_ARGUMENT_REGISTERS = 8, /* of each kind */
    MAX_VALUE_REGISTERS = 4,    /* that one value can take */
    MAX_IN_REGISTERS = MAX_VALUE_REGISTERS * 8,
};

/* A value that is either in the debuggee's memory or was gathered from registers. */
struct passed_value {
    bool in_registers;
    uint64_t address;                      /* unless in_registers */
    unsigned char bytes[MAX_IN_REGISTERS]; /* if in_registers */
};

static inline struct passed_value value_in_memory(uint64_t address)
{
    return (struct passed_value){.address = address};
}

/* The member that starts `offset` bytes into a value. */
struct passed_value value_member(struct passed_value value, size_t offset);
/* Copies the first `size` bytes of a value. TPK_INVALID if registers cannot hold that many. */
tpk_error *value_read(struct target *target, struct passed_value value, void *buffer, size_t size);

/* Steps through the arguments of one call. The caller sets the first five members, and keeps the
 * two arrays alive. */
struct argument_cursor {
    const struct convention *convention;
    const uint64_t *integers; /* the registers that carry integers, in order */
    const uint64_t *floats;   /* the low halves of those that carry floats */
    uint64_t entry_sp;        /* the stack pointer at the function's entry */
    size_t integers_used;     /* starts as the number of hidden arguments, such as `this` */
    size_t floats_used;
    uint64_t stack_used;
};

/* Where an argument is at a function's entry; or where its address is, if it is passed so. */
struct argument_place {
    bool by_address;
    size_t register_count;                 /* 0 if it is on the stack */
    size_t registers[MAX_VALUE_REGISTERS]; /* indexes into register_names */
    size_t piece_size;                     /* how many bytes of the value each holds */
    uint64_t stack_offset;                 /* from the first argument on the stack */
};

/* A thread that is stopped in the function that begins at `entry`. */
struct function_stop {
    uint64_t entry, pc, sp;
    const uint64_t *registers; /* the values of those in register_names */
};

/* The registers as they were at a function's entry. */
struct entry_registers {
    uint64_t integers[MAX_ARGUMENT_REGISTERS], floats[MAX_ARGUMENT_REGISTERS], sp;
    unsigned lost; /* bit n is set if integers[n] was overwritten with no copy kept; it is then 0 */
};

struct convention {
    const char *architecture; /* as gdb names it */

    /* The registers that the debugger reports for a frame. Those that carry integer arguments come
     * first, then the scratch ones, and then those that a callee saves, which are the only ones
     * known in an outer frame. Those that carry floats follow. */
    const char *const *register_names;
    size_t first_callee_saved, first_float, register_count;

    size_t red_zone;            /* bytes below the stack pointer that the innermost frame may use */
    size_t return_address_size; /* on the stack, below the arguments */
    /* Whether the address of a result in memory takes the place of a first argument. */
    bool has_hidden_return_slot;
    /* In words, what it means that there are so many hidden arguments. */
    const char *const *hidden_arguments;

    /* Use place_next_argument. */
    struct argument_place (*place)(struct argument_cursor *cursor, struct value_shape shape);
    /* Undoes the code in [entry, pc). TPK_INVALID unless that is a prologue that is understood. */
    tpk_error *(*undo_prologue)(struct target *target, struct function_stop stop,
                                struct entry_registers *ret);
};

enum {
    CONVENTION_COUNT = 2,
};
extern const struct convention *const conventions[CONVENTION_COUNT];

/* Places the next argument, whose shape must be placeable and not that of a vector or long double.
 * Of the cursor, this uses only the convention and the counts. */
struct argument_place place_next_argument(struct argument_cursor *cursor, struct value_shape shape);

/* Places the next argument as place_next_argument does, and gives its value.
 * For one that is passed by address, `ret` is the object itself. `place` gets a static string:
 * "stack", or the name of a register. Of several it names the first integer one, if any. */
tpk_error *next_argument(struct argument_cursor *cursor, struct target *target,
                         struct value_shape shape, const char **place, struct passed_value *ret);

/* ---- For the files of this folder ---- */

/* Takes whole words of the stack, at the value's alignment. */
struct argument_place place_on_stack(struct argument_cursor *cursor, struct value_shape shape);
tpk_error *error_past_prologue(void);
