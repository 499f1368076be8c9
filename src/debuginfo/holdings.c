#include "debuginfo/holdings.h"

#define ARGUMENT_REGISTERS                                                           \
    (REGISTER_BIT(RDI) | REGISTER_BIT(RSI) | REGISTER_BIT(RDX) | REGISTER_BIT(RCX) | \
     REGISTER_BIT(R8) | REGISTER_BIT(R9))

/* What a copy carries. */
struct content {
    uint8_t piece;
    object_mask may_point_to;
};

static void set(struct holdings *holdings, size_t holder, struct content content)
{
    holdings->piece[holder] = content.piece;
    holdings->may_point_to[holder] = content.may_point_to;
}

static void clear_registers(struct holdings *holdings, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        set(holdings, (size_t)__builtin_ctz(registers), (struct content){0});
}

/* An address that goes where it cannot be followed may be used to change its object. */
static void let_registers_escape(struct holdings *holdings, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        holdings->may_have_changed |= holdings->may_point_to[__builtin_ctz(registers)];
}

static uint32_t address_registers(const struct memory_operand *memory)
{
    return (memory->base == NO_REGISTER ? 0 : REGISTER_BIT(memory->base)) |
           (memory->index == NO_REGISTER ? 0 : REGISTER_BIT(memory->index));
}

static bool overlaps(int64_t slot, int64_t slot_size, int64_t offset, int64_t size)
{
    return slot < offset + size && offset < slot + slot_size;
}

static void let_slots_escape(const struct slots *slots, int64_t offset, int64_t size,
                             struct holdings *holdings)
{
    for (size_t i = 0; i < slots->count; i++)
        if (overlaps(slots->items[i].offset, PIECE_SIZE, offset, size))
            holdings->may_have_changed |= holdings->may_point_to[FIRST_SLOT + i];
}

static void overwrite_slots(const struct tracking *tracking, int64_t offset, int64_t size,
                            struct holdings *holdings)
{
    for (size_t i = 0; i < tracking->slots.count; i++) {
        uint8_t *piece = &holdings->piece[FIRST_SLOT + i];
        if (*piece &&
            overlaps(tracking->slots.items[i].offset, tracking->pieces[*piece].size, offset, size))
            *piece = NO_PIECE;
    }
}

static void clear_slots_below(const struct slots *slots, int64_t offset, struct holdings *holdings)
{
    for (size_t i = 0; i < slots->count && slots->items[i].offset < offset; i++)
        holdings->piece[FIRST_SLOT + i] = NO_PIECE;
}

static void clear_exposed_slots(const struct slots *slots, struct holdings *holdings)
{
    for (size_t i = slots->count; i-- > 0 && slots->items[i].offset >= 0;)
        if (slots->items[i].is_exposed)
            holdings->piece[FIRST_SLOT + i] = NO_PIECE;
}

/* The holder that one side of a copy is, or -1 for any other memory. */
static int holder_of(const struct tracking *tracking, const struct instruction *instruction,
                     int side)
{
    int64_t offset;
    if (side != IN_MEMORY)
        return side;
    int slot = operand_in_frame(instruction, &offset) ? slot_at(&tracking->slots, offset) : -1;
    return slot < 0 ? -1 : FIRST_SLOT + slot;
}

/* The piece that is loaded from an owned object that is still as it was passed, or NO_PIECE. */
static uint8_t loaded_word(const struct tracking *tracking, const struct memory_operand *memory,
                           const struct holdings *holdings)
{
    if (memory->base == NO_REGISTER || memory->index != NO_REGISTER || memory->displacement)
        return NO_PIECE;
    const struct piece *address = &tracking->pieces[holdings->piece[memory->base]];
    return address->object & holdings->may_have_changed ? NO_PIECE : address->loaded_word;
}

static struct content content_copied(const struct tracking *tracking,
                                     const struct instruction *instruction, int from,
                                     const struct holdings *holdings)
{
    struct content content =
        from < 0 ? (struct content){.piece = loaded_word(tracking, &instruction->memory, holdings)}
                 : (struct content){holdings->piece[from], holdings->may_point_to[from]};
    if (instruction->copy_size < tracking->pieces[content.piece].size)
        content.piece = NO_PIECE;
    return content;
}

static void note_escapes(const struct tracking *tracking, const struct instruction *instruction,
                         bool is_followed, struct holdings *holdings)
{
    const struct memory_operand *memory = &instruction->memory;
    int64_t offset;
    if (memory->is_written || memory->is_taken)
        let_registers_escape(holdings, address_registers(memory));
    if (is_followed || instruction->only_compares)
        return;
    let_registers_escape(holdings, instruction->reads);
    if (memory->is_read && operand_in_frame(instruction, &offset))
        let_slots_escape(&tracking->slots, offset, memory->size, holdings);
    else if (memory->is_read && instruction->cfa.base != NO_REGISTER &&
             address_registers(memory) & REGISTER_BIT(instruction->cfa.base))
        let_slots_escape(&tracking->slots, INT32_MIN, UINT32_MAX, holdings); /* Any of them. */
}

static void note_writes(const struct tracking *tracking, const struct instruction *instruction,
                        struct holdings *holdings)
{
    int64_t offset;
    bool is_in_frame = operand_in_frame(instruction, &offset);
    clear_registers(holdings, instruction->writes);
    if (instruction->memory.is_written && is_in_frame)
        overwrite_slots(tracking, offset, instruction->memory.size, holdings);
    if ((instruction->memory.is_written && !is_in_frame) || instruction->writes_other_memory)
        clear_exposed_slots(&tracking->slots, holdings);
}

static void note_call(const struct slots *slots, enum callee_kind callee, struct holdings *holdings)
{
    clear_exposed_slots(slots, holdings);
    if (callee == CALLEE_OF_RUNTIME) {
        clear_registers(holdings, ~CALLEE_SAVED);
        return;
    }
    let_registers_escape(holdings, ARGUMENT_REGISTERS);
    /* They may still point where they did: GCC keeps values in the caller-saved registers that it
     * knows a callee to leave alone. */
    for (uint32_t registers = ~CALLEE_SAVED; registers; registers &= registers - 1)
        holdings->piece[__builtin_ctz(registers)] = NO_PIECE;
}

/* A call or a signal handler may overwrite whatever is below the stack pointer. */
static void note_stack_pointer(const struct slots *slots, const struct step *step,
                               struct holdings *holdings)
{
    if (step->instruction.may_free_stack && step->is_in_epilogue)
        clear_slots_below(slots, 0, holdings);
    struct cfa_rule after = step[step->falls_through].instruction.cfa;
    if (after.base == RSP)
        clear_slots_below(slots, -(int64_t)after.offset, holdings);
}

void holdings_step(const struct tracking *tracking, const struct step *step,
                   struct holdings *holdings)
{
    const struct instruction *instruction = &step->instruction;
    int from = -1, to = -1;
    struct content content = {0};
    if (instruction->copy_size) {
        from = holder_of(tracking, instruction, instruction->copy_from);
        to = holder_of(tracking, instruction, instruction->copy_to);
        content = content_copied(tracking, instruction, from, holdings);
    }
    bool is_followed =
        from >= 0 && to >= 0 && instruction->copy_size <= PIECE_SIZE &&
        (to < XMM0 || (to >= FIRST_SLOT && !tracking->slots.items[to - FIRST_SLOT].is_exposed));
    note_escapes(tracking, instruction, is_followed, holdings);
    note_writes(tracking, instruction, holdings);
    if (to >= 0)
        set(holdings, (size_t)to, content);
    if (instruction->flow == FLOW_CALL)
        note_call(&tracking->slots, step->callee, holdings);
    note_stack_pointer(&tracking->slots, step, holdings);
}

bool holdings_merge(const struct tracking *tracking, struct holdings *holdings,
                    const struct holdings *other)
{
    bool changed = (other->may_have_changed & ~holdings->may_have_changed) != 0;
    holdings->may_have_changed |= other->may_have_changed;
    for (size_t i = 0; i < FIRST_SLOT + tracking->slots.count; i++) {
        uint8_t piece = holdings->piece[i] == other->piece[i] ? other->piece[i] : NO_PIECE;
        changed |=
            piece != holdings->piece[i] || other->may_point_to[i] & ~holdings->may_point_to[i];
        holdings->piece[i] = piece;
        holdings->may_point_to[i] |= other->may_point_to[i];
    }
    return changed;
}
