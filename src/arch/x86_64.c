#include "arch/x86_64.h"

#include <string.h>

enum {
    EIGHTBYTE = 8,
    RETURN_ADDRESS_SIZE = 8,
    MAX_PROLOGUE = 32,
};

const char *const x86_64_register_names[X86_64_REGISTERS] = {
    "rdi", "rsi", "rdx", "rcx",  "r8",   "r9",   "rax",  "r10",  "r11",  "rbx",  "rbp", "r12",
    "r13", "r14", "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7"};

const char *describe_hidden_arguments(int hidden)
{
    static const char *const places[] = {"there is no return slot and no `this`",
                                         "rdi is a return slot or `this`",
                                         "rdi is a return slot and rsi is `this`"};
    return places[hidden];
}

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

static size_t count_eightbytes(struct value_shape shape)
{
    return (shape.size + EIGHTBYTE - 1) / EIGHTBYTE;
}

/* One byte of an integer sends all eight to an integer register, even if a float shares them. */
static bool is_integer_class(struct value_shape shape, size_t eightbyte)
{
    return (uint8_t)(shape.integer_bytes >> (eightbyte * EIGHTBYTE)) != 0;
}

/* A value is never split between registers and the stack. If it does not fit, the registers that
 * remain stay free for later arguments. */
static bool take_registers(struct argument_cursor *cursor, struct value_shape shape,
                           struct argument_place *ret)
{
    if (shape.size > X86_64_MAX_IN_REGISTERS)
        return false;
    size_t count = count_eightbytes(shape), integers = 0;
    for (size_t i = 0; i < count; i++)
        integers += is_integer_class(shape, i);
    if (cursor->integers_used + integers > X86_64_INTEGER_REGISTERS ||
        cursor->floats_used + (count - integers) > X86_64_FLOAT_REGISTERS)
        return false;
    ret->register_count = count;
    for (size_t i = 0; i < count; i++)
        ret->registers[i] = is_integer_class(shape, i) ? cursor->integers_used++
                                                       : X86_64_FIRST_FLOAT + cursor->floats_used++;
    return true;
}

struct argument_place place_next_argument(struct argument_cursor *cursor, struct value_shape shape)
{
    static const struct value_shape pointer = INTEGER_SHAPE(EIGHTBYTE);
    struct value_shape travelling = shape.by_address ? pointer : shape;
    struct argument_place place = {0};
    if (take_registers(cursor, travelling, &place))
        return place;
    while (cursor->stack_used % travelling.alignment)
        cursor->stack_used += EIGHTBYTE;
    place.stack_offset = cursor->stack_used;
    cursor->stack_used += count_eightbytes(travelling) * EIGHTBYTE;
    return place;
}

bool is_returned_in_memory(struct value_shape shape)
{
    return shape.by_address || shape.size > X86_64_MAX_IN_REGISTERS;
}

static struct passed_value value_at_place(const struct argument_cursor *cursor,
                                          struct argument_place place)
{
    if (!place.register_count)
        return value_in_memory(cursor->entry_sp + RETURN_ADDRESS_SIZE + place.stack_offset);
    struct passed_value value = {.in_registers = true};
    for (size_t i = 0; i < place.register_count; i++) {
        size_t number = place.registers[i];
        uint64_t word = number < X86_64_FIRST_FLOAT ? cursor->integers[number]
                                                    : cursor->floats[number - X86_64_FIRST_FLOAT];
        memcpy(value.bytes + i * EIGHTBYTE, &word, EIGHTBYTE);
    }
    return value;
}

static const char *name_of_place(struct argument_place place)
{
    bool second_is_lower = place.register_count > 1 && place.registers[1] < place.registers[0];
    return place.register_count ? x86_64_register_names[place.registers[second_is_lower]] : "stack";
}

tpk_error *next_argument(struct argument_cursor *cursor, struct target *target,
                         struct value_shape shape, const char **place, struct passed_value *ret)
{
    struct argument_place found = place_next_argument(cursor, shape);
    struct passed_value value = value_at_place(cursor, found);
    *place = name_of_place(found);
    if (shape.by_address) {
        uint64_t address;
        TRY(value_read(target, value, &address, sizeof(address)));
        value = value_in_memory(address);
    }
    *ret = value;
    return NULL;
}

tpk_error *prologue_depth(struct target *target, uint64_t entry, uint64_t pc, uint64_t *ret)
{
    unsigned char code[MAX_PROLOGUE + 8] = {0};
    uint64_t length = pc - entry, at = 0;
    if (length <= MAX_PROLOGUE)
        TRY(target_read_constant(target, entry, code, length));
    for (*ret = 0; length <= MAX_PROLOGUE && at < length;) {
        const unsigned char *next = code + at;
        bool extended = next[0] == 0x41;
        if (memcmp(next, "\xf3\x0f\x1e\xfa", 4) == 0) { /* endbr64 */
            at += 4;
        } else if (memcmp(next, "\x48\x89\xe5", 3) == 0) { /* mov %rsp,%rbp */
            at += 3;
        } else if ((next[extended] & 0xf8) == 0x50) { /* push */
            at += 1U + extended;
            *ret += 8;
        } else if (memcmp(next, "\x48\x83\xec", 3) == 0 && next[3] < 0x80) { /* sub $n,%rsp */
            at += 4;
            *ret += next[3];
        } else if (memcmp(next, "\x48\x81\xec", 3) == 0 && next[6] < 0x80) { /* a larger n */
            uint32_t amount;
            memcpy(&amount, next + 3, sizeof(amount));
            at += 7;
            *ret += amount;
        } else {
            break;
        }
    }
    return at == length
               ? NULL
               : error_new(TPK_INVALID, "their places are known only at the function's entry");
}
