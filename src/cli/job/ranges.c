#include "cli/job/ranges.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void add_ranges(struct text *out, const struct array *numbers, size_t most)
{
    const uint64_t *all = numbers->items;
    for (size_t first = 0, end, shown = 0; first < numbers->count; first = end, shown++) {
        if (shown == most) {
            text_printf(out, " and %zu more", numbers->count - first);
            return;
        }
        for (end = first + 1; end < numbers->count && all[end] == all[end - 1] + 1;)
            end++;
        text_printf(out, "%s%" PRIu64, first ? ", " : "", all[first]);
        if (end - first > 1)
            text_printf(out, "-%" PRIu64, all[end - 1]);
    }
}

const char *ranks_text(struct arena *arena, const struct array *numbers, size_t most)
{
    AUTO_TEXT text = {0};
    text_add(&text, numbers->count == 1 ? "rank " : "ranks ");
    add_ranges(&text, numbers, most);
    return text_move(&text, arena);
}

tpk_error *parse_ranges(const char *text, uint64_t limit, struct array *numbers)
{
    for (uint64_t next = 0; *text >= '0' && *text <= '9'; text += strspn(text, ", ")) {
        char *end;
        uint64_t first = strtoull(text, &end, 10),
                 last = *end == '-' ? strtoull(end + 1, &end, 10) : first;
        for (next = first > next ? first : next; next <= last && next < limit; next++)
            TRY(ARRAY_PUSH(numbers, uint64_t, next));
        text = end;
    }
    return NULL;
}
