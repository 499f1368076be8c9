/* report: the stop as one HTML page. */
#include <inttypes.h>

#include "base/file.h"
#include "commands/frames.h"
#include "format/describe.h"
#include "report/python_frames.h"

enum {
    MAX_FRAMES = 100,
    MAX_CALLEES = 40,
    MAX_VARIABLES = 100,
    MAX_ELEMENTS = 1000, /* that one card prints */
};

static tpk_error *parse(tpk_invocation *invocation)
{
    if (!ends_with(invocation->word, ".html") && !ends_with(invocation->word, ".htm"))
        return usage_mistake(invocation, "the file's name must end in .html");
    /* One more of each than is shown tells whether there are more. */
    return list_frames(invocation, (struct tpk_frame_query){
                                       .most_callees = MAX_CALLEES,
                                       .most_frames = MAX_FRAMES + 1,
                                       .most_variables = MAX_VARIABLES + 1,
                                       .selected_only = has_option(invocation, OPTION_FRAME)});
}

/* Stands in for the variables of a frame that has no debug info. */
static tpk_error *use_candidates(struct run *run, const struct tpk_frame *frame,
                                 struct page_frame *page)
{
    AUTO_ARRAY candidates = {0};
    const char *cause = NULL;
    TRY(arena_keep_cause(run->arena, find_candidates(run, frame, &candidates), &cause));
    struct tpk_variable *variables =
        ARENA_NEW(run->arena, struct tpk_variable, frame->variable_count + candidates.count + 1);
    struct tpk_node *nodes = ARENA_NEW(run->arena, struct tpk_node, candidates.count);
    TRY(arena_check(run->arena));
    size_t count = 0;
    for (; count < frame->variable_count; count++)
        variables[count] = frame->variables[count];
    FOR_EACH (struct candidate, candidate, &candidates) {
        *nodes = (struct tpk_node){.root = TPK_ROOT_ADDRESS, .address = candidate->address};
        variables[count] = (struct tpk_variable){
            .name = candidate->place,
            .text = arena_printf(run->arena, "0x%" PRIx64, candidate->address),
            .node = nodes++};
        count++;
    }
    if (cause)
        variables[count++] = (struct tpk_variable){.name = "tensors",
                                                   .text = arena_printf(run->arena, "<%s>", cause)};
    page->variables = variables;
    page->variable_count = count;
    page->remark = "Live tensors that registers and the stack point to; some may be left over.";
    return NULL;
}

static bool has_lost_arguments(const struct tpk_frame *frame)
{
    for (size_t i = 0; frame->is_operator && i < frame->variable_count; i++)
        if (frame->variables[i].is_optimized_out)
            return true;
    return !frame->has_debug_info;
}

static tpk_error *describe_frame(struct run *run, const struct tpk_frame *frame, bool in_detail,
                                 struct page_frame *ret)
{
    *ret = (struct page_frame){.level = frame->level,
                               .line = frame->line,
                               .function = frame->function,
                               .place = path_base(frame->library),
                               .source = frame->source,
                               .remark = "",
                               .variables = frame->variables,
                               .variable_count = frame->variable_count};
    if (*frame->source)
        ret->place =
            arena_printf(run->arena, "%s:%" PRId64 "%s", path_base(frame->source), frame->line,
                         frame->source_is_newer ? " (the source is newer than the program)" : "");
    if (in_detail && has_lost_arguments(frame))
        TRY(use_candidates(run, frame, ret));
    if (ret->variable_count == 0) {
        ret->remark = "No tensor was found in this frame.";
    } else if (ret->variable_count > MAX_VARIABLES) {
        ret->variable_count = MAX_VARIABLES;
        ret->remark =
            arena_printf(run->arena, "Only the first %d variables are shown.", MAX_VARIABLES);
    }
    return NULL;
}

static tpk_error *compute(struct run *run, void *result)
{
    (void)result;
    const struct tpk_stop *stop = run->invocation->details;
    size_t count = stop->frame_count < MAX_FRAMES ? stop->frame_count : MAX_FRAMES;
    struct page_frame *frames = ARENA_NEW(run->arena, struct page_frame, count);
    struct page_contents contents = {path_base(stop->program),
                                     stop->reason,
                                     "",
                                     frames,
                                     count,
                                     stop->selected,
                                     has_option(run->invocation, OPTION_FRAME)};
    TRY(arena_check(run->arena));
    for (size_t i = 0; i < count; i++)
        TRY(describe_frame(run, &stop->frames[i], i == stop->selected || !contents.selected_only,
                           &frames[i]));
    if (frames[0].level > 0 || count < stop->frame_count)
        contents.remark =
            arena_printf(run->arena, "Only frames %" PRId64 " to %" PRId64 " are shown.",
                         frames[0].level, frames[count - 1].level);
    if (run->request->reader.target->threads_are_running)
        contents.reason =
            arena_printf(run->arena, "%s Other threads are running.", contents.reason);
    TRY(arena_check(run->arena));
    /* A page is for other eyes too, so it follows `set tensor` but not gdb's `print elements`. */
    struct tpk_print_options options;
    TRY(print_options_settle(&run->settings.page, &options));
    options.max_elements =
        options.max_elements < MAX_ELEMENTS ? options.max_elements : MAX_ELEMENTS;
    TRY(add_python_frames(&run->request->reader, stop, &options, &run->sources, &contents));
    TRY(page_write(run->session, &contents, &options, run->scan, run->invocation->word));
    /* The page has confirmed each variable by itself. */
    target_forget_reads(run->request->reader.target);
    return NULL;
}

static tpk_error *add_text(struct run *run, const void *result, struct text *out)
{
    (void)result;
    text_printf(out, "Wrote %s.", run->invocation->word);
    return NULL;
}

const struct command report_command = {
    .gdb_name = "tensor report",
    .summary = "Write the stop as one HTML page: the stack, the source and the tensors.",
    .operands = "FILE.html",
    .options = WITH(FRAME),
    .pattern = ONE_FILE,
    .parse = parse,
    .compute = compute,
    .add_text = add_text,
};
