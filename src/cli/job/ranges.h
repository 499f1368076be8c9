/* Sets of ranks as text. */
#pragma once

#include "base/array.h"
#include "base/text.h"

/* Adds sorted numbers, each a uint64_t, as "0-3, 7". Beyond `most` such ranges, the rest are only
 * counted. */
void add_ranges(struct text *out, const struct array *numbers, size_t most);
/* The same after "rank " or "ranks ". */
const char *ranks_text(struct arena *arena, const struct array *numbers, size_t most);
/* Appends the numbers that add_ranges has written in full, as far as they are below `limit`. */
tpk_error *parse_ranges(const char *text, uint64_t limit, struct array *numbers);
