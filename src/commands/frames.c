#include "commands/frames.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FRAME_BYTES = 1 << 16,
    LOWEST_POINTER = 1 << 16,
    WORD = 8,
};

tpk_error *list_frames(tpk_invocation *invocation, struct tpk_frame_query query)
{
    struct tpk_stop *stop = invocation->details = ARENA_NEW(&invocation->arena, struct tpk_stop, 1);
    enum tpk_answer answer = TPK_ABORT;
    TRY(arena_check(&invocation->arena));
    query.register_names = x86_64_register_names;
    query.register_count = X86_64_REGISTERS;
    invocation->front_end->list_frames(invocation->front_end->context, &query, stop, &answer);
    if (answer != TPK_YES)
        return error_cancelled();
    return stop->selected < stop->frame_count ? NULL : error_new(TPK_INVALID, "No frame selected.");
}

bool frame_is_x86_64(const struct tpk_frame *frame)
{
    return strcmp(frame->architecture, X86_64_NAME) == 0;
}

/* Gives the address of the tensor that a word leads to, if it is not a candidate yet; else 0. */
static tpk_error *new_tensor_behind(struct run *run, uint64_t word, const struct array *candidates,
                                    uint64_t *ret)
{
    *ret = 0;
    if (word >= LOWEST_POINTER && word % WORD == 0)
        TRY(frameworks_array_behind(&run->request->reader, word, ret));
    FOR_EACH (struct candidate, known, candidates)
        if (known->address == *ret)
            *ret = 0;
    return NULL;
}

static tpk_error *search_registers(struct run *run, const struct tpk_frame *frame,
                                   struct array *candidates)
{
    for (size_t i = frame->level == 0 ? 0 : X86_64_FIRST_CALLEE_SAVED; i < X86_64_FIRST_FLOAT;
         i++) {
        uint64_t address;
        TRY(new_tensor_behind(run, frame->registers[i], candidates, &address));
        if (address)
            TRY(ARRAY_PUSH(candidates, struct candidate, address, frame, x86_64_register_names[i]));
    }
    return NULL;
}

static tpk_error *search_stack(struct run *run, const struct tpk_frame *frame,
                               struct array *candidates)
{
    uint64_t start = frame->sp - (frame->level == 0 ? X86_64_RED_ZONE : 0),
             length = frame->end > start ? frame->end - start : WORD;
    size_t count = (length < MAX_FRAME_BYTES ? length : MAX_FRAME_BYTES) / WORD;
    AUTO_FREE uint64_t *words = malloc(count * WORD + 1);
    if (!words)
        return error_no_memory();
    tpk_error *error = target_read(run->request->reader.target, start, words, count * WORD);
    if (error)
        return error_drop_unless_fatal(error);
    for (size_t i = 0; i < count; i++) {
        uint64_t address, slot = start + i * WORD;
        TRY(new_tensor_behind(run, words[i], candidates, &address));
        if (!address)
            continue;
        bool is_below = slot < frame->sp;
        const char *place = arena_printf(run->arena, "sp%c0x%" PRIx64, is_below ? '-' : '+',
                                         is_below ? frame->sp - slot : slot - frame->sp);
        TRY(ARRAY_PUSH(candidates, struct candidate, address, frame, place));
    }
    return NULL;
}

tpk_error *find_candidates(struct run *run, const struct tpk_frame *frame, struct array *candidates)
{
    tpk_error *error = search_registers(run, frame, candidates);
    error = error ? error : search_stack(run, frame, candidates);
    /* Most of these words lead to unrelated memory, which running threads are free to change. */
    target_forget_reads(run->request->reader.target);
    return error;
}
