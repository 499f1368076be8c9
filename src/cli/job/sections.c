#include "cli/job/sections.h"

#include <inttypes.h>

#include "cli/job/writer.h"
#include "commands/rows.h"

enum {
    RANKS_WITH_OWN_ROWS = 8, /* in the table of memory, unless all is asked for */
};

static tpk_error *write_overview(struct writer *writer)
{
    const struct records *records = writer->records;
    size_t most = shown_at_most(writer, ROWS), count = 0;
    if (records->missing.count)
        text_printf(&writer->notes, "Missing: %s.\n", shown_ranks(writer, &records->missing));
    FOR_EACH (const char *, problem, &records->problems)
        if (count++ < most)
            text_printf(&writer->notes, "Problem: %s.\n", *problem);
    FOR_EACH (struct bucket, caveat, &writer->answer->caveats.all)
        if (count++ < most)
            text_printf(&writer->notes, "Problem: in %s, %s.\n",
                        shown_ranks(writer, &caveat->members),
                        printable(writer->arena, caveat->key));
    note_rest(writer, count, most, "problem");
    if (writer->answer->running.count)
        text_printf(
            &writer->notes,
            "The job may be making progress: %s kept running, and the ranks are read one by one.\n",
            shown_ranks(writer, &writer->answer->running));
    const char *title =
        !records->ranks.count
            ? "No rank was read"
            : arena_printf(writer->arena, "%zu of %" PRIu64 " rank%s%s%s%s", records->ranks.count,
                           records->size, plural(records->size), *records->job ? " (" : "",
                           printable(writer->arena, records->job), *records->job ? ")" : "");
    return end_section(writer, title, writer->notes.length, false);
}

static tpk_error *write_nans(struct writer *writer)
{
    const struct buckets *nans = &writer->answer->nans;
    size_t count = 0, most = shown_at_most(writer, ROWS), scanned = 0;
    FOR_EACH (struct record_of_rank, record, &writer->records->ranks)
        scanned += json_is_object(json_object_get(record->facts, "nan"));
    if (!scanned)
        return NULL;
    FOR_EACH (struct bucket, name, &nans->all)
        if (count++ < most)
            text_printf(&writer->cells, "%s\t%s\n", printable(writer->arena, name->key),
                        shown_ranks(writer, &name->members));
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
        text_add(out, shown_text(writer, facts, "core"));
    else
        text_printf(out, "%" PRIu64 " on %s", count_in(facts, "pid"),
                    shown_text(writer, facts, "host"));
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
        if (all->count <= shown_at_most(writer, RANKS_WITH_OWN_ROWS))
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
