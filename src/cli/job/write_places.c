/* The sections that say where the ranks are: their collectives and their stacks. */
#include <inttypes.h>
#include <string.h>

#include "cli/job/ranges.h"
#include "cli/job/writer.h"
#include "commands/rows.h"

/* How much is shown unless all is asked for. */
enum {
    STACKS = 3,
    FRAMES = 4,
};

/* An installed file is named from its package on. */
static const char *place_text(const struct writer *writer, const json_t *place)
{
    const char *file = shown_text(writer, place, "file"), *package = strstr(file, "-packages/");
    return arena_printf(writer->arena, "%s:%" PRIu64 " in %s",
                        package ? package + strlen("-packages/") : file, count_in(place, "line"),
                        shown_text(writer, place, "function"));
}

static void add_calls(struct writer *writer, const struct buckets *calls, bool names_groups)
{
    FOR_EACH (struct bucket, call, &calls->all)
        if (is_picked(calls, call, shown_at_most(writer, ROWS)))
            text_printf(
                &writer->cells, "%s\t%s%s%s\t%s\tat %s\n", shown_ranks(writer, &call->members),
                printable(writer->arena, call_text(writer->arena, call->example)),
                names_groups ? " on group " : "",
                names_groups ? shown_text(writer, call->example, "group_name") : "",
                shown_text(writer, call->example, "tensor"), place_text(writer, call->example));
    note_rest(writer, calls->all.count, shown_at_most(writer, ROWS), "call");
}

static tpk_error *write_meeting(struct writer *writer, const struct meeting *meeting)
{
    AUTO_ARRAY members = {0};
    TRY(parse_ranges(meeting->group, writer->records->size, &members));
    const char *group =
        members.count && members.count < writer->records->size
            ? arena_printf(writer->arena, " of the group of %s", shown_ranks(writer, &members))
            : "";
    add_calls(writer, &meeting->calls, meeting->spans_groups);
    if (meeting->spans_groups)
        text_add(&writer->notes, "These are different process groups with the same ranks.\n");
    if (meeting->absent.count)
        text_printf(&writer->notes, "Not in it: %s.\n", shown_ranks(writer, &meeting->absent));
    return end_section(writer,
                       arena_printf(writer->arena, "%s%s",
                                    !meeting->disagrees ? "In a collective"
                                    : meeting->has_moved
                                        ? "Seen in different collectives"
                                        : "The ranks disagree about the collective",
                                    group),
                       meeting->disagrees || meeting->absent.count, false);
}

/* Those that disagree come first, and then those that wait for a member. */
tpk_error *write_collectives(struct writer *writer)
{
    const struct answer *answer = writer->answer;
    size_t count = 0, most = shown_at_most(writer, 2);
    for (int urgency = 2; urgency >= 0; urgency--) {
        FOR_EACH (struct meeting, meeting, &answer->meetings) {
            if ((meeting->disagrees ? 2 : meeting->absent.count > 0) != urgency || count++ >= most)
                continue;
            TRY(write_meeting(writer, meeting));
        }
    }
    if (count > most)
        TRY(end_section(writer,
                        arena_printf(writer->arena,
                                     "Other groups in a collective: %zu; --full "
                                     "shows all",
                                     count - most),
                        false, false));
    if (!answer->transfers.all.count)
        return NULL;
    add_calls(writer, &answer->transfers, false);
    return end_section(writer, "In other calls of torch.distributed", false, false);
}

static bool is_in_library(const json_t *frame)
{
    return json_is_true(json_object_get(frame, "in_library"));
}

/* Of a library's frames, only the innermost is shown, and the one that the program has called. */
static bool is_telling(const json_t *stack, size_t index)
{
    const json_t *frame = json_array_get(stack, index), *caller = json_array_get(stack, index + 1);
    return index == 0 || !is_in_library(frame) ||
           (caller && !is_in_library(caller) && !strstr(text_in(frame, "function"), "wrap"));
}

static void add_frames(struct writer *writer, const json_t *stack)
{
    size_t count = 0;
    bool has_source = false;
    for (size_t i = 0; i < json_array_size(stack); i++) {
        const json_t *frame = json_array_get(stack, i);
        if (!writer->is_full && (!is_telling(stack, i) || count++ >= FRAMES))
            continue;
        bool shows_source = writer->is_full || (!has_source && !is_in_library(frame));
        has_source |= shows_source;
        text_printf(&writer->cells, "#%zu\t%s", i, place_text(writer, frame));
        if (shows_source && *text_in(frame, "source"))
            text_printf(&writer->cells, "\n\t  > %s", shown_text(writer, frame, "source"));
        text_add(&writer->cells, "\n");
    }
    if (!json_array_size(stack))
        text_add(&writer->notes, "It runs no Python code.\n");
}

tpk_error *write_stacks(struct writer *writer)
{
    const struct buckets *stacks = &writer->answer->stacks;
    const struct bucket *usual = stacks->all.items;
    size_t most = shown_at_most(writer, STACKS);
    FOR_EACH (struct bucket, stack, &stacks->all) {
        if (!is_picked(stacks, stack, most))
            continue;
        bool is_odd = stack->members.count < usual->members.count;
        add_frames(writer, stack->example);
        if (stack == usual + stacks->all.count - 1)
            note_rest(writer, stacks->all.count, most, "stack");
        TRY(end_section(writer,
                        arena_printf(writer->arena, "Stack of %s%s",
                                     shown_ranks(writer, &stack->members),
                                     !is_odd                     ? ""
                                     : stack->members.count == 1 ? ", the odd one out"
                                                                 : ", the odd ones out"),
                        is_odd, false));
    }
    return NULL;
}
