#include "cli/job/records.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "cli/job/buckets.h"
#include "cli/job/distributed.h"
#include "cli/job/ranges.h"
#include "import/parse_json.h"

enum {
    MAX_FILE = 1 << 30,
    LONGEST_PROBLEM = 1000,
    RANGES_SHOWN = 6,
};

const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

uint64_t count_in(const json_t *object, const char *key)
{
    json_int_t value = json_integer_value(json_object_get(object, key));
    return value > 0 ? (uint64_t)value : 0;
}

tpk_error *records_note(struct records *records, const char *format, ...)
{
    char text[LONGEST_PROBLEM];
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): va_start has just set it */
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    return ARRAY_PUSH(&records->problems, const char *, printable(&records->arena, text));
}

static tpk_error *add_facts(struct records *records, json_t *facts, const char *origin)
{
    const json_t *number = json_object_get(facts, "rank");
    uint64_t rank = (uint64_t)json_integer_value(number), size = count_in(facts, "size");
    if (!json_is_integer(number) || rank >= size || size > MAX_RANKS)
        return records_note(records, "%s has a record with no valid rank", origin);
    TRY(ARRAY_PUSH(&records->ranks, struct record_of_rank, rank, facts, origin));
    json_incref(facts);
    return NULL;
}

tpk_error *records_add(struct records *records, const char *text, const char *origin)
{
    json_auto_t *facts = NULL;
    TRY(parse_json(text, strlen(text), &facts));
    return add_facts(records, facts, origin);
}

static tpk_error *add_document(struct records *records, const char *text, size_t length,
                               const char *path)
{
    /* A mark of byte order may come first, or the name of the node, from `pdsh` or `srun -l`. */
    const char *start = memchr(text, '{', length);
    json_auto_t *document = NULL;
    json_t *item;
    size_t i;
    tpk_error *error = start ? parse_json(start, length - (size_t)(start - text), &document)
                             : error_new(TPK_CORRUPT, "there is no object");
    if (error)
        return error_replace(error, TPK_CORRUPT, "%s is cut short, or is not JSON: %s", path,
                             tpk_error_message(error));
    uint64_t format = count_in(document, "job_format");
    if (format > JOB_FORMAT)
        return records_note(records, "%s has format %" PRIu64 ", which needs a newer tensorpeek",
                            path, format);
    if (!format || !json_is_array(json_object_get(document, "ranks")))
        return records_note(records, "%s was not written by `tensorpeek job`", path);
    json_array_foreach(json_object_get(document, "ranks"), i, item)
    {
        TRY(add_facts(records, item, path));
    }
    json_array_foreach(json_object_get(document, "problems"), i, item)
    {
        if (json_is_string(item))
            TRY(records_note(records, "%s", json_string_value(item)));
    }
    return NULL;
}

static tpk_error *note_error(struct records *records, tpk_error *error)
{
    const char *cause = NULL;
    TRY(arena_keep_cause(&records->arena, error, &cause));
    return cause ? records_note(records, "%s", cause) : NULL;
}

/* A launcher that gathers the nodes' output gives a file with a document on each line. */
tpk_error *records_add_file(struct records *records, const char *path)
{
    static const char opening[] = "{\"job_format\"";
    AUTO_TEXT contents = {0};
    tpk_error *error = file_read(path, MAX_FILE, &contents);
    if (error)
        return note_error(records, error);
    const char *line = text_string(&contents), *end = line + contents.length;
    if (!memmem(line, contents.length, opening, strlen(opening)))
        return note_error(records, add_document(records, line, contents.length, path));
    for (size_t length; line < end; line += length + 1) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        length = (size_t)((newline ? newline : end) - line);
        if (memchr(line, '{', length))
            TRY(note_error(records, add_document(records, line, length, path)));
    }
    return NULL;
}

static const char *job_key(struct arena *arena, const json_t *facts)
{
    const char *marks = text_in(facts, "job");
    return arena_printf(arena, "%" PRIu64 " ranks%s%s", count_in(facts, "size"), *marks ? ", " : "",
                        marks);
}

static bool is_same_process(const json_t *a, const json_t *b)
{
    return count_in(a, "pid") == count_in(b, "pid") &&
           strcmp(text_in(a, "host"), text_in(b, "host")) == 0 &&
           strcmp(text_in(a, "core"), text_in(b, "core")) == 0;
}

/* `chosen` has indices into `all`. */
static tpk_error *keep_once(struct records *records, const struct array *all,
                            const struct array *chosen)
{
    AUTO_MAP seen = {0};
    FOR_EACH (uint64_t, index, chosen) {
        struct record_of_rank *record = (struct record_of_rank *)all->items + *index;
        const struct record_of_rank *earlier =
            (const struct record_of_rank *)(uintptr_t)map_get(&seen, record->rank + 1);
        if (earlier && !is_same_process(earlier->facts, record->facts))
            TRY(records_note(records,
                             "rank %" PRIu64 " is both in %s and in %s; the first is shown",
                             record->rank, earlier->origin, record->origin));
        if (earlier)
            continue;
        TRY(map_put(&seen, record->rank + 1, (uintptr_t)record));
        TRY(array_append(&records->ranks, record, 1, sizeof(*record)));
        json_incref(record->facts);
        records->job = text_in(record->facts, "job");
        records->size = count_in(record->facts, "size");
    }
    ARRAY_SORT(&records->ranks, struct record_of_rank);
    for (uint64_t rank = 0; rank < records->size; rank++)
        if (!map_get(&seen, rank + 1))
            TRY(ARRAY_PUSH(&records->missing, uint64_t, rank));
    return NULL;
}

static tpk_error *note_other_job(struct records *records, const struct array *all,
                                 const struct bucket *job)
{
    const struct record_of_rank *items = all->items;
    AUTO_ARRAY ranks = {0};
    FOR_EACH (uint64_t, index, &job->members)
        TRY(ARRAY_PUSH(&ranks, uint64_t, items[*index].rank));
    ARRAY_SORT(&ranks, uint64_t);
    return records_note(records, "%s is from another job (%s), so its %s left out",
                        items[*(const uint64_t *)job->members.items].origin, job->key,
                        arena_printf(&records->arena, "%s %s",
                                     ranks_text(&records->arena, &ranks, RANGES_SHOWN),
                                     ranks.count == 1 ? "is" : "are"));
}

static void release_all(struct array *ranks)
{
    FOR_EACH (struct record_of_rank, record, ranks)
        json_decref(record->facts);
    array_free(ranks);
}

bool has_mark(const char *marks, const char *wanted)
{
    size_t length = strlen(wanted);
    for (const char *at = marks; length && (at = strstr(at, wanted)); at++)
        if ((at == marks || at[-1] == ' ' || at[-1] == '=') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

tpk_error *records_settle(struct records *records, const char *wanted)
{
    CLEANUP(release_all) struct array all = records->ranks;
    AUTO_BUCKETS jobs = {0};
    records->ranks = (struct array){0};
    for (size_t i = 0; i < all.count; i++) {
        const json_t *facts = ((struct record_of_rank *)all.items)[i].facts;
        if (!wanted || has_mark(text_in(facts, "job"), wanted))
            TRY(buckets_add(&jobs, job_key(&records->arena, facts), i, NULL));
    }
    if (all.count && !jobs.all.count)
        TRY(records_note(records, "no job has the mark '%s'; one has '%s'", wanted,
                         text_in(((struct record_of_rank *)all.items)->facts, "job")));
    buckets_sort(&jobs);
    FOR_EACH (struct bucket, job, &jobs.all)
        TRY(job == jobs.all.items ? keep_once(records, &all, &job->members)
                                  : note_other_job(records, &all, job));
    return arena_check(&records->arena);
}

void records_free(struct records *records)
{
    release_all(&records->ranks);
    array_free(&records->problems);
    array_free(&records->missing);
    arena_free(&records->arena);
}
