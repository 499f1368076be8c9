#include "cli/job/writer.h"

#include <inttypes.h>

#include "cli/job/ranges.h"
#include "commands/rows.h"

enum {
    RANGES = 4, /* of ranks in one cell, unless all is asked for */
};

size_t shown_at_most(const struct writer *writer, size_t usual)
{
    return writer->is_full ? SIZE_MAX : usual;
}

const char *shown_ranks(const struct writer *writer, const struct array *numbers)
{
    return ranks_text(writer->arena, numbers, shown_at_most(writer, RANGES));
}

const char *shown_text(const struct writer *writer, const json_t *object, const char *key)
{
    return printable(writer->arena, text_in(object, key));
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

tpk_error *end_section(struct writer *writer, const char *title, bool is_finding, bool has_heading)
{
    return ARRAY_PUSH(writer->sections, struct section, title, is_finding,
                      text_move(&writer->cells, writer->arena), has_heading,
                      text_move(&writer->notes, writer->arena));
}

void note_rest(struct writer *writer, size_t count, size_t most, const char *what)
{
    if (count > most)
        text_printf(&writer->notes, "... and %zu more %s%s; --full shows all.\n", count - most,
                    what, plural(count - most));
}

bool is_picked(const struct buckets *buckets, const struct bucket *bucket, size_t most)
{
    size_t index = (size_t)(bucket - (const struct bucket *)buckets->all.items);
    return index == 0 || buckets->all.count - index < most;
}

tpk_error *note_counts(struct writer *writer, const char *part, const char *key, const char *noun,
                       const char *rest)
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
                    having.count > 1 ? "each of " : "", shown_ranks(writer, &having));
    return NULL;
}
