/* Entries of a census as a table or as JSON, for `list` and `which`. */
#pragma once

#include "base/json.h"
#include "census/census.h"

/* An entry, and what a command has found out about it. */
struct row {
    const struct entry *entry;
    const char *cause; /* why nothing was found out; or NULL */
    int64_t nans, infinities;
    const int64_t *index; /* of the element at an address; NULL if there is none */
    int rank;
    int64_t byte; /* within that element */
};

/* A command's own columns, and the members that stand for them in JSON. */
struct columns {
    const char *headings; /* each followed by a tab, as each cell must be */
    void (*add_cells)(struct text *cells, const struct row *row);
    void (*add_members)(struct json *json, const struct row *row);
};

/* Sorts an array of rows, the largest first. */
void sort_rows(struct array *rows);

/* Both add the first `count` rows. `columns` may be NULL. The table ends without a newline. */
void add_rows_table(struct text *out, const struct census *census, const struct array *rows,
                    size_t count, const struct columns *columns);
void add_rows_json(struct json *json, const char *key, const struct array *rows, size_t count,
                   const struct columns *columns);

/* Adds a size such as "3.81 MiB". */
void add_size(struct text *out, uint64_t bytes);

/* Adds a line for each thing that the census could not do. After an empty answer, another says what
 * was searched. */
void add_census_limits(struct text *out, const struct census *census, bool answer_is_empty);
void add_census_limits_json(struct json *json, const struct census *census);
