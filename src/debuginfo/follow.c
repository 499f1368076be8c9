#include "debuginfo/follow.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/workers.h"
#include "debuginfo/holdings.h"
#include "target/signature.h"

enum {
    MAX_OBJECT_BIT = 7,
    MAX_PASSES = 200,
    NO_HOLDER = -1,
};

/* One argument while it is followed. */
struct argument {
    struct described_parameter *parameter;
    uint8_t values[MAX_PIECES]; /* the pieces of its value */
    size_t value_count;
    uint8_t address; /* the piece that is its address, if it is passed so */

    /* The location that is being extended, if piece_count is not 0, and the holders behind it. */
    struct location open;
    int holders[MAX_PIECES];
};

/* A run of steps that is entered only at its first. */
struct block {
    struct holdings at_start;
    bool is_reached, is_due;
};

/* One thread's state. Its arrays are reused from one function to the next. */
struct follower {
    struct unwind_tables tables;
    struct body body;
    struct tracking tracking;
    struct argument arguments[MAX_PARAMETERS + 1];
    size_t argument_count;
    struct array blocks;
    struct array block_of_step; /* uint32_t */
};

/* ---- The entry ---- */

static int register_number(size_t index_in_names)
{
    static const int integers[X86_64_INTEGER_REGISTERS] = {RDI, RSI, RDX, RCX, R8, R9};
    return index_in_names < X86_64_FIRST_FLOAT ? integers[index_in_names]
                                               : XMM0 + (int)(index_in_names - X86_64_FIRST_FLOAT);
}

static uint8_t new_piece(struct tracking *tracking, struct piece piece)
{
    tracking->pieces[tracking->piece_count] = piece;
    return (uint8_t)tracking->piece_count++;
}

static struct argument new_argument(struct tracking *tracking,
                                    struct described_parameter *parameter, unsigned *objects)
{
    struct argument argument = {.parameter = parameter};
    struct value_shape shape = parameter->shape;
    if (shape.by_address) {
        if (parameter->is_one_word)
            argument.values[argument.value_count++] =
                new_piece(tracking, (struct piece){.size = PIECE_SIZE});
        object_mask bit =
            (object_mask)(1U << (*objects < MAX_OBJECT_BIT ? (*objects)++ : *objects));
        argument.address = new_piece(tracking, (struct piece){PIECE_SIZE, bit, argument.values[0]});
        return argument;
    }
    size_t size = shape.size - shape.padding;
    for (size_t at = 0; at < size && shape.size <= (size_t)MAX_PIECES * PIECE_SIZE;
         at += PIECE_SIZE)
        argument.values[argument.value_count++] = new_piece(
            tracking,
            (struct piece){.size = (uint8_t)(size - at < PIECE_SIZE ? size - at : PIECE_SIZE)});
    return argument;
}

static void put_at_entry(const struct tracking *tracking, const struct argument *argument,
                         struct argument_place place, struct holdings *holdings)
{
    const uint8_t *pieces = argument->address ? &argument->address : argument->values;
    for (size_t i = 0; i < (argument->address ? 1 : argument->value_count); i++) {
        int slot = slot_at(&tracking->slots, (int64_t)(place.stack_offset + i * PIECE_SIZE));
        if (!place.register_count && slot < 0)
            continue;
        int holder = place.register_count ? register_number(place.registers[i]) : FIRST_SLOT + slot;
        holdings->piece[holder] = pieces[i];
        holdings->may_point_to[holder] = tracking->pieces[pieces[i]].object;
        if (!place.register_count && tracking->slots.items[slot].is_exposed)
            holdings->may_have_changed |= tracking->pieces[pieces[i]].object;
    }
}

/* Numbers the pieces, finds the slots, and gives the holdings at the function's entry. */
static void begin_function(struct follower *follower, struct described_function *function,
                           struct holdings *ret)
{
    struct tracking *tracking = &follower->tracking;
    struct argument_cursor cursor = {&x86_64_convention,
                                     .integers_used = function->has_return_slot};
    struct argument_place places[MAX_PARAMETERS + 1];
    struct stack_argument on_stack[MAX_PARAMETERS + 1];
    size_t count = 0, stack_count = 0;
    unsigned objects = 0;
    tracking->piece_count = NO_PIECE + 1;
    for (; count < function->parameter_count && count < COUNT(places); count++) {
        struct described_parameter *parameter = &function->parameters[count];
        if (!shape_is_placeable(parameter->shape) ||
            tracking->piece_count + MAX_PIECES > MAX_PIECE_NUMBERS)
            break;
        follower->arguments[count] = new_argument(tracking, parameter, &objects);
        places[count] = place_next_argument(&cursor, parameter->shape);
        if (!places[count].register_count)
            on_stack[stack_count++] =
                (struct stack_argument){(int32_t)places[count].stack_offset,
                                        (int32_t)(cursor.stack_used - places[count].stack_offset)};
    }
    follower->argument_count = count;
    find_slots(&follower->body, on_stack, stack_count, &tracking->slots);
    *ret = (struct holdings){0};
    for (size_t i = 0; i < count; i++)
        put_at_entry(tracking, &follower->arguments[i], places[i], ret);
}

/* ---- What holds on every path ---- */

static struct block *block_at(const struct follower *follower, size_t step)
{
    return (struct block *)follower->blocks.items +
           ((uint32_t *)follower->block_of_step.items)[step];
}

static tpk_error *make_blocks(struct follower *follower)
{
    follower->blocks.count = follower->block_of_step.count = 0;
    FOR_EACH (struct step, step, &follower->body.steps) {
        if (step->starts_block)
            TRY(ARRAY_PUSH(&follower->blocks, struct block, .is_reached = false));
        TRY(ARRAY_PUSH(&follower->block_of_step, uint32_t, (uint32_t)follower->blocks.count - 1));
    }
    return NULL;
}

static void arrive(struct follower *follower, int64_t step, const struct holdings *holdings)
{
    if (step == NO_STEP)
        return;
    struct block *block = block_at(follower, (size_t)step);
    if (block->is_reached)
        block->is_due |= holdings_merge(&follower->tracking, &block->at_start, holdings);
    else
        *block = (struct block){*holdings, .is_reached = true, .is_due = true};
}

static void run_block(struct follower *follower, size_t first)
{
    struct block *block = block_at(follower, first);
    struct holdings holdings = block->at_start;
    block->is_due = false;
    for (size_t i = first;; i++) {
        const struct step *step = body_step(&follower->body, i);
        holdings_step(&follower->tracking, step, &holdings);
        arrive(follower, step->jump, &holdings);
        arrive(follower, step->landing_pad, &holdings);
        if (!step->falls_through)
            return;
        if (step[1].starts_block) {
            arrive(follower, (int64_t)i + 1, &holdings);
            return;
        }
    }
}

/* Runs the blocks until nothing changes. That ends, because merging only ever loses knowledge.
 * Returns false if it takes far longer than for any compiler's code. */
static bool settle(struct follower *follower)
{
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        bool any_ran = false;
        for (size_t i = 0; i < follower->body.steps.count; i++) {
            if (body_step(&follower->body, i)->starts_block && block_at(follower, i)->is_due) {
                run_block(follower, i);
                any_ran = true;
            }
        }
        if (!any_ran)
            return true;
    }
    return false;
}

/* Code that no known path reaches is presumably dead. In case it is not, it may do anything. */
static void enter_unreached_code(struct follower *follower)
{
    static const struct holdings nothing = {.may_have_changed = UINT8_MAX};
    for (size_t i = 0; i < follower->body.steps.count; i++) {
        struct block *block = block_at(follower, i);
        if (!block->is_reached && !body_step(&follower->body, i)->instruction.is_padding)
            *block = (struct block){nothing, .is_reached = true, .is_due = true};
    }
}

/* ---- Locations ---- */

/* What is true of the frame while it is at some code. */
struct moment {
    struct code_range code;
    const struct holdings *holdings;
    /* gdb does not restore the vector registers of a frame that a signal has interrupted. So they
     * are named only as far as a function's breakpoint. */
    bool may_name_vectors;
};

static bool may_name(const struct moment *moment, int holder)
{
    return moment->may_name_vectors || holder < XMM0 || holder >= FIRST_SLOT;
}

/* Prefers the holders that outlast a call, and among slots those of the arguments themselves. */
static int find_holder(const struct tracking *tracking, const struct moment *moment, uint8_t piece)
{
    const uint8_t *pieces = moment->holdings->piece;
    int found = NO_HOLDER;
    for (const uint8_t *at = pieces + FIRST_SLOT + tracking->slots.count;
         piece && (at = memrchr(pieces, piece, (size_t)(at - pieces)));) {
        int holder = (int)(at - pieces);
        if (holder >= FIRST_SLOT || REGISTER_BIT(holder) & CALLEE_SAVED)
            return holder;
        found = may_name(moment, holder) ? holder : found;
    }
    return found;
}

static struct piece_place place_of(const struct tracking *tracking, int holder)
{
    if (holder >= FIRST_SLOT)
        return (struct piece_place){true, tracking->slots.items[holder - FIRST_SLOT].offset};
    /* DWARF has the instruction pointer between r15 and xmm0. */
    return (struct piece_place){false, holder + (holder >= XMM0)};
}

static bool is_intact(const struct tracking *tracking, const struct argument *argument,
                      const struct holdings *holdings)
{
    return !(tracking->pieces[argument->address].object & holdings->may_have_changed);
}

static bool still_holds(const struct tracking *tracking, const struct argument *argument,
                        const struct moment *moment)
{
    const struct location *open = &argument->open;
    const uint8_t *pieces = open->holds_address ? &argument->address : argument->values;
    for (size_t i = 0; i < open->piece_count; i++)
        if (moment->holdings->piece[argument->holders[i]] != pieces[i] ||
            !may_name(moment, argument->holders[i]))
            return false;
    return open->code.end == moment->code.start &&
           (!open->holds_address || is_intact(tracking, argument, moment->holdings));
}

static bool open_location(const struct tracking *tracking, struct argument *argument,
                          const struct moment *moment, bool holds_address)
{
    const uint8_t *pieces = holds_address ? &argument->address : argument->values;
    size_t count = holds_address ? 1 : argument->value_count;
    struct location location = {moment->code, holds_address, .piece_count = count};
    for (size_t i = 0; i < count; i++) {
        argument->holders[i] = find_holder(tracking, moment, pieces[i]);
        if (argument->holders[i] == NO_HOLDER)
            return false;
        location.pieces[i] = place_of(tracking, argument->holders[i]);
    }
    argument->open = location;
    return count > 0;
}

static tpk_error *close_location(struct argument *argument)
{
    if (argument->open.piece_count)
        TRY(array_append(&argument->parameter->locations, &argument->open, 1,
                         sizeof(argument->open)));
    argument->open.piece_count = 0;
    return NULL;
}

static tpk_error *add_moment(struct follower *follower, struct moment moment)
{
    const struct tracking *tracking = &follower->tracking;
    for (size_t i = 0; i < follower->argument_count; i++) {
        struct argument *argument = &follower->arguments[i];
        if (argument->open.piece_count && still_holds(tracking, argument, &moment)) {
            argument->open.code.end = moment.code.end;
            continue;
        }
        TRY(close_location(argument));
        if (!open_location(tracking, argument, &moment, false) && argument->address &&
            is_intact(tracking, argument, moment.holdings))
            open_location(tracking, argument, &moment, true);
    }
    return NULL;
}

static tpk_error *add_locations(struct follower *follower)
{
    struct holdings holdings = {0};
    bool is_in_prologue = true;
    for (size_t i = 0; i < follower->body.steps.count; i++) {
        const struct step *step = body_step(&follower->body, i);
        const struct instruction *instruction = &step->instruction;
        uint64_t start = instruction->address, end = start + instruction->length;
        if (!block_at(follower, i)->is_reached)
            continue;
        if (step->starts_block)
            holdings = block_at(follower, i)->at_start;
        /* For a caller's frame, gdb asks about the last byte of the call. So only the first byte
         * gets the holdings from before the call. */
        bool is_call = instruction->flow == FLOW_CALL;
        /* At a `ret`, some gdbs ignore the unwind tables and misplace the CFA. */
        if (instruction->flow != FLOW_RETURN || i == 0)
            TRY(add_moment(
                follower,
                (struct moment){{start, is_call ? start + 1 : end}, &holdings, is_in_prologue}));
        is_in_prologue &= instruction->builds_frame;
        holdings_step(&follower->tracking, step, &holdings);
        if (is_call)
            TRY(add_moment(follower, (struct moment){{start + 1, end}, &holdings, false}));
    }
    return NULL;
}

static tpk_error *follow_function(struct follower *follower, const struct library_code *code,
                                  struct described_function *function)
{
    struct body *body = &follower->body;
    struct holdings at_entry;
    body->steps.count = body->part_count = 0;
    tpk_error *error =
        function->entry ? body_read(body, code, &follower->tables, function->entry) : NULL;
    if (error)
        return error_drop_unless_fatal(error);
    memcpy(function->parts, body->parts, body->part_count * sizeof(*body->parts));
    function->part_count = body->part_count;
    begin_function(follower, function, &at_entry);
    if (function->stub.end) {
        function->parts[function->part_count++] = function->stub;
        TRY(add_moment(follower, (struct moment){function->stub, &at_entry, true}));
    }
    TRY(make_blocks(follower));
    if (body->steps.count) {
        arrive(follower, 0, &at_entry);
        bool has_settled = settle(follower);
        enter_unreached_code(follower);
        if (has_settled && settle(follower))
            TRY(add_locations(follower));
    }
    for (size_t i = 0; i < follower->argument_count; i++)
        TRY(close_location(&follower->arguments[i]));
    return NULL;
}

/* ---- All functions, on all processors ---- */

struct job {
    const struct library_code *code;
    struct array *functions;
    atomic_size_t next;
    atomic_bool has_failed;
    pthread_mutex_t libelf_lock;
};

static tpk_error *follow_some(struct job *job, struct follower *follower)
{
    pthread_mutex_lock(&job->libelf_lock);
    tpk_error *error = unwind_tables_open(&follower->tables, job->code->file);
    pthread_mutex_unlock(&job->libelf_lock);
    TRY(error);
    for (size_t i; (i = job->next++) < job->functions->count;)
        TRY(follow_function(follower, job->code,
                            (struct described_function *)job->functions->items + i));
    return NULL;
}

static tpk_error *run_follower(void *context, bool on_worker)
{
    (void)on_worker;
    struct job *job = context;
    struct follower follower = {0};
    tpk_error *error = follow_some(job, &follower);
    if (error)
        job->has_failed = true;
    unwind_tables_close(&follower.tables);
    body_free(&follower.body);
    array_free(&follower.blocks);
    array_free(&follower.block_of_step);
    return error;
}

tpk_error *follow_arguments(const struct library_code *code, struct array *functions)
{
    struct job job = {code, functions, .libelf_lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(run_on_threads(run_follower, &job, 0, (int64_t)functions->count));
    return job.has_failed ? error_no_memory() : NULL;
}

void described_functions_free(struct array *functions)
{
    FOR_EACH (struct described_function, function, functions)
        for (size_t i = 0; i < function->parameter_count; i++)
            array_free(&function->parameters[i].locations);
    array_free(functions);
}
