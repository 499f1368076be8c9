/* What the writers of the sections share. */
#pragma once

#include "cli/job/sections.h"

enum {
    ROWS = 4, /* of a table, unless all is asked for */
};

struct writer {
    const struct records *records;
    const struct answer *answer;
    bool is_full;
    struct arena *arena;
    struct array *sections;
    struct text cells, notes; /* of the section that is being written */
};

/* Gives `usual`, or SIZE_MAX if all is asked for. */
size_t shown_at_most(const struct writer *writer, size_t usual);
/* Such as "ranks 0-3, 7". */
const char *shown_ranks(const struct writer *writer, const struct array *numbers);
/* A member of a record that is a string, made printable. */
const char *shown_text(const struct writer *writer, const json_t *object, const char *key);
const char *plural(uint64_t count);
/* Whether a bucket is among the `most` that are shown: the fullest, which is what most ranks do,
 * and the emptiest, which are the odd ones. */
bool is_picked(const struct buckets *buckets, const struct bucket *bucket, size_t most);

/* Notes how many of `count` things were left out, since only `most` were shown. */
void note_rest(struct writer *writer, size_t count, size_t most, const char *what);
/* Notes the ranks whose records have a count at `part`.`key`, after the words `rest`. */
tpk_error *note_counts(struct writer *writer, const char *part, const char *key, const char *noun,
                       const char *rest);
/* Makes a section of the cells and the notes that have been written since the last. */
tpk_error *end_section(struct writer *writer, const char *title, bool is_finding, bool has_heading);

/* ---- write_places.c ---- */

tpk_error *write_collectives(struct writer *writer);
tpk_error *write_stacks(struct writer *writer);

/* ---- write_replicas.c ---- */

tpk_error *write_replicas(struct writer *writer);
