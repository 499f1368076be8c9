#include "arch/convention.h"

#include <string.h>

#include "arch/aarch64.h"
#include "arch/x86_64.h"

enum {
    WORD = 8,
};

const struct convention *const conventions[CONVENTION_COUNT] = {&x86_64_convention,
                                                                &aarch64_convention};

struct passed_value value_member(struct passed_value value, size_t offset)
{
    if (!value.in_registers)
        return value_in_memory(value.address + offset);
    struct passed_value member = {.in_registers = true};
    if (offset < sizeof(value.bytes))
        memcpy(member.bytes, value.bytes + offset, sizeof(value.bytes) - offset);
    return member;
}

tpk_error *value_read(struct target *target, struct passed_value value, void *buffer, size_t size)
{
    if (!value.in_registers)
        return target_read(target, value.address, buffer, size);
    if (size > sizeof(value.bytes))
        return error_new(TPK_INVALID, "registers do not hold a value of %zu bytes", size);
    memcpy(buffer, value.bytes, size);
    return NULL;
}

struct argument_place place_on_stack(struct argument_cursor *cursor, struct value_shape shape)
{
    while (cursor->stack_used % shape.alignment)
        cursor->stack_used += WORD;
    struct argument_place place = {.stack_offset = cursor->stack_used};
    cursor->stack_used += shape_words(shape) * WORD;
    return place;
}

struct argument_place place_next_argument(struct argument_cursor *cursor, struct value_shape shape)
{
    static const struct value_shape pointer = INTEGER_SHAPE(WORD);
    struct argument_place place =
        cursor->convention->place(cursor, shape.by_address ? pointer : shape);
    place.by_address |= shape.by_address;
    return place;
}

static struct passed_value value_at_place(const struct argument_cursor *cursor,
                                          struct argument_place place)
{
    const struct convention *convention = cursor->convention;
    if (!place.register_count)
        return value_in_memory(cursor->entry_sp + convention->return_address_size +
                               place.stack_offset);
    struct passed_value value = {.in_registers = true};
    for (size_t i = 0; i < place.register_count; i++) {
        size_t number = place.registers[i];
        uint64_t word = number < convention->first_float
                            ? cursor->integers[number]
                            : cursor->floats[number - convention->first_float];
        memcpy(value.bytes + i * place.piece_size, &word, place.piece_size);
    }
    return value;
}

static const char *name_of_place(const struct convention *convention, struct argument_place place)
{
    bool second_is_lower = place.register_count > 1 && place.registers[1] < place.registers[0];
    return place.register_count ? convention->register_names[place.registers[second_is_lower]]
                                : "stack";
}

tpk_error *next_argument(struct argument_cursor *cursor, struct target *target,
                         struct value_shape shape, const char **place, struct passed_value *ret)
{
    struct argument_place found = place_next_argument(cursor, shape);
    struct passed_value value = value_at_place(cursor, found);
    *place = name_of_place(cursor->convention, found);
    if (found.by_address) {
        uint64_t address;
        TRY(value_read(target, value, &address, sizeof(address)));
        value = value_in_memory(address);
    }
    *ret = value;
    return NULL;
}

tpk_error *error_past_prologue(void)
{
    return error_new(TPK_INVALID, "their places are known only at the function's entry");
}
