#include "arch/aarch64.h"

enum {
    WORD = 8,
    MAX_IN_INTEGERS = 16, /* bytes of one value */
    FIRST_CALLEE_SAVED = 19,
};

static const char *const register_names[] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10", "x11", "x12",
    "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25",
    "x26", "x27", "x28", "x29", "d0",  "d1",  "d2",  "d3",  "d4",  "d5",  "d6",  "d7"};

/* Once a value has not fitted, no later one gets a register of that kind. */
static struct argument_place take_registers(struct argument_cursor *cursor,
                                            struct value_shape shape, bool are_floats)
{
    size_t *used = are_floats ? &cursor->floats_used : &cursor->integers_used;
    struct argument_place place = {.register_count = are_floats ? shape.size / shape.float_size
                                                                : shape_words(shape),
                                   .piece_size = are_floats ? shape.float_size : WORD};
    if (!are_floats && shape.alignment > WORD)
        *used += *used % 2;
    if (*used + place.register_count > AARCH64_ARGUMENT_REGISTERS) {
        *used = AARCH64_ARGUMENT_REGISTERS;
        return place_on_stack(cursor, shape);
    }
    for (size_t i = 0; i < place.register_count; i++)
        place.registers[i] = (are_floats ? AARCH64_FIRST_FLOAT : 0) + (*used)++;
    return place;
}

/* Up to four floats of one size get a register each. Any other struct travels as integers, or as
 * the address of a copy if it is large. */
static struct argument_place place_argument(struct argument_cursor *cursor,
                                            struct value_shape shape)
{
    bool are_floats = shape.float_size && shape.size <= MAX_VALUE_REGISTERS * shape.float_size;
    if (are_floats || shape.size <= MAX_IN_INTEGERS)
        return take_registers(cursor, shape, are_floats);
    struct argument_place place =
        take_registers(cursor, (struct value_shape)INTEGER_SHAPE(WORD), false);
    place.by_address = true;
    return place;
}

const struct convention aarch64_convention = {
    .architecture = "aarch64",
    .register_names = register_names,
    .first_callee_saved = FIRST_CALLEE_SAVED,
    .first_float = AARCH64_FIRST_FLOAT,
    .register_count = COUNT(register_names),
    .has_hidden_return_slot = false, /* it has x8 to itself */
    .hidden_arguments = (const char *const[]){"there is no `this`", "x0 is `this`"},
    .place = place_argument,
    .undo_prologue = aarch64_undo_prologue,
};
