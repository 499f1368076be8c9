#include "arch/x86_64.h"

#include <string.h>

enum {
    EIGHTBYTE = 8,
    RETURN_ADDRESS_SIZE = 8,
    MAX_PROLOGUE = 32,
    FIRST_CALLEE_SAVED = 9,
    RED_ZONE = 128,
};

static const char *const register_names[] = {
    "rdi", "rsi", "rdx", "rcx",  "r8",   "r9",   "rax",  "r10",  "r11",  "rbx",  "rbp", "r12",
    "r13", "r14", "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7"};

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
    size_t count = shape_words(shape), integers = 0;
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

static struct argument_place place_argument(struct argument_cursor *cursor,
                                            struct value_shape shape)
{
    struct argument_place place = {.piece_size = EIGHTBYTE};
    return take_registers(cursor, shape, &place) ? place : place_on_stack(cursor, shape);
}

bool is_returned_in_memory(struct value_shape shape)
{
    return shape.by_address || shape.size > X86_64_MAX_IN_REGISTERS;
}

/* The bytes that the code in [entry, pc) has pushed, if it has left the arguments alone. */
static tpk_error *prologue_depth(struct target *target, uint64_t entry, uint64_t pc, uint64_t *ret)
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
    return at == length ? NULL : error_past_prologue();
}

static tpk_error *undo_prologue(struct target *target, struct function_stop stop,
                                struct entry_registers *ret)
{
    uint64_t pushed = 0;
    TRY(prologue_depth(target, stop.entry, stop.pc, &pushed));
    *ret = (struct entry_registers){.sp = stop.sp + pushed};
    memcpy(ret->integers, stop.registers, X86_64_INTEGER_REGISTERS * sizeof(uint64_t));
    memcpy(ret->floats, stop.registers + X86_64_FIRST_FLOAT, sizeof(ret->floats));
    return NULL;
}

const struct convention x86_64_convention = {
    .architecture = "i386:x86-64",
    .register_names = register_names,
    .first_callee_saved = FIRST_CALLEE_SAVED,
    .first_float = X86_64_FIRST_FLOAT,
    .register_count = COUNT(register_names),
    .red_zone = RED_ZONE,
    .return_address_size = RETURN_ADDRESS_SIZE,
    .has_hidden_return_slot = true,
    .hidden_arguments = (const char *const[]){"there is no return slot and no `this`",
                                              "rdi is a return slot or `this`",
                                              "rdi is a return slot and rsi is `this`"},
    .place = place_argument,
    .undo_prologue = undo_prologue,
};
