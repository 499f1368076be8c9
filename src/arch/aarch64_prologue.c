/* gdb puts a function's breakpoint past its first moves, which may overwrite the registers of its
 * arguments. So this follows each of those to its copies, in registers and on the stack. */
#include <string.h>

#include "arch/aarch64.h"

enum {
    INSTRUCTION_SIZE = 4,
    MAX_INSTRUCTIONS = 64,
    WORD = 8,
    SP = 31, /* in most operands, this number is the zero register instead */
};

struct content {
    enum {
        UNKNOWN,
        ARGUMENT,      /* what x`number` held at the entry */
        STACK_ADDRESS, /* the entry's sp plus `number` */
    } kind;
    int64_t number;
};

struct prologue {
    struct content registers[SP + 1];
    /* Where each argument was stored, from the entry's sp; 0 if it was not. */
    int64_t slots[AARCH64_ARGUMENT_REGISTERS];
};

static unsigned field(uint32_t code, unsigned low, unsigned width)
{
    return code >> low & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t code, unsigned low, unsigned width)
{
    return (int64_t)field(code, low, width) - ((int64_t)field(code, low + width - 1, 1) << width);
}

static struct content plus(struct content base, int64_t offset)
{
    return base.kind == STACK_ADDRESS ? (struct content){STACK_ADDRESS, base.number + offset}
                                      : (struct content){UNKNOWN, 0};
}

struct store {
    unsigned count; /* of registers: 1 or 2 */
    int64_t size;   /* of each */
    int64_t offset;
    bool moves_base, is_post_indexed;
};

/* Returns false if the store is into the caller's frame, where the last arguments are. */
static bool follow_store(struct prologue *prologue, uint32_t code, struct store store)
{
    struct content *base = &prologue->registers[field(code, 5, 5)];
    bool is_integer_word = !field(code, 26, 1) && store.size == WORD;
    for (unsigned i = 0; base->kind == STACK_ADDRESS && i < store.count; i++) {
        int64_t at = base->number + (store.is_post_indexed ? 0 : store.offset) + i * store.size;
        unsigned source = field(code, i ? 10 : 0, 5);
        if (at + store.size > 0)
            return false;
        for (int64_t *slot = prologue->slots; slot < prologue->slots + COUNT(prologue->slots);
             slot++)
            if (*slot < at + store.size && at < *slot + WORD)
                *slot = 0;
        if (is_integer_word && prologue->registers[source].kind == ARGUMENT)
            prologue->slots[prologue->registers[source].number] = at;
    }
    if (store.moves_base)
        *base = plus(*base, store.offset);
    return true;
}

static bool decode_store(uint32_t code, struct store *ret)
{
    bool is_vector = field(code, 26, 1);
    unsigned scale = field(code, 30, 2);
    if ((code & 0x3a400000) == 0x28000000 && (is_vector ? scale != 3 : scale % 2 == 0)) { /* stp */
        int64_t size = INT64_C(4) << (is_vector ? scale : scale / 2);
        *ret = (struct store){2, size, signed_field(code, 15, 7) * size, field(code, 23, 1),
                              field(code, 23, 2) == 1};
        return true;
    }
    bool is_quad = is_vector && scale == 0 && field(code, 22, 2) == 2;
    int64_t size = is_quad ? 16 : INT64_C(1) << scale;
    if (field(code, 22, 2) != 0 && !is_quad)
        return false;
    if ((code & 0x3b000000) == 0x39000000) { /* str with a scaled offset */
        *ret = (struct store){1, size, .offset = field(code, 10, 12) * size};
        return true;
    }
    *ret = (struct store){1, size, signed_field(code, 12, 9), field(code, 10, 1),
                          field(code, 10, 2) == 1};
    return (code & 0x3b200000) == 0x38000000; /* stur, and str that moves its base */
}

/* Returns false for an instruction that is not understood. */
static bool follow(struct prologue *prologue, uint32_t code)
{
    static const struct content unknown = {UNKNOWN, 0};
    struct content *registers = prologue->registers;
    unsigned to = field(code, 0, 5);
    bool is_wide = field(code, 31, 1);
    struct store store;
    if ((code & 0xfffff01f) == 0xd503201f) /* nop, bti, paciasp and the other hints */
        return true;
    if (decode_store(code, &store))
        return follow_store(prologue, code, store);
    if ((code & 0x3f800000) == 0x11000000) { /* add or sub of a constant */
        int64_t amount = (int64_t)field(code, 10, 12) << 12 * field(code, 22, 1);
        registers[to] =
            is_wide ? plus(registers[field(code, 5, 5)], field(code, 30, 1) ? -amount : amount)
                    : unknown;
        return true;
    }
    if (to == SP)
        return false;
    if ((code & 0x7fe0ffe0) == 0x2a0003e0) { /* mov between registers */
        unsigned from = field(code, 16, 5);
        registers[to] = is_wide && from != SP ? registers[from] : unknown;
        return true;
    }
    registers[to] = unknown;
    return (code & 0x1f000000) == 0x10000000 || /* adr, adrp */
           (code & 0x1f800000) == 0x12800000;   /* mov of a constant */
}

/* Copies that differ show that the thread did not come straight from the entry, as in a loop. */
static tpk_error *recover(struct target *target, const struct prologue *prologue,
                          const uint64_t *registers, unsigned argument, struct entry_registers *ret)
{
    uint64_t *value = &ret->integers[argument];
    bool is_found = prologue->slots[argument] != 0;
    if (is_found)
        TRY(target_read(target, ret->sp + (uint64_t)prologue->slots[argument], value, WORD));
    for (size_t i = 0; i < AARCH64_FIRST_FLOAT; i++) {
        if (prologue->registers[i].kind != ARGUMENT || prologue->registers[i].number != argument)
            continue;
        if (is_found && *value != registers[i])
            return error_past_prologue();
        *value = registers[i];
        is_found = true;
    }
    ret->lost |= (unsigned)!is_found << argument;
    return NULL;
}

tpk_error *aarch64_undo_prologue(struct target *target, struct function_stop stop,
                                 struct entry_registers *ret)
{
    uint32_t code[MAX_INSTRUCTIONS];
    uint64_t length = stop.pc - stop.entry;
    if (length > sizeof(code) || length % INSTRUCTION_SIZE)
        return error_past_prologue();
    TRY(target_read_constant(target, stop.entry, code, length));
    struct prologue prologue = {.registers[SP] = {STACK_ADDRESS, 0}};
    for (int i = 0; i < AARCH64_ARGUMENT_REGISTERS; i++)
        prologue.registers[i] = (struct content){ARGUMENT, i};
    for (size_t i = 0; i < length / INSTRUCTION_SIZE; i++)
        if (!follow(&prologue, code[i]) || prologue.registers[SP].kind != STACK_ADDRESS)
            return error_past_prologue();
    *ret = (struct entry_registers){.sp = stop.sp - (uint64_t)prologue.registers[SP].number};
    memcpy(ret->floats, stop.registers + AARCH64_FIRST_FLOAT, sizeof(ret->floats));
    for (unsigned i = 0; i < AARCH64_ARGUMENT_REGISTERS; i++)
        TRY(recover(target, &prologue, stop.registers, i, ret));
    return NULL;
}
