/* stack: the Python stack of every thread. */
#include <inttypes.h>

#include "commands/command.h"
#include "format/describe.h"
#include "scope/locals.h"
#include "scope/scope.h"
#include "scope/source.h"
#include "target/core.h"

/* Without -full, the text of a very deep stack has only this many frames from either end. */
enum {
    INNER_FRAMES = 200,
    OUTER_FRAMES = 50,
    REPEATS_SHOWN = 3, /* of a recursion on one line */
};

struct shown_frame {
    const struct python_frame *frame;
    size_t number;
    const char *text, *source_caveat;
    struct locals locals;
};

struct shown_thread {
    const struct python_thread *thread;
    const struct shown_frame *frames;
    size_t count;
};

struct stacks {
    struct python_threads threads;
    struct shown_thread *shown;
    size_t count;
};

static bool is_same_place(const struct python_frame *a, const struct python_frame *b)
{
    return a->code == b->code && a->line == b->line;
}

static tpk_error *choose_frames(const struct python_thread *thread, bool takes_all,
                                struct array *chosen)
{
    for (size_t i = 0, repeats = 0; i < thread->frame_count; i++) {
        const struct python_frame *frame = &thread->frames[i];
        repeats = i && is_same_place(frame, frame - 1) ? repeats + 1 : 0;
        bool ends_run = i + 1 == thread->frame_count || !is_same_place(frame, frame + 1),
             is_near_end = chosen->count < INNER_FRAMES || thread->frame_count - i <= OUTER_FRAMES;
        if (takes_all || ((repeats < REPEATS_SHOWN || ends_run) && is_near_end))
            TRY(ARRAY_PUSH(chosen, struct shown_frame, frame, .number = i));
    }
    return NULL;
}

static tpk_error *read_thread(struct run *run, const struct tpk_print_options *options,
                              struct shown_thread *shown)
{
    const struct reader *reader = &run->request->reader;
    AUTO_ARRAY frames = {0};
    TRY(choose_frames(shown->thread,
                      has_option(run->invocation, OPTION_ALL_FRAMES) ||
                          has_option(run->invocation, OPTION_JSON),
                      &frames));
    run->outcome.is_partial |= shown->thread->problem != NULL;
    FOR_EACH (struct shown_frame, item, &frames) {
        struct source source;
        TRY(target_poll(reader->target, 0, 0));
        TRY(source_of_frame(reader->python, run->arena, &run->sources, item->frame, &source));
        item->text = source_line(run->arena, &source, item->frame->line);
        item->source_caveat = source.caveat;
        if (has_option(run->invocation, OPTION_LOCALS))
            TRY(read_locals(reader, item->frame, options, &item->locals));
        run->outcome.is_partial |= item->locals.problem != NULL;
    }
    shown->frames = ARRAY_KEEP(&frames, struct shown_frame, run->arena);
    shown->count = frames.count;
    return arena_check(run->arena);
}

static tpk_error *compute(struct run *run, void *result)
{
    struct stacks *stacks = result;
    struct tpk_print_options options;
    const char *wanted = run->invocation->scope.thread;
    TRY(print_options_settle(&run->settings.print, &options));
    TRY(run_read_threads(run));
    stacks->threads = run->threads;
    if (!(stacks->shown = ARENA_NEW(run->arena, struct shown_thread, run->threads.count)))
        return error_no_memory();
    for (size_t i = 0; i < run->threads.count; i++) {
        if (wanted && !thread_is_called(&run->threads.items[i], wanted))
            continue;
        stacks->shown[stacks->count].thread = &run->threads.items[i];
        TRY(read_thread(run, &options, &stacks->shown[stacks->count++]));
    }
    run->outcome.is_partial |= run->threads.problem || run->threads.gap;
    return wanted && !stacks->count ? no_such_thread(wanted) : NULL;
}

static bool got_signal(const struct run *run, const struct python_thread *thread)
{
    const struct core *core = run->request->reader.target->core;
    return core && !core->by_gcore && thread->id && thread->id == core->first_thread;
}

static void add_frame(struct text *out, const struct shown_frame *shown)
{
    const struct python_frame *frame = shown->frame;
    text_printf(out, "\n#%-2zu %s at %s", shown->number, frame->code->qualified_name,
                frame->code->file);
    if (frame->line)
        text_printf(out, ":%d", frame->line);
    if (shown->source_caveat)
        text_printf(out, " <%s>", shown->source_caveat);
    if (shown->text)
        text_printf(out, "\n    > %s", shown->text);
    for (size_t i = 0; i < shown->locals.count; i++)
        text_printf(out, "\n      %s = %s", shown->locals.items[i].name,
                    shown->locals.items[i].text);
    if (shown->locals.problem)
        text_printf(out, "\n      <variables may be missing: %s>", shown->locals.problem);
}

static void add_thread(const struct run *run, struct text *out, const struct shown_thread *shown)
{
    const struct python_thread *thread = shown->thread;
    text_add(out, "Thread ");
    add_thread_id(out, thread);
    if (thread->name)
        text_printf(out, " \"%s\"", thread->name);
    text_add(out, thread->holds_gil ? ", which holds the GIL" : "");
    text_add(out, !got_signal(run, thread) ? ""
                  : thread->holds_gil      ? " and got the signal"
                                           : ", which got the signal");
    text_add(out, shown->count || thread->problem ? "" : "\n    It runs no Python code.");
    for (size_t i = 0; i < shown->count; i++) {
        size_t skipped = i ? shown->frames[i].number - shown->frames[i - 1].number - 1 : 0;
        if (skipped)
            text_printf(out, "\n    ... %zu more frame%s; -full shows all", skipped,
                        skipped == 1 ? "" : "s");
        add_frame(out, &shown->frames[i]);
    }
    if (thread->problem)
        text_printf(out, "\n    <the frames further out cannot be read: %s>", thread->problem);
}

/* PyTorch's own threads have a state in Python, but mostly nothing else. */
static bool is_idle(const struct run *run, const struct python_thread *thread)
{
    return !thread->frame_count && !thread->problem && !thread->name && !thread->holds_gil &&
           !got_signal(run, thread);
}

static tpk_error *add_text(struct run *run, const void *result, struct text *out)
{
    const struct stacks *stacks = result;
    bool is_held = false;
    size_t busy = 0, idle = 0;
    for (size_t i = 0; i < stacks->count; i++) {
        if (is_idle(run, stacks->shown[i].thread))
            continue;
        text_add(out, busy++ ? "\n\n" : "");
        add_thread(run, out, &stacks->shown[i]);
    }
    for (size_t i = 0; i < stacks->count; i++) {
        if (!is_idle(run, stacks->shown[i].thread))
            continue;
        text_add(out, idle ? ", " : busy ? "\n\n" : "");
        text_add(out, idle++ ? "" : "Threads that run no Python code: ");
        add_thread_id(out, stacks->shown[i].thread);
    }
    for (size_t i = 0; i < stacks->threads.count; i++)
        is_held |= stacks->threads.items[i].holds_gil;
    if (!is_held)
        text_add(out, !stacks->threads.knows_gil ? "\n\nWhich thread holds the GIL is unknown."
                                                 : "\n\nNo thread holds the GIL.");
    if (stacks->threads.problem)
        text_printf(out, "\nThreads may be missing: %s.", stacks->threads.problem);
    if (stacks->threads.gap)
        text_printf(out, "\nSome facts about the threads are missing: %s.", stacks->threads.gap);
    return NULL;
}

static void add_locals_json(struct json *json, const struct locals *locals)
{
    json_begin_array(json, "locals");
    for (const struct local *local = locals->items; local < locals->items + locals->count;
         local++) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", local->name);
        json_put_bool(json, "argument", local->is_argument);
        json_put_string(json, "type", local->class_name);
        json_put_address(json, "address", local->address);
        json_put_string(json, "text", local->text);
        json_end_object(json);
    }
    json_end_array(json);
    json_put_string(json, "locals_incomplete", locals->problem);
}

static void add_frame_json(struct json *json, const struct shown_frame *shown)
{
    const struct python_frame *frame = shown->frame;
    json_begin_object(json, NULL);
    json_put_string(json, "function", frame->code->name);
    json_put_string(json, "qualified_name", frame->code->qualified_name);
    json_put_string(json, "file", frame->code->file);
    if (frame->line)
        json_put_integer(json, "line", frame->line);
    else
        json_put_null(json, "line");
    json_put_string(json, "source", shown->text);
    json_put_string(json, "source_caveat", shown->source_caveat);
    if (shown->locals.items)
        add_locals_json(json, &shown->locals);
    json_end_object(json);
}

static tpk_error *add_json(struct run *run, const void *result, struct json *json)
{
    const struct stacks *stacks = result;
    const struct python *python = run->request->reader.python;
    json_put_string(
        json, "python",
        arena_printf(run->arena, "3.%d%s", python->minor, python->is_free_threaded ? "t" : ""));
    json_begin_array(json, "threads");
    for (size_t i = 0; i < stacks->count; i++) {
        const struct python_thread *thread = stacks->shown[i].thread;
        json_begin_object(json, NULL);
        add_thread_id(json_raw_value(json, "id"), thread);
        json_put_address(json, "ident", thread->ident);
        json_put_string(json, "name", thread->name);
        if (stacks->threads.knows_gil || thread->holds_gil)
            json_put_bool(json, "holds_gil", thread->holds_gil);
        else
            json_put_null(json, "holds_gil");
        json_put_bool(json, "got_signal", got_signal(run, thread));
        json_begin_array(json, "frames");
        for (size_t j = 0; j < stacks->shown[i].count; j++)
            add_frame_json(json, &stacks->shown[i].frames[j]);
        json_end_array(json);
        json_put_string(json, "incomplete", thread->problem);
        json_end_object(json);
    }
    json_end_array(json);
    json_put_string(json, "incomplete",
                    stacks->threads.problem ? stacks->threads.problem : stacks->threads.gap);
    return NULL;
}

const struct command stack_command = {
    .gdb_name = "tensor stack",
    .program_name = "stack",
    .summary = "Show the Python stack of every thread, and which holds the GIL.",
    .help = "\nThe innermost frame comes first.",
    .options = WITH(JSON) | WITH(LOCALS) | WITH(ALL_FRAMES) | WITH(THREAD),
    .result_size = sizeof(struct stacks),
    .compute = compute,
    .add_text = add_text,
    .add_json = add_json,
};
