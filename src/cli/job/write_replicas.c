/* The section that compares the replicas' parameters. */
#include <string.h>

#include "cli/job/writer.h"
#include "commands/rows.h"

static void add_replica(struct writer *writer, const struct replica *replica)
{
    const struct buckets *values = &replica->values;
    const struct bucket *usual = values->all.items;
    size_t count = 0, most = shown_at_most(writer, ROWS);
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
                        shown_ranks(writer, &value->members));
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
                    usual[0].key, shown_ranks(writer, &usual[0].members), usual[1].key,
                    shown_ranks(writer, &usual[1].members));
    else if (answer->mid_step.count)
        text_printf(&writer->notes, "The optimizer is at work in %s, which may explain that.\n",
                    shown_ranks(writer, &answer->mid_step));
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
        text_printf(
            &writer->notes,
            "Not compared, since no other rank read has them: %zu, such as %s in %s.\n", count,
            printable(writer->arena, example->name),
            shown_ranks(writer, &((const struct bucket *)example->values.all.items)->members));
}

tpk_error *write_replicas(struct writer *writer)
{
    const struct answer *answer = writer->answer;
    size_t count = 0, most = shown_at_most(writer, ROWS), incomparable = 0;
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
