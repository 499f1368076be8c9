#include "commands/frames.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FRAME_BYTES = 1 << 16,
    LOWEST_POINTER = 1 << 16,
    WORD = 8,
};

/* The processor is not known until the frames are, so this asks for the registers of each. */
static tpk_error *name_registers(struct arena *arena, struct tpk_frame_query *query)
{
    size_t count = 0;
    for (size_t i = 0; i < CONVENTION_COUNT; i++)
        count += conventions[i]->register_count;
    const char **names = ARENA_NEW(arena, const char *, count);
    if (!names)
        return error_no_memory();
    query->register_names = names;
    query->register_count = count;
    for (size_t i = 0; i < CONVENTION_COUNT; i++)
        for (size_t j = 0; j < conventions[i]->register_count; j++)
            *names++ = conventions[i]->register_names[j];
    return NULL;
}

tpk_error *list_frames(tpk_invocation *invocation, struct tpk_frame_query query)
{
    struct tpk_stop *stop = invocation->details = ARENA_NEW(&invocation->arena, struct tpk_stop, 1);
    enum tpk_answer answer = TPK_ABORT;
    TRY(arena_check(&invocation->arena));
    TRY(name_registers(&invocation->arena, &query));
    invocation->front_end->list_frames(invocation->front_end->context, &query, stop, &answer);
    if (answer != TPK_YES)
        return error_cancelled();
    return stop->selected < stop->frame_count ? NULL : error_new(TPK_INVALID, "No frame selected.");
}

struct frame_registers registers_of(const struct tpk_frame *frame)
{
    size_t skipped = 0;
    for (size_t i = 0; i < CONVENTION_COUNT; skipped += conventions[i++]->register_count)
        if (strcmp(frame->architecture, conventions[i]->architecture) == 0)
            return (struct frame_registers){conventions[i], frame->registers + skipped};
    return (struct frame_registers){0};
}

/* A register or a slot of the stack. */
struct frame_word {
    uint64_t value;
    const char *register_name; /* NULL for a slot */
    uint64_t slot;
};

static tpk_error *list_words(struct run *run, const struct tpk_frame *frame, struct array *words)
{
    struct frame_registers registers = registers_of(frame);
    const struct convention *convention = registers.convention;
    for (size_t i = 0; convention && i < convention->first_float; i++)
        if (frame->level == 0 || i >= convention->first_callee_saved)
            TRY(ARRAY_PUSH(words, struct frame_word, registers.values[i],
                           .register_name = convention->register_names[i]));
    uint64_t start = frame->sp - (convention && frame->level == 0 ? convention->red_zone : 0),
             length = frame->end > start ? frame->end - start : WORD;
    size_t count = (length < MAX_FRAME_BYTES ? length : MAX_FRAME_BYTES) / WORD;
    AUTO_FREE uint64_t *stack = malloc(count * WORD + 1);
    if (!stack)
        return error_no_memory();
    tpk_error *error = target_read(run->request->reader.target, start, stack, count * WORD);
    if (error)
        return error_drop_unless_fatal(error);
    for (size_t i = 0; i < count; i++)
        TRY(ARRAY_PUSH(words, struct frame_word, stack[i], .slot = start + i * WORD));
    return NULL;
}

static tpk_error *add_candidate(struct run *run, struct candidate candidate,
                                const struct frame_word *word, struct array *candidates)
{
    FOR_EACH (struct candidate, known, candidates)
        if (known->address == candidate.address)
            return NULL;
    uint64_t sp = candidate.frame->sp;
    bool is_below = word->slot < sp;
    candidate.place = word->register_name
                          ? word->register_name
                          : arena_printf(run->arena, "sp%c0x%" PRIx64, is_below ? '-' : '+',
                                         is_below ? sp - word->slot : word->slot - sp);
    return array_append(candidates, &candidate, 1, sizeof(candidate));
}

static tpk_error *search_words(struct run *run, const struct tpk_frame *frame,
                               struct array *candidates)
{
    AUTO_ARRAY words = {0};
    TRY(list_words(run, frame, &words));
    FOR_EACH (struct frame_word, word, &words) {
        uint64_t address = 0;
        if (word->value >= LOWEST_POINTER && word->value % WORD == 0)
            TRY(frameworks_array_behind(&run->request->reader, word->value, &address));
        if (address)
            TRY(add_candidate(run, (struct candidate){address, .frame = frame}, word, candidates));
    }
    return NULL;
}

tpk_error *find_candidates(struct run *run, const struct tpk_frame *frame, struct array *candidates)
{
    tpk_error *error = search_words(run, frame, candidates);
    /* Most of these words lead to unrelated memory, which running threads are free to change. */
    target_forget_reads(run->request->reader.target);
    return error;
}

/* Of the tensors that share a storage, gives the largest one. */
static const struct entry *owner_of_data(const struct run *run, uint64_t address)
{
    const struct entry *largest = NULL;
    FOR_EACH (struct entry, entry, &run->census.inventory.entries)
        if (entry->memory.start <= address && address < entry->memory.end &&
            (!largest || entry->bytes > largest->bytes))
            largest = entry;
    return largest;
}

tpk_error *find_data_candidates(struct run *run, const struct tpk_frame *frame,
                                struct array *candidates)
{
    AUTO_ARRAY words = {0};
    TRY(list_words(run, frame, &words));
    tpk_error *error = run_take_census(run, false);
    if (error)
        return error_drop_unless_fatal(error);
    FOR_EACH (struct frame_word, word, &words) {
        const struct entry *entry =
            word->value >= LOWEST_POINTER ? owner_of_data(run, word->value) : NULL;
        if (entry)
            TRY(add_candidate(run, (struct candidate){entry->address, frame, .is_by_data = true},
                              word, candidates));
    }
    return NULL;
}
