#include "scope/placing.h"

enum {
    FIRST_MINOR_WITH_ADDRESSES = 11,
};

/* In a container, a thread has another number than the one that a debugger outside sees. */
static bool is_thread(const struct python_thread *thread, const struct tpk_outline *outline)
{
    return outline->thread_pointer ? thread->ident == outline->thread_pointer
                                   : thread->id && thread->id == outline->thread;
}

static void find_thread(struct arena *arena, const struct python_threads *threads,
                        const struct tpk_outline *outline, struct placing *placing)
{
    for (size_t i = 0; i < threads->count; i++) {
        const struct python_thread *thread = &threads->items[i];
        if (!is_thread(thread, outline) || (!thread->frame_count && !thread->problem))
            continue;
        if (placing->thread)
            placing->problem = "The frames of this thread's other interpreters are left out";
        else
            placing->thread = thread;
    }
    if (placing->thread && placing->thread->problem)
        placing->problem = arena_printf(arena, "The Python frames further out cannot be read: %s",
                                        placing->thread->problem);
}

/* A C frame has the bytes from its stack pointer up to its caller's. An inlined one has none. */
static bool holds(const struct tpk_outline_frame *frame, uint64_t address)
{
    return frame[0].sp && frame[0].sp <= address && address < frame[1].sp;
}

static size_t place_by_address(const struct python_thread *thread,
                               const struct tpk_outline *outline, size_t *levels)
{
    size_t placed = 0;
    for (size_t level = 0; level + 1 < outline->frame_count; level++)
        while (placed < thread->frame_count &&
               holds(&outline->frames[level], thread->frames[placed].c_stack))
            levels[placed++] = level;
    return placed;
}

/* Compilers add endings such as ".cold" to the name. */
static bool is_evaluation_loop(const struct tpk_outline_frame *frame)
{
    return starts_with(frame->function, "_PyEval_EvalFrameDefault");
}

/* Each Python frame has an evaluation loop of its own. If the two counts differ, as when a loop has
 * only just been entered or has no symbol, nothing tells which one is the odd one out. */
static size_t place_by_counting(const struct python_thread *thread,
                                const struct tpk_outline *outline, size_t *levels)
{
    size_t loops = 0;
    for (size_t level = 0; level < outline->frame_count; level++) {
        if (!is_evaluation_loop(&outline->frames[level]))
            continue;
        if (loops == thread->frame_count)
            return 0;
        levels[loops++] = level;
    }
    return outline->is_whole && !thread->problem && loops == thread->frame_count ? loops : 0;
}

static size_t count_settled(const struct tpk_outline *outline, bool is_by_address)
{
    if (outline->is_whole)
        return outline->frame_count;
    size_t count = 0;
    while (count + 1 < outline->frame_count &&
           (is_by_address || !is_evaluation_loop(&outline->frames[count])))
        count++;
    return count;
}

tpk_error *place_python_frames(struct python *python, struct arena *arena,
                               const struct tpk_outline *outline, struct placing *ret)
{
    struct python_threads threads;
    *ret = (struct placing){.settled = outline->frame_count};
    tpk_error *error = python_threads(python, arena, &threads);
    /* The thread in question is stopped, and the others are free to change their frames. */
    target_forget_reads(python->target);
    if (error)
        return tpk_error_code(error) == TPK_NOT_FOUND ? error_drop_unless_fatal(error) : error;
    find_thread(arena, &threads, outline, ret);
    if (!ret->thread && threads.problem)
        return error_new(TPK_CORRUPT, "%s", threads.problem);
    if (!ret->thread)
        return NULL;
    size_t *levels = ARENA_NEW(arena, size_t, ret->thread->frame_count);
    TRY(arena_check(arena));
    bool is_by_address = python->minor >= FIRST_MINOR_WITH_ADDRESSES;
    ret->levels = levels;
    ret->placed = is_by_address ? place_by_address(ret->thread, outline, levels)
                                : place_by_counting(ret->thread, outline, levels);
    ret->settled = count_settled(outline, is_by_address);
    return NULL;
}
