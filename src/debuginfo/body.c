#include "debuginfo/body.h"

enum {
    RETURN_ADDRESS_SIZE = 8,
    MAX_DECODED_BYTES = 1 << 20, /* for one function, with those that it tail-calls */
};

struct reading {
    struct body *body;
    const struct library_code *code;
    const struct unwind_tables *tables;
    uint64_t bytes_left;
};

static tpk_error *cannot_follow(void)
{
    return error_new(TPK_INVALID, "not all of its jumps can be followed");
}

static bool holds(struct code_range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

/* Whether the stack is as at a function's entry, as it must be for a tail call. */
static bool has_no_frame(struct cfa_rule cfa)
{
    return cfa.base == RSP && cfa.offset == RETURN_ADDRESS_SIZE;
}

static bool is_jump(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

/* Compilers keep no data among the code, so a part is decoded from start to end. */
static tpk_error *decode_part(struct reading *reading, struct code_range part)
{
    struct body *body = reading->body;
    struct cfa_rule cfa = {0};
    if (part.end - part.start > reading->bytes_left)
        return cannot_follow();
    reading->bytes_left -= part.end - part.start;
    for (uint64_t address = part.start, rule_end = 0; address < part.end;) {
        struct step step = {.jump = NO_STEP, .landing_pad = NO_STEP};
        if (address >= rule_end)
            TRY(find_cfa_rule(reading->tables, address, &cfa, &rule_end));
        if (!decode_instruction(section_from(reading->code->text, address), &step.instruction) ||
            step.instruction.length > part.end - address)
            return cannot_follow();
        step.instruction.cfa = cfa;
        address += step.instruction.length;
        TRY(array_append(&body->steps, &step, 1, sizeof(step)));
    }
    return NULL;
}

static void add_part(struct body *body, struct code_range part)
{
    body->parts[body->part_count++] = part;
    body->part_starts[body->part_count] = body->steps.count;
}

static size_t part_holding(const struct body *body, uint64_t address)
{
    size_t part = 0;
    while (part < body->part_count && !holds(body->parts[part], address))
        part++;
    return part;
}

static int32_t step_at(const struct body *body, uint64_t address)
{
    size_t part = part_holding(body, address);
    if (part == body->part_count)
        return NO_STEP;
    size_t first = body->part_starts[part];
    const struct step *step = find_by_key(
        body_step(body, first), body->part_starts[part + 1] - first, sizeof(*step), address);
    return step ? (int32_t)(step - body_step(body, 0)) : NO_STEP;
}

/* Whether a step from `first` on jumps into the known parts, other than to the function's entry. */
static bool jumps_back(const struct body *body, size_t first)
{
    for (size_t i = first; i < body->steps.count; i++) {
        const struct instruction *instruction = &body_step(body, i)->instruction;
        if (is_jump(instruction) && instruction->target != body->parts[0].start &&
            part_holding(body, instruction->target) < body->part_count)
            return true;
    }
    return false;
}

/* A jump out of the known parts is either a tail call, or leads to a part that the compiler has set
 * aside. A stripped library has no name for such a part, so the code must tell which it is. */
static tpk_error *follow_jump_out(struct reading *reading, struct instruction jump)
{
    struct body *body = reading->body;
    if (!section_from(reading->code->text, jump.target).size) /* A stub, or a slot of the GOT. */
        return has_no_frame(jump.cfa) ? NULL : cannot_follow();
    size_t steps_before = body->steps.count, sites_before = body->call_sites.count;
    struct code_range part;
    TRY(find_code_part(reading->tables, jump.target, &part, &body->call_sites));
    TRY(decode_part(reading, part));
    if (has_no_frame(jump.cfa) && jump.target == part.start && !jumps_back(body, steps_before)) {
        body->steps.count = steps_before;
        body->call_sites.count = sites_before;
        return NULL;
    }
    if (body->part_count == MAX_FUNCTION_PARTS)
        return cannot_follow();
    add_part(body, part);
    return NULL;
}

static tpk_error *find_other_parts(struct reading *reading)
{
    struct body *body = reading->body;
    for (size_t i = 0; i < body->steps.count; i++) {
        const struct instruction *instruction = &body_step(body, i)->instruction;
        if (is_jump(instruction) && part_holding(body, instruction->target) == body->part_count)
            TRY(follow_jump_out(reading, *instruction));
    }
    return NULL;
}

/* A jump through a register is surely a tail call only if the function has no table to read. */
static tpk_error *check_computed_jumps(const struct body *body)
{
    bool has_jump = false, may_have_table = false;
    FOR_EACH (struct step, step, &body->steps) {
        const struct instruction *instruction = &step->instruction;
        const struct memory_operand *memory = &instruction->memory;
        /* A `switch` has a table of offsets. A computed `goto` has one of addresses, and has built
         * no frame if its jump looks like a tail call. */
        if (memory->is_read && memory->index != NO_REGISTER)
            may_have_table |= memory->size == sizeof(int32_t) ||
                              (memory->size == sizeof(uint64_t) && has_no_frame(instruction->cfa));
        if (instruction->flow == FLOW_COMPUTED_JUMP) {
            has_jump = true;
            may_have_table |= !has_no_frame(instruction->cfa) || memory->index != NO_REGISTER;
        }
    }
    return has_jump && may_have_table ? cannot_follow() : NULL;
}

static tpk_error *link_landing_pads(struct body *body)
{
    FOR_EACH (struct call_site, site, &body->call_sites) {
        int32_t pad = step_at(body, site->landing_pad), first = step_at(body, site->calls.start);
        if (pad == NO_STEP || first == NO_STEP)
            return cannot_follow();
        body_step(body, (size_t)pad)->starts_block = true;
        for (size_t i = (size_t)first;
             i < body->steps.count && holds(site->calls, body_step(body, i)->instruction.address);
             i++)
            if (body_step(body, i)->instruction.flow == FLOW_CALL)
                body_step(body, i)->landing_pad = pad;
    }
    return NULL;
}

static tpk_error *link_step(const struct reading *reading, size_t index)
{
    struct body *body = reading->body;
    struct step *step = body_step(body, index),
                *next = index + 1 < body->steps.count ? step + 1 : NULL;
    const struct instruction *instruction = &step->instruction;
    if (is_jump(instruction) && part_holding(body, instruction->target) < body->part_count) {
        step->jump = step_at(body, instruction->target);
        if (step->jump == NO_STEP)
            return cannot_follow();
        body_step(body, (size_t)step->jump)->starts_block = true;
    }
    if (instruction->flow == FLOW_CALL)
        step->callee = callee_kind_at(reading->code, instruction->target);
    if (step->callee == CALLEE_RETURNS_TWICE)
        return cannot_follow();
    bool call_returns = instruction->flow == FLOW_CALL && step->callee != CALLEE_NEVER_RETURNS;
    step->falls_through =
        next && next->instruction.address == instruction->address + instruction->length &&
        (call_returns || instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH);
    if (next && !step->falls_through)
        next->starts_block = true;
    return NULL;
}

static void mark_epilogues(struct body *body)
{
    bool leaves = false;
    for (size_t i = body->steps.count; i-- > 0;) {
        struct step *step = body_step(body, i);
        enum flow flow = step->instruction.flow;
        if (flow != FLOW_NEXT)
            leaves = flow == FLOW_RETURN || flow == FLOW_COMPUTED_JUMP ||
                     (flow == FLOW_JUMP && step->jump == NO_STEP);
        step->is_in_epilogue = leaves;
    }
}

static tpk_error *read_whole(struct reading *reading)
{
    struct body *body = reading->body;
    TRY(find_other_parts(reading));
    TRY(check_computed_jumps(body));
    TRY(link_landing_pads(body));
    for (size_t i = 0; i < body->steps.count; i++)
        TRY(link_step(reading, i));
    mark_epilogues(body);
    return NULL;
}

/* No jump leads into a prologue, because it would build the frame again. The step that follows is
 * kept too, since gdb puts a function's breakpoint there, but not if a loop may begin with it. A
 * loop may also begin with the pushes for a call, which look like more of the prologue. */
static void keep_only_prologue(struct body *body, bool is_decoded)
{
    size_t count = 0;
    while (count < body->steps.count && body_step(body, count)->instruction.builds_frame)
        count++;
    count += is_decoded && count < body->steps.count;
    FOR_EACH (struct step, step, &body->steps) {
        int32_t target =
            is_jump(&step->instruction) ? step_at(body, step->instruction.target) : NO_STEP;
        if (target != NO_STEP && (size_t)target < count)
            count = (size_t)target;
    }
    body->steps.count = count;
    for (size_t i = 0; i < body->steps.count; i++)
        *body_step(body, i) = (struct step){body_step(body, i)->instruction, NO_STEP, NO_STEP,
                                            .falls_through = i + 1 < body->steps.count};
}

tpk_error *body_read(struct body *body, const struct library_code *code,
                     const struct unwind_tables *tables, uint64_t entry)
{
    struct reading reading = {body, code, tables, MAX_DECODED_BYTES};
    struct code_range part;
    body->steps.count = body->call_sites.count = body->part_count = 0;
    TRY(find_code_part(tables, entry, &part, &body->call_sites));
    if (part.start != entry)
        return error_new(TPK_CORRUPT, "its symbol and its unwind table disagree");
    tpk_error *error = decode_part(&reading, part);
    add_part(body, part);
    bool is_decoded = !error;
    if (is_decoded)
        error = read_whole(&reading);
    if (error)
        keep_only_prologue(body, is_decoded);
    if (body->steps.count)
        body_step(body, 0)->starts_block = true;
    return error_drop_unless_fatal(error);
}

void body_free(struct body *body)
{
    array_free(&body->steps);
    array_free(&body->call_sites);
}
