#include "report/python_frames.h"

#include <string.h>

#include "base/file.h"
#include "scope/locals.h"
#include "scope/placing.h"

enum {
    MAX_FRAMES = 100,
    MAX_CALLEES = 40,
    MAX_VARIABLES = 100,
};

struct weaver {
    const struct reader *reader;
    const struct tpk_stop *stop;
    const struct tpk_print_options *options;
    struct sources *sources;
    struct page_contents *contents;
    struct placing placing;
    size_t next, end; /* the numbers of the Python frames that are still to be added */
    uint64_t last_self;
    struct array frames; /* of struct page_frame */
};

/* Arrays come first, so that a long list cannot use up what a frame may show. `self` has its cards
 * only in the innermost of a row of methods, as each call of a module passes through several. */
static tpk_error *add_variables(struct weaver *weaver, const struct python_frame *frame,
                                struct page_frame *page)
{
    struct arena *arena = weaver->reader->arena;
    struct locals locals;
    TRY(read_locals(weaver->reader, frame, weaver->options, &locals));
    size_t most = locals.count < MAX_VARIABLES ? locals.count : MAX_VARIABLES, count = 0;
    struct tpk_variable *variables = ARENA_NEW(arena, struct tpk_variable, most);
    struct tpk_node *nodes = ARENA_NEW(arena, struct tpk_node, most);
    TRY(arena_check(arena));
    uint64_t self = 0;
    for (size_t i = 0; i < 2 * locals.count && count < most; i++) {
        const struct local *local = &locals.items[i % locals.count];
        if (local->is_array != (i < locals.count))
            continue;
        if (!local->is_array && strcmp(local->name, "self") == 0)
            self = local->address;
        nodes[count] = (struct tpk_node){.root = TPK_ROOT_ADDRESS, .address = local->address};
        variables[count] = (struct tpk_variable){
            .name = local->name,
            .text = local->text,
            .node = local->address == weaver->last_self ? NULL : &nodes[count]};
        count++;
    }
    weaver->last_self = self;
    page->variables = variables;
    page->variable_count = count;
    if (locals.problem)
        page->remark = arena_printf(arena, "Variables may be missing: %s.", locals.problem);
    else if (count < locals.count)
        page->remark = arena_printf(arena, "Only %d variables are shown.", MAX_VARIABLES);
    else if (!count)
        page->remark = "This frame has no variables.";
    return NULL;
}

static tpk_error *add_next_frame(struct weaver *weaver)
{
    struct arena *arena = weaver->reader->arena;
    size_t number = weaver->next++;
    const struct python_frame *frame = &weaver->placing.thread->frames[number];
    bool is_selected = (int64_t)number == weaver->stop->selected_python_frame;
    struct source source;
    TRY(source_of_frame(weaver->reader->python, arena, weaver->sources, frame, &source));
    AUTO_TEXT place = {0};
    text_add(&place, path_base(frame->code->file));
    if (frame->line)
        text_printf(&place, ":%d", frame->line);
    if (source.caveat)
        text_printf(&place, " (%s)", source.caveat);
    /* The page's own requests free the code objects, so their strings are copied. */
    struct page_frame page = {.level = (int64_t)number,
                              .line = frame->line,
                              .function = arena_copy(arena, frame->code->qualified_name),
                              .place = text_move(&place, arena),
                              .source = "",
                              .remark = "",
                              .is_python = true,
                              .lines = source.lines,
                              .line_count = source.line_count};
    if (is_selected || !weaver->contents->selected_only)
        TRY(add_variables(weaver, frame, &page));
    if (is_selected)
        weaver->contents->selected = weaver->frames.count;
    return array_append(&weaver->frames, &page, 1, sizeof(page));
}

/* The innermost Python frame that is not within the selected frame. */
static size_t nearest_frame(const struct placing *placing, const struct tpk_stop *stop)
{
    size_t number = 0;
    if ((uint64_t)stop->selected_python_frame < placing->thread->frame_count)
        return (size_t)stop->selected_python_frame;
    while (number < placing->placed &&
           (int64_t)placing->levels[number] < stop->frames[stop->selected].level)
        number++;
    return number;
}

static void add_remark(struct weaver *weaver, const char *sentence)
{
    const char **remark = &weaver->contents->remark;
    *remark =
        arena_printf(weaver->reader->arena, "%s%s%s.", *remark, **remark ? " " : "", sentence);
}

static void choose_frames(struct weaver *weaver)
{
    const struct placing *placing = &weaver->placing;
    size_t count = placing->thread->frame_count, nearest = nearest_frame(placing, weaver->stop);
    weaver->next = count > MAX_FRAMES && nearest > MAX_CALLEES ? nearest - MAX_CALLEES : 0;
    weaver->end = count - weaver->next < MAX_FRAMES ? count : weaver->next + MAX_FRAMES;
    if (weaver->end - weaver->next < count)
        add_remark(weaver,
                   arena_printf(weaver->reader->arena, "Only Python's frames %zu to %zu are shown",
                                weaver->next, weaver->end - 1));
    if (placing->placed < weaver->end)
        add_remark(weaver,
                   arena_printf(weaver->reader->arena,
                                "Python's frames from %zu on come last, as their place among the "
                                "others is unknown",
                                placing->placed));
    if (placing->problem)
        add_remark(weaver, placing->problem);
}

/* As in `bt`, a Python frame follows the C frame that runs it. */
static tpk_error *weave(struct weaver *weaver)
{
    const struct placing *placing = &weaver->placing;
    struct page_contents *contents = weaver->contents;
    choose_frames(weaver);
    for (size_t i = 0; i < contents->frame_count; i++) {
        while (weaver->next < weaver->end && weaver->next < placing->placed &&
               (int64_t)placing->levels[weaver->next] < contents->frames[i].level)
            TRY(add_next_frame(weaver));
        if (i == weaver->stop->selected)
            contents->selected = weaver->frames.count;
        TRY(array_append(&weaver->frames, &contents->frames[i], 1, sizeof(struct page_frame)));
    }
    while (weaver->next < weaver->end)
        TRY(add_next_frame(weaver));
    contents->frames = ARRAY_KEEP(&weaver->frames, struct page_frame, weaver->reader->arena);
    contents->frame_count = weaver->frames.count;
    return NULL;
}

tpk_error *add_python_frames(const struct reader *reader, const struct tpk_stop *stop,
                             const struct tpk_print_options *options, struct sources *sources,
                             struct page_contents *contents)
{
    struct weaver weaver = {reader, stop, options, sources, contents, .last_self = 0};
    const char *cause = NULL;
    if (!stop->outline)
        return NULL;
    TRY(arena_keep_cause(
        reader->arena,
        place_python_frames(reader->python, reader->arena, stop->outline, &weaver.placing),
        &cause));
    if (cause)
        add_remark(&weaver, arena_printf(reader->arena, "Python's frames are left out: %s", cause));
    tpk_error *error = !cause && weaver.placing.thread ? weave(&weaver) : NULL;
    array_free(&weaver.frames);
    return error ? error : arena_check(reader->arena);
}
