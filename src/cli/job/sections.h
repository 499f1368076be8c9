/* The answer in words and tables, which both the terminal and the page show. */
#pragma once

#include "cli/job/answer.h"

/* All its text is printable. */
struct section {
    const char *title;
    bool is_finding;   /* it shows something that is amiss */
    const char *cells; /* lines whose cells are separated by tabs; may be "" */
    bool has_heading;  /* the first of those names the columns */
    const char *notes; /* lines that follow; may be "" */
};

/* The first section is about the whole job. Unless `is_full`, long tables are cut short, so that
 * the whole fits on a screen however many ranks there are. */
tpk_error *make_sections(const struct records *records, const struct answer *answer, bool is_full,
                         struct arena *arena, struct array *ret);

/* ---- show.c ---- */

void add_sections_text(const struct array *sections, struct text *out);
void add_sections_page(const struct array *sections, struct text *out);
