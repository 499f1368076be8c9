#include "cpython/threads.h"

#include <inttypes.h>
#include <string.h>

#include "cpython/references.h"
#include "cpython/values.h"

enum {
    MAX_INTERPRETERS = 1 << 12,
    MAX_THREADS = 1 << 16,
    MAX_THREAD_STATE_SIZE = 1 << 10,
    MAX_FRAMES = 1 << 22,
    FRAMES_BETWEEN_POLLS = 1 << 14,
    WALKS_OF_A_RUNNING_THREAD = 16,
    MAX_TOLD_OFFSET = 1 << 24,
    LONGEST_SWITCH_INTERVAL = 1 << 30, /* microseconds */
};

/* Gives the address of a member, going by the offset that the process tells if it tells one. */
static tpk_error *locate(const struct python *python, enum python_want want, enum python_want told,
                         uint64_t address, uint64_t *ret)
{
    uint64_t offset = python_offset(python, want);
    if (layout_has(&python->layout, told))
        TRY(python_member(python, told, python->runtime, &offset));
    if (offset > MAX_TOLD_OFFSET)
        return error_new(TPK_NO_LAYOUT, "this Python's table of offsets is not as expected");
    *ret = address + offset;
    return NULL;
}

static tpk_error *read_word(const struct python *python, enum python_want want,
                            enum python_want told, uint64_t address, uint64_t *ret)
{
    TRY(locate(python, want, told, address, &address));
    return target_read_word(python->target, address, ret);
}

/* The newest comes first, and the main one last. */
static tpk_error *list_interpreters(const struct python *python, struct array *interpreters)
{
    uint64_t at;
    TRY(read_word(python, PY_RUNTIME_INTERPRETERS, PY_TOLD_INTERPRETERS, python->runtime, &at));
    while (at) {
        if (interpreters->count == MAX_INTERPRETERS)
            return error_new(TPK_CORRUPT, "Python's list of interpreters has no end");
        TRY(ARRAY_PUSH(interpreters, uint64_t, at));
        TRY(read_word(python, PY_INTERPRETER_NEXT, PY_TOLD_NEXT_INTERPRETER, at, &at));
    }
    return interpreters->count
               ? NULL
               : error_new(TPK_NOT_FOUND, "Python has not started yet, or has finished");
}

static tpk_error *find_modules(struct python *python, const struct array *interpreters,
                               uint64_t *ret)
{
    uint64_t main = ((const uint64_t *)interpreters->items)[interpreters->count - 1], modules, type;
    TRY(read_word(python, PY_INTERPRETER_MODULES, PY_TOLD_MODULES, main, &modules));
    TRY(python_type_of(&python->types, modules, &type));
    if (type != python->dict_type)
        return error_new(TPK_CORRUPT, "sys.modules cannot be found");
    *ret = modules;
    return NULL;
}

static tpk_error *global_in(struct python *python, uint64_t modules, const char *module,
                            const char *name, uint64_t *ret)
{
    uint64_t found = *ret = 0;
    if (modules)
        TRY(python_dict_get(python, modules, module, &found));
    return found ? python_own_attribute(python, found, name, ret) : NULL;
}

tpk_error *python_global(struct python *python, const char *module, const char *name, uint64_t *ret)
{
    AUTO_ARRAY interpreters = {0};
    uint64_t modules = 0;
    TRY(python_need_known(python));
    TRY(list_interpreters(python, &interpreters));
    TRY(find_modules(python, &interpreters, &modules));
    return global_in(python, modules, module, name, ret);
}

/* From 3.12 a call of the evaluation loop begins with a frame that is on the C stack. So that
 * frame's address is the place of all those within it that have none yet. */
static void place_inner_frames(struct array *frames, uint64_t c_stack)
{
    struct python_frame *all = frames->items;
    for (size_t i = frames->count; i-- > 0 && !all[i].c_stack;)
        all[i].c_stack = c_stack;
}

/* 3.11 has a list of records on the C stack, each of which points to its innermost frame. */
struct calls {
    uint64_t current, next, frame_of_next;
};

static tpk_error *pass_calls(const struct python *python, uint64_t frame, struct calls *calls)
{
    for (int i = 0; calls->next && calls->frame_of_next == frame && i < MAX_THREADS; i++) {
        calls->current = calls->next;
        TRY(python_member(python, PY_CALL_BACK, calls->current, &calls->next));
        if (calls->next)
            TRY(python_member(python, PY_CALL_FRAME, calls->next, &calls->frame_of_next));
    }
    return NULL;
}

static tpk_error *error_between_frames(void)
{
    return error_new(TPK_CORRUPT,
                     "the thread is half way between two frames, or its stack is corrupt");
}

/* In 3.11 and 3.12 each call of the evaluation loop has a record on the C stack (a _PyCFrame), with
 * its innermost frame and the record before. The loop makes its record current a few instructions
 * before it fills it in, and until then the record holds stale bytes. Sound records point to frames
 * that the walk has seen, and end at one that is part of the thread's state. A thread without
 * frames has only that one. */
static tpk_error *check_calls(const struct python *python, uint64_t state, uint64_t call,
                              const struct map *seen)
{
    size_t most = seen->count ? MAX_THREADS + seen->count : 1;
    for (uint64_t frame, back; most--; call = back) {
        TRY(python_member(python, PY_CALL_FRAME, call, &frame));
        TRY(python_member(python, PY_CALL_BACK, call, &back));
        if (frame && !map_get(seen, frame))
            break;
        if (!back)
            return call - state < MAX_THREAD_STATE_SIZE ? NULL : error_between_frames();
    }
    return error_between_frames();
}

static tpk_error *walk_frames(struct python *python, uint64_t state, struct array *frames)
{
    AUTO_MAP seen = {0};
    struct calls calls = {0};
    struct python_frame frame = {.marks_call_from_c = true};
    uint64_t at, innermost_call = 0;
    if (layout_has(&python->layout, PY_CALL_FRAME)) {
        TRY(python_member(python, PY_THREAD_CALL, state, &innermost_call));
        calls.next = innermost_call;
        /* A new thread's state is put on the list a moment before it gets its first record. */
        if (calls.next)
            TRY(python_member(python, PY_CALL_FRAME, calls.next, &calls.frame_of_next));
        at = calls.frame_of_next;
    } else {
        TRY(read_word(python, PY_THREAD_FRAME, PY_TOLD_FRAME, state, &at));
    }
    for (; at; at = frame.back) {
        if (map_get(&seen, at))
            return error_new(TPK_CORRUPT, "the frames form a cycle");
        if (seen.count == MAX_FRAMES)
            return error_new(TPK_CORRUPT, "there are over %d frames", MAX_FRAMES);
        TRY(map_put(&seen, at, true));
        if (seen.count % FRAMES_BETWEEN_POLLS == 0)
            TRY(target_poll(python->target, 0, 0));
        TRY(python_frame_at(python, at, &frame));
        if (python->minor == 11)
            TRY(pass_calls(python, at, &calls));
        frame.c_stack = calls.current;
        if (frame.marks_call_from_c)
            place_inner_frames(frames, at);
        if (frame.code)
            TRY(array_append(frames, &frame, 1, sizeof(frame)));
    }
    /* A generator that yields lets go of its caller a moment before the thread moves there. */
    if (python->minor >= 12 && !frame.marks_call_from_c)
        return error_between_frames();
    return innermost_call ? check_calls(python, state, innermost_call, &seen) : NULL;
}

tpk_error *python_read_frames(struct python *python, struct arena *arena,
                              struct python_thread *thread)
{
    AUTO_ARRAY frames = {0};
    if (thread->has_read_frames)
        return NULL;
    thread->has_read_frames = true;
    TRY(arena_keep_cause(arena, walk_frames(python, thread->state, &frames), &thread->problem));
    thread->frames = ARRAY_KEEP(&frames, struct python_frame, arena);
    thread->frame_count = frames.count;
    return arena_check(arena);
}

static tpk_error *add_unseen_frames(const struct array *walked, struct map *seen,
                                    struct array *frames)
{
    FOR_EACH (struct python_frame, frame, walked) {
        if (map_get(seen, frame->address))
            continue;
        TRY(map_put(seen, frame->address, true));
        TRY(array_append(frames, frame, 1, sizeof(*frame)));
    }
    return NULL;
}

tpk_error *python_sample_frames(struct python *python, struct arena *arena,
                                struct python_thread *thread)
{
    AUTO_MAP seen = {0};
    AUTO_ARRAY frames = {0};
    bool has_whole_walk = false;
    for (int i = 0; i < WALKS_OF_A_RUNNING_THREAD; i++) {
        AUTO_ARRAY walked = {0};
        tpk_error *error = walk_frames(python, thread->state, &walked);
        has_whole_walk |= !error;
        if (!error)
            TRY(add_unseen_frames(&walked, &seen, &frames));
        TRY(error_drop_unless_fatal(error));
    }
    thread->has_read_frames = true;
    thread->problem = has_whole_walk ? NULL : "the frames keep changing";
    thread->frames = ARRAY_KEEP(&frames, struct python_frame, arena);
    thread->frame_count = frames.count;
    return arena_check(arena);
}

/* glibc's own record of a thread has its number. A symbol that is meant for libthread_db says
 * where. */
static tpk_error *find_id_offset(struct target *target, uint64_t *ret)
{
    static const char *const libraries[] = {"libc.so", "libpthread"};
    for (size_t i = 0; i < COUNT(libraries) && !*ret; i++) {
        const struct module *module;
        struct definitions found = {0};
        struct {
            uint32_t bits, count, offset;
        } field = {0};
        TRY(target_module_named(target, libraries[i], &module));
        if (module)
            TRY(target_symbol(target, module, "_thread_db_pthread_tid", &found));
        if (found.count)
            TRY(target_read_constant(target, found.symbols[0].address, &field, sizeof(field)));
        *ret = field.bits == 32 ? field.offset : 0;
    }
    return NULL;
}

/* A thread's state has the number from 3.11, but early releases of 3.11 leave the parent's there
 * after a fork. */
static tpk_error *find_id(struct python *python, uint64_t offset, struct python_thread *thread)
{
    uint32_t id = 0;
    if (offset && thread->ident)
        TRY(target_read(python->target, thread->ident + offset, &id, sizeof(id)));
    thread->id = id;
    return !id && layout_has(&python->layout, PY_THREAD_NATIVE_ID)
               ? read_word(python, PY_THREAD_NATIVE_ID, PY_TOLD_NATIVE_ID, thread->state,
                           &thread->id)
               : NULL;
}

static tpk_error *find_ids(struct python *python, struct arena *arena,
                           struct python_threads *threads)
{
    if (python->minor <= 11 && !python->id_offset)
        TRY(error_drop_unless_fatal(find_id_offset(python->target, &python->id_offset)));
    for (size_t i = 0; i < threads->count; i++) {
        tpk_error *error = find_id(python, python->id_offset, &threads->items[i]);
        /* The record is at the top of the thread's stack, which a core may lack. */
        if (error && !error_is_fatal(error)) {
            tpk_error_free(error);
            error = find_id(python, 0, &threads->items[i]);
        }
        TRY(arena_keep_cause(arena, error, &threads->problem));
    }
    return NULL;
}

/* The state of a thread that has not begun has no identity, or up to 3.11 that of its creator. */
static tpk_error *drop_unstarted(struct python *python, struct arena *arena,
                                 struct python_threads *threads)
{
    AUTO_MAP seen = {0};
    size_t kept = 0;
    for (size_t i = 0; i < threads->count; i++) {
        struct python_thread thread = threads->items[i];
        bool is_own = thread.ident && !map_get(&seen, thread.ident);
        if (is_own)
            TRY(map_put(&seen, thread.ident, true));
        else
            TRY(python_read_frames(python, arena, &thread));
        if (is_own || thread.frame_count || thread.problem || thread.holds_gil)
            threads->items[kept++] = thread;
    }
    threads->count = kept;
    return NULL;
}

/* Appends an interpreter's threads, the newest first. */
static tpk_error *list_threads(struct python *python, uint64_t interpreter, struct array *threads)
{
    AUTO_MAP seen = {0};
    uint64_t at, owner;
    TRY(read_word(python, PY_INTERPRETER_THREADS, PY_TOLD_THREADS, interpreter, &at));
    while (at) {
        struct python_thread thread = {.state = at};
        TRY(read_word(python, PY_THREAD_INTERPRETER, PY_TOLD_INTERPRETER, at, &owner));
        if (owner != interpreter || map_get(&seen, at) || threads->count == MAX_THREADS)
            return error_new(TPK_CORRUPT, "no state of a thread at 0x%" PRIx64, at);
        TRY(map_put(&seen, at, true));
        TRY(read_word(python, PY_THREAD_IDENT, PY_TOLD_IDENT, at, &thread.ident));
        TRY(array_append(threads, &thread, 1, sizeof(thread)));
        TRY(read_word(python, PY_THREAD_NEXT, PY_TOLD_NEXT_THREAD, at, &at));
    }
    return NULL;
}

/* Fails unless what it finds makes sense, since the lock has moved within some releases. */
static tpk_error *mark_gil_holder(const struct python *python, uint64_t interpreter,
                                  struct python_threads *threads)
{
    uint64_t gil = python->runtime + python_offset(python, PY_RUNTIME_GIL), interval, is_locked,
             holder;
    if (python->minor == 12)
        TRY(python_member(python, PY_INTERPRETER_GIL, interpreter, &gil));
    else if (python->minor > 12)
        TRY(locate(python, PY_INTERPRETER_GIL, PY_TOLD_GIL, interpreter, &gil));
    TRY(python_member(python, PY_GIL_INTERVAL, gil, &interval));
    TRY(python_member(python, PY_GIL_IS_LOCKED, gil, &is_locked));
    TRY(python_member(python, PY_GIL_HOLDER, gil, &holder));
    bool is_sound = interval > 0 && interval < LONGEST_SWITCH_INTERVAL && is_locked == 0;
    for (size_t i = 0; i < threads->count && is_locked == 1; i++)
        if (threads->items[i].state == holder)
            is_sound = threads->items[i].holds_gil = true;
    return is_sound ? NULL : error_new(TPK_CORRUPT, "the GIL cannot be found");
}

static tpk_error *list_all_threads(struct python *python, struct arena *arena,
                                   struct array *interpreters, struct python_threads *ret)
{
    AUTO_ARRAY found = {0};
    TRY(python_need_known(python));
    TRY(list_interpreters(python, interpreters));
    *ret = (struct python_threads){0};
    FOR_EACH (uint64_t, interpreter, interpreters)
        TRY(arena_keep_cause(arena, list_threads(python, *interpreter, &found), &ret->problem));
    if (!(ret->items = ARENA_NEW(arena, struct python_thread, found.count)))
        return error_no_memory();
    FOR_EACH (struct python_thread, thread, &found)
        ret->items[found.count - ++ret->count] = *thread;
    return NULL;
}

static tpk_error *find_ids_and_modules(struct python *python, struct arena *arena,
                                       const struct array *interpreters,
                                       struct python_threads *threads)
{
    TRY(find_ids(python, arena, threads));
    return arena_keep_cause(arena, find_modules(python, interpreters, &threads->modules),
                            &threads->gap);
}

tpk_error *python_list_threads(struct python *python, struct arena *arena,
                               struct python_threads *ret)
{
    AUTO_ARRAY interpreters = {0};
    TRY(list_all_threads(python, arena, &interpreters, ret));
    TRY(drop_unstarted(python, arena, ret));
    return find_ids_and_modules(python, arena, &interpreters, ret);
}

tpk_error *python_threads(struct python *python, struct arena *arena, struct python_threads *ret)
{
    AUTO_ARRAY interpreters = {0};
    TRY(list_all_threads(python, arena, &interpreters, ret));
    for (size_t i = 0; i < ret->count; i++)
        TRY(python_read_frames(python, arena, &ret->items[i]));
    ret->knows_gil = true;
    FOR_EACH (uint64_t, interpreter, &interpreters) {
        tpk_error *error = mark_gil_holder(python, *interpreter, ret);
        ret->knows_gil &= !error;
        TRY(arena_keep_cause(arena, error, &ret->gap));
    }
    TRY(drop_unstarted(python, arena, ret));
    return find_ids_and_modules(python, arena, &interpreters, ret);
}

tpk_error *python_thread_with_id(struct python *python, struct arena *arena, uint64_t id,
                                 struct python_thread *ret)
{
    AUTO_ARRAY interpreters = {0};
    AUTO_ARRAY found = {0};
    TRY(python_need_known(python));
    TRY(list_interpreters(python, &interpreters));
    FOR_EACH (uint64_t, interpreter, &interpreters)
        TRY(error_drop_unless_fatal(list_threads(python, *interpreter, &found)));
    TRY(find_ids(python, arena, &(struct python_threads){found.items, .count = found.count}));
    *ret = (struct python_thread){0};
    /* A state that is made for a new thread has its maker's id at first, and no frames. */
    FOR_EACH (struct python_thread, thread, &found) {
        if (thread->id != id || ret->frame_count)
            continue;
        *ret = *thread;
        TRY(python_read_frames(python, arena, ret));
    }
    return NULL;
}

static tpk_error *name_thread(struct python *python, struct arena *arena, struct dict_item active,
                              struct python_threads *threads)
{
    int64_t ident = 0;
    uint64_t name;
    TRY(python_integer(python, active.key, &ident));
    TRY(python_own_attribute(python, active.value, "_name", &name));
    for (size_t i = 0; i < threads->count && name; i++)
        if (threads->items[i].ident == (uint64_t)ident)
            TRY(python_string(python, name, arena, &threads->items[i].name));
    return NULL;
}

tpk_error *python_name_threads(struct python *python, struct arena *arena,
                               struct python_threads *threads)
{
    AUTO_ARRAY items = {0};
    uint64_t active = 0;
    TRY(arena_keep_cause(arena,
                         global_in(python, threads->modules, "threading", "_active", &active),
                         &threads->gap));
    if (active)
        TRY(arena_keep_cause(arena, python_dict_items(python, active, 0, MAX_THREADS, &items),
                             &threads->gap));
    FOR_EACH (struct dict_item, item, &items)
        TRY(arena_keep_cause(arena, name_thread(python, arena, *item, threads), &threads->gap));
    return NULL;
}
