/* Entries of a census as a table or as JSON, for `list` and `which`. */
#pragma once

#include "base/json.h"
#include "commands/command.h"
#include "holders/paths.h"

/* An entry, and what a command has found out about it. */
struct row {
    const struct entry *entry;
    const char *cause; /* why nothing was found out; or NULL */
    int64_t nans, infinities;
    const int64_t *index; /* of the element at an address; NULL if there is none */
    int rank;
    int64_t byte; /* within that element */

    uint32_t group;   /* that of its holder; set by find_row_holders */
    struct path path; /* set by name_rows; its text is NULL if no variable leads to the entry */
    size_t alike;     /* how many rows after this one are left out of the table; set by fold_rows */
};

/* A command's own columns, and the members that stand for them in JSON. */
struct columns {
    const char *headings; /* each followed by a tab, as each cell must be */
    void (*add_cells)(struct text *cells, const struct row *row);
    void (*add_members)(struct json *json, const struct row *row);
};

/* Finds what holds the entries of the run's census, if there are any rows. */
tpk_error *find_row_holders(struct run *run, struct array *rows);
/* Sorts an array of rows, the largest first, and last those that are only shapes. */
void sort_rows(struct array *rows);
/* Marks each long run of sorted rows that differ only in their addresses and in the ends of their
 * paths, so that a table has just its first few. */
void fold_rows(struct array *rows);
/* Gives a path to each of the first `count` rows that is not folded away. It reads the debuggee. */
tpk_error *name_rows(struct run *run, struct array *rows, size_t count);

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
