/* Entries of a census, as a table or as JSON. */
#pragma once

#include "frameworks/torch/heap/census.h"

struct row {
    const struct census_entry *entry;
    /* One more column, and the members that stand for it in JSON; both may be NULL. */
    const char *cell, *json;
};

/* Largest first. */
void sort_rows(struct array *rows);

/* `heading` is that of the extra column, or NULL. */
void add_rows_table(struct text *out, const struct census *census, const struct row *rows,
                    size_t count, const char *heading);
/* An array of objects. */
void add_rows_json(struct text *out, const struct row *rows, size_t count);

/* The memory of their storages, each byte counted once: a line, or members of a JSON object. */
tpk_error *add_totals(struct text *out, const struct array *rows, bool json);
/* What the census could not do: lines, or members of a JSON object. */
void add_census_caveats(struct text *out, const struct census *census, bool json);
