#include "cli/job/sections.h"

#include <inttypes.h>
#include <string.h>

#include "cli/job/ranges.h"
#include "commands/rows.h"

/* How much is shown unless all is asked for. */
enum {
    RANGES = 4,
    ROWS = 4,
    STACKS = 3,
    FRAMES = 4,
    RANKS_WITH_OWN_ROWS = 8,
};

struct writer {
    const struct records *records;
    const struct answer *answer;
    bool is_full;
    struct arena *arena;
    struct array *sections;
    struct text cells, notes; /* of the section that is being written */
};

static size_t limit(const struct writer *writer, size_t usual)
{
    return writer->is_full ? SIZE_MAX : usual;
}

static const char *ranks(const struct writer *writer, const struct array *numbers)
{
    return ranks_text(writer->arena, numbers, limit(writer, RANGES));
}

static const char *shown(const struct writer *writer, const json_t *object, const char *key)
{
    return printable(writer->arena, text_in(object, key));
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static tpk_error *end_section(struct writer *writer, const char *title, bool is_finding,
                              bool has_heading)
{
    return ARRAY_PUSH(writer->sections, struct section, title, is_finding,
                      text_move(&writer->cells, writer->arena), has_heading,
                      text_move(&writer->notes, writer->arena));
}

static void note_rest(struct writer *writer, size_t count, size_t most, const char *what)
{
    if (count > most)
        text_printf(&writer->notes, "... and %zu more %s%s; --full shows all.\n", count - most,
                    what, plural(count - most));
}

/* The fullest bucket is what most ranks do, and the emptiest are the odd ones. */
static bool is_picked(const struct buckets *buckets, const struct bucket *bucket, size_t most)
{
    size_t index = (size_t)(bucket - (const struct bucket *)buckets->all.items);
    return index == 0 || buckets->all.count - index < most;
}

static tpk_error *write_overview(struct writer *writer)
{
    const struct records *records = writer->records;
    size_t most = limit(writer, ROWS), count = 0;
    if (records->missing.count)
        text_printf(&writer->notes, "Missing: %s.\n", ranks(writer, &records->missing));
    FOR_EACH (const char *, problem, &records->problems)
        if (count++ < most)
            text_printf(&writer->notes, "Problem: %s.\n", *problem);
    FOR_EACH (struct bucket, caveat, &writer->answer->caveats.all)
        if (count++ < most)
            text_printf(&writer->notes, "Problem: in %s, %s.\n", ranks(writer, &caveat->members),
                        printable(writer->arena, caveat->key));
    note_rest(writer, count, most, "problem");
    if (writer->answer->running.count)
        text_printf(
            &writer->notes,
            "The job may be making progress: %s kept running, and the ranks are read one by one.\n",
            ranks(writer, &writer->answer->running));
    const char *title =
        !records->ranks.count
            ? "No rank was read"
            : arena_printf(writer->arena, "%zu of %" PRIu64 " rank%s%s%s%s", records->ranks.count,
                           records->size, plural(records->size), *records->job ? " (" : "",
                           printable(writer->arena, records->job), *records->job ? ")" : "");
    return end_section(writer, title, writer->notes.length, false);
}

/* An installed file is named from its package on. */
static const char *place_text(const struct writer *writer, const json_t *place)
{
    const char *file = shown(writer, place, "file"), *package = strstr(file, "-packages/");
    return arena_printf(writer->arena, "%s:%" PRIu64 " in %s",
                        package ? package + strlen("-packages/") : file, count_in(place, "line"),
                        shown(writer, place, "function"));
}

static void add_calls(struct writer *writer, const struct buckets *calls, bool names_groups)
{
    FOR_EACH (struct bucket, call, &calls->all)
        if (is_picked(calls, call, limit(writer, ROWS)))
            text_printf(&writer->cells, "%s\t%s%s%s\t%s\tat %s\n", ranks(writer, &call->members),
                        printable(writer->arena, call_text(writer->arena, call->example)),
                        names_groups ? " on group " : "",
                        names_groups ? shown(writer, call->example, "group_name") : "",
                        shown(writer, call->example, "tensor"), place_text(writer, call->example));
    note_rest(writer, calls->all.count, limit(writer, ROWS), "call");
}

static tpk_error *write_meeting(struct writer *writer, const struct meeting *meeting)
{
    AUTO_ARRAY members = {0};
    TRY(parse_ranges(meeting->group, writer->records->size, &members));
    const char *group =
        members.count && members.count < writer->records->size
            ? arena_printf(writer->arena, " of the group of %s", ranks(writer, &members))
            : "";
    add_calls(writer, &meeting->calls, meeting->spans_groups);
    if (meeting->spans_groups)
        text_add(&writer->notes, "These are different process groups with the same ranks.\n");
    if (meeting->absent.count)
        text_printf(&writer->notes, "Not in it: %s.\n", ranks(writer, &meeting->absent));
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
static tpk_error *write_collectives(struct writer *writer)
{
    const struct answer *answer = writer->answer;
    size_t count = 0, most = limit(writer, 2);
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
            text_printf(&writer->cells, "\n\t  > %s", shown(writer, frame, "source"));
        text_add(&writer->cells, "\n");
    }
    if (!json_array_size(stack))
        text_add(&writer->notes, "It runs no Python code.\n");
}

static tpk_error *write_stacks(struct writer *writer)
{
    const struct buckets *stacks = &writer->answer->stacks;
    const struct bucket *usual = stacks->all.items;
    size_t most = limit(writer, STACKS);
    FOR_EACH (struct bucket, stack, &stacks->all) {
        if (!is_picked(stacks, stack, most))
            continue;
        bool is_odd = stack->members.count < usual->members.count;
        add_frames(writer, stack->example);
        if (stack == usual + stacks->all.count - 1)
            note_rest(writer, stacks->all.count, most, "stack");
        TRY(end_section(writer,
                        arena_printf(writer->arena, "Stack of %s%s", ranks(writer, &stack->members),
                                     !is_odd                     ? ""
                                     : stack->members.count == 1 ? ", the odd one out"
                                                                 : ", the odd ones out"),
                        is_odd, false));
    }
    return NULL;
}

/* Notes how many of some things the ranks have, if any has one. */
static tpk_error *note_counts(struct writer *writer, const char *part, const char *key,
                              const char *noun, const char *rest)
{
    AUTO_ARRAY having = {0};
    uint64_t least = UINT64_MAX, most = 0;
    FOR_EACH (struct record_of_rank, record, &writer->records->ranks) {
        uint64_t count = count_in(json_object_get(record->facts, part), key);
        if (!count)
            continue;
        TRY(ARRAY_PUSH(&having, uint64_t, record->rank));
        least = count < least ? count : least;
        most = count > most ? count : most;
    }
    if (most)
        text_printf(&writer->notes, "%s: %s%" PRIu64 " %s%s in %s%s.\n", rest,
                    least < most ? "up to " : "", most, noun, plural(most),
                    having.count > 1 ? "each of " : "", ranks(writer, &having));
    return NULL;
}

static void add_replica(struct writer *writer, const struct replica *replica)
{
    const struct buckets *values = &replica->values;
    const struct bucket *usual = values->all.items;
    size_t count = 0, most = limit(writer, ROWS);
    text_printf(
        &writer->cells, "%s\t%s\t", printable(writer->arena, replica->name),
        printable(writer->arena, arena_printf(writer->arena, "%.*s",
                                              (int)strcspn(usual->key, "]") + 1, usual->key)));
    if (usual->members.count == 1 && values->all.count > most) {
        text_printf(&writer->cells, "each of %zu ranks has its own\n", values->all.count);
        return;
    }
    FOR_EACH (struct bucket, value, &values->all)
        if (is_picked(values, value, most))
            text_printf(&writer->cells, "%s%s", count++ ? " | " : "",
                        ranks(writer, &value->members));
    text_add(&writer->cells, values->all.count > most ? " | ...\n" : "\n");
}

static void note_doubts(struct writer *writer, bool has_undeclared)
{
    const struct answer *answer = writer->answer;
    const struct bucket *usual = answer->writes.all.items;
    if (has_undeclared)
        text_add(&writer->notes, "Some are neither under DistributedDataParallel nor DTensors, so "
                                 "they may be meant to differ.\n");
    if (answer->writes.all.count > 1)
        text_printf(&writer->notes,
                    "The ranks may be at different steps: most parameters were written %s times in "
                    "%s, and %s times in %s.\n",
                    usual[0].key, ranks(writer, &usual[0].members), usual[1].key,
                    ranks(writer, &usual[1].members));
    else if (answer->mid_step.count)
        text_printf(&writer->notes, "The optimizer is at work in %s, which may explain that.\n",
                    ranks(writer, &answer->mid_step));
    else if (answer->running.count)
        text_add(&writer->notes, "The job kept running, so the ranks may be at different steps.\n");
}

/* A second model in one rank, such as an average, can change the names there. */
static void note_unpaired(struct writer *writer)
{
    const struct replica *example = NULL;
    size_t count = 0;
    FOR_EACH (struct replica, replica, &writer->answer->replicas) {
        const struct bucket *usual = replica->values.all.items;
        if (replica->values.all.count == 1 && usual->members.count == 1 && !count++)
            example = replica;
    }
    if (example && writer->records->ranks.count > 1)
        text_printf(&writer->notes,
                    "Not compared, since no other rank read has them: %zu, such as %s in %s.\n",
                    count, printable(writer->arena, example->name),
                    ranks(writer, &((const struct bucket *)example->values.all.items)->members));
}

static tpk_error *write_replicas(struct writer *writer)
{
    const struct answer *answer = writer->answer;
    size_t count = 0, most = limit(writer, ROWS), incomparable = 0;
    const char *example = NULL;
    bool has_undeclared = false;
    if (answer->differing)
        text_add(&writer->cells, "parameter\t\tranks that have the same bits\n");
    FOR_EACH (struct replica, replica, &answer->replicas) {
        has_undeclared |= replica->differs && !replica->is_declared;
        if (replica->differs && count++ < most)
            add_replica(writer, replica);
        if (replica->is_incomparable && !incomparable++)
            example = printable(writer->arena, replica->name);
    }
    note_rest(writer, count, most, "parameter");
    if (answer->differing)
        note_doubts(writer, has_undeclared);
    if (incomparable)
        text_printf(
            &writer->notes,
            "Not compared, since their shapes, dtypes or strides differ: %zu, such as %s.\n",
            incomparable, example);
    note_unpaired(writer);
    TRY(note_counts(writer, "not_compared", "shards", "parameter", "Not compared, being shards"));
    TRY(note_counts(writer, "not_compared", "on_gpu", "parameter", "Not compared, being on a GPU"));
    TRY(note_counts(writer, "not_compared", "unreadable", "parameter",
                    "Not compared, being unreadable"));
    const char *title =
        answer->differing
            ? arena_printf(writer->arena, "%zu of %zu parameters differ%s between replicas",
                           answer->differing, answer->compared, answer->differing == 1 ? "s" : "")
        : answer->compared
            ? arena_printf(writer->arena, "The replicas have the same bits in %zu parameter%s",
                           answer->compared, plural(answer->compared))
            : "No parameters were compared";
    return end_section(writer, title, answer->differing, true);
}

static tpk_error *write_nans(struct writer *writer)
{
    const struct buckets *nans = &writer->answer->nans;
    size_t count = 0, most = limit(writer, ROWS), scanned = 0;
    FOR_EACH (struct record_of_rank, record, &writer->records->ranks)
        scanned += json_is_object(json_object_get(record->facts, "nan"));
    if (!scanned)
        return NULL;
    FOR_EACH (struct bucket, name, &nans->all)
        if (count++ < most)
            text_printf(&writer->cells, "%s\t%s\n", printable(writer->arena, name->key),
                        ranks(writer, &name->members));
    note_rest(writer, count, most, "name");
    bool has_unnamed = false;
    FOR_EACH (struct bucket, name, &nans->all)
        has_unnamed |= starts_with(name->key, "0x");
    if (has_unnamed)
        text_add(
            &writer->notes,
            "One with no name may be memory that is yet to be written, such as a bucket of DDP.\n");
    if (count > ROWS)
        TRY(note_counts(writer, "nan", "count", "tensor", "In all"));
    size_t before = writer->notes.length;
    TRY(note_counts(writer, "nan", "on_gpu", "tensor", "Not scanned, being on a GPU"));
    TRY(note_counts(writer, "nan", "unreadable", "tensor", "Not scanned, being unreadable"));
    bool is_whole = writer->notes.length == before && scanned == writer->records->ranks.count;
    return end_section(writer,
                       count      ? "Tensors that hold a NaN"
                       : is_whole ? "No tensor holds a NaN"
                                  : "No tensor that was scanned holds a NaN",
                       count, false);
}

static void add_memory_row(struct writer *writer, const struct record_of_rank *record,
                           const char *remark)
{
    struct text *out = &writer->cells;
    const json_t *facts = record->facts;
    json_t *devices = json_object_get(facts, "bytes_by_device"), *bytes;
    const char *device, *separator = "";
    text_printf(out, "%" PRIu64 "%s\t", record->rank, remark);
    if (json_object_get(facts, "core"))
        text_add(out, shown(writer, facts, "core"));
    else
        text_printf(out, "%" PRIu64 " on %s", count_in(facts, "pid"), shown(writer, facts, "host"));
    text_add(out, "\t");
    if (count_in(facts, "resident"))
        add_size(out, count_in(facts, "resident"));
    else
        text_add(out, "?");
    if (devices)
        text_printf(out, "\t%" PRIu64 "\t", count_in(facts, "tensors"));
    else
        text_add(out, "\t?\t?");
    json_object_foreach(devices, device, bytes)
    {
        text_add(out, separator);
        add_size(out, count_in(devices, device));
        text_printf(out, " on %s", printable(writer->arena, device));
        separator = ", ";
    }
    text_add(out, "\n");
}

static tpk_error *write_memory(struct writer *writer)
{
    struct sized {
        uint64_t bytes;
        const struct record_of_rank *record;
    };
    const struct array *all = &writer->records->ranks;
    AUTO_ARRAY by_size = {0};
    text_add(&writer->cells, "rank\tprocess\tresident\ttensors\tstorage\n");
    FOR_EACH (struct record_of_rank, record, all) {
        if (all->count <= limit(writer, RANKS_WITH_OWN_ROWS))
            add_memory_row(writer, record, "");
        else if (json_object_get(record->facts, "bytes"))
            TRY(ARRAY_PUSH(&by_size, struct sized, count_in(record->facts, "bytes"), record));
    }
    ARRAY_SORT(&by_size, struct sized);
    const struct sized *sorted = by_size.items;
    if (sorted) {
        add_memory_row(writer, sorted[by_size.count - 1].record, " (most)");
        add_memory_row(writer, sorted[by_size.count / 2].record, " (median)");
        add_memory_row(writer, sorted[0].record, " (least)");
    }
    return end_section(writer, "Memory", false, true);
}

static void writer_free(struct writer *writer)
{
    text_free(&writer->cells);
    text_free(&writer->notes);
}

tpk_error *make_sections(const struct records *records, const struct answer *answer, bool is_full,
                         struct arena *arena, struct array *ret)
{
    CLEANUP(writer_free) struct writer writer = {records, answer, is_full, arena, .sections = ret};
    TRY(write_overview(&writer));
    if (records->ranks.count) {
        TRY(write_collectives(&writer));
        TRY(write_stacks(&writer));
        TRY(write_replicas(&writer));
        TRY(write_nans(&writer));
        TRY(write_memory(&writer));
    }
    return arena_check(arena);
}
