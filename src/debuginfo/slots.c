#include "debuginfo/slots.h"

#include <string.h>

/* What the whole of a function does with its frame. */
struct frame_use {
    const struct stack_argument *arguments;
    size_t argument_count;
    uint64_t exposed_arguments; /* a bit for each; the last also stands for all after it */
    /* The lowest local address that is ever taken. An object there may reach up to the CFA. */
    int64_t lowest_taken;
    /* The highest stack pointer at any call, where the frame has no frame pointer. What lies below
     * is pushed for one callee, which may overwrite it. */
    int64_t bottom;
};

enum {
    LAST_BIT = 63,
};

static uint64_t argument_bit(size_t index)
{
    return UINT64_C(1) << (index < LAST_BIT ? index : LAST_BIT);
}

bool operand_in_frame(const struct instruction *instruction, int64_t *offset)
{
    const struct memory_operand *memory = &instruction->memory;
    *offset = (int64_t)memory->displacement - instruction->cfa.offset;
    return memory->base != NO_REGISTER && memory->base == instruction->cfa.base &&
           memory->index == NO_REGISTER;
}

static void expose_everything(struct frame_use *use)
{
    use->lowest_taken = INT64_MIN;
    use->exposed_arguments = UINT64_MAX;
}

static void note_address_taken(struct frame_use *use, int64_t offset)
{
    if (offset < 0) {
        use->lowest_taken = offset < use->lowest_taken ? offset : use->lowest_taken;
        return;
    }
    for (size_t i = 0; i < use->argument_count; i++)
        if (use->arguments[i].offset <= offset &&
            offset < use->arguments[i].offset + use->arguments[i].size)
            use->exposed_arguments |= argument_bit(i);
}

/* Whether a step only moves the stack pointer, or makes a copy of it the frame pointer. */
static bool only_manages_frame(const struct step *step)
{
    const struct instruction *instruction = &step->instruction;
    if (instruction->copy_size && instruction->copy_from == RSP && instruction->copy_to == RBP)
        return step->falls_through && step[1].instruction.cfa.base == RBP;
    return instruction->writes == REGISTER_BIT(RSP) && !instruction->is_push;
}

static void note_step(struct frame_use *use, const struct step *step)
{
    const struct instruction *instruction = &step->instruction;
    const struct memory_operand *memory = &instruction->memory;
    struct cfa_rule cfa = instruction->cfa;
    int64_t offset;
    if (cfa.base != RSP && cfa.base != RBP) {
        expose_everything(use);
        return;
    }
    if (instruction->flow == FLOW_CALL && cfa.base == RSP && -cfa.offset > use->bottom)
        use->bottom = -cfa.offset;
    if (only_manages_frame(step))
        return;
    if (instruction->reads & REGISTER_BIT(cfa.base)) {
        /* The locals lie below the frame pointer, and a sum may point anywhere. */
        if (cfa.base == RSP && (instruction->copy_size || instruction->is_push))
            note_address_taken(use, -cfa.offset);
        else
            expose_everything(use);
    }
    if (operand_in_frame(instruction, &offset)) {
        if (memory->is_taken)
            note_address_taken(use, offset);
    } else if (memory->base == cfa.base || memory->index == cfa.base) {
        /* An index may be negative, so nothing says where such an array begins. */
        if (memory->is_taken || memory->is_written)
            use->lowest_taken = INT64_MIN;
        if (offset >= 0)
            use->exposed_arguments = UINT64_MAX;
    }
}

int slot_at(const struct slots *slots, int64_t offset)
{
    for (size_t i = 0; i < slots->count && slots->items[i].offset <= offset; i++)
        if (slots->items[i].offset == offset)
            return (int)i;
    return -1;
}

static void add_slot(struct slots *slots, struct slot slot)
{
    if (slots->count == MAX_SLOTS || slot_at(slots, slot.offset) >= 0)
        return;
    size_t at = 0;
    while (at < slots->count && slots->items[at].offset < slot.offset)
        at++;
    memmove(&slots->items[at + 1], &slots->items[at], (slots->count++ - at) * sizeof(slot));
    slots->items[at] = slot;
}

void find_slots(const struct body *body, const struct stack_argument *arguments, size_t count,
                struct slots *ret)
{
    struct frame_use use = {arguments, count, .bottom = INT32_MIN};
    FOR_EACH (struct step, step, &body->steps)
        note_step(&use, step);
    ret->count = 0;
    for (size_t i = 0; i < count; i++)
        for (int32_t at = 0; at < arguments[i].size; at += PIECE_SIZE)
            add_slot(ret, (struct slot){arguments[i].offset + at,
                                        (use.exposed_arguments & argument_bit(i)) != 0});
    /* A function never reads back what it has put on the stack for a callee. So a slot that it does
     * read is its own. */
    FOR_EACH (struct step, step, &body->steps) {
        int64_t offset;
        if (step->instruction.memory.is_read && operand_in_frame(&step->instruction, &offset) &&
            offset >= use.bottom && offset + PIECE_SIZE <= use.lowest_taken)
            add_slot(ret, (struct slot){.offset = (int32_t)offset});
    }
}
