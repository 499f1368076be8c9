/* Statistics and differences, as text and JSON. */
#pragma once

#include "scan/diff.h"
#include "scan/stats.h"

/* A value of the tensor, or of none; integers are exact, and JSON's floats are too. */
void add_figure(struct text *out, const tpk_tensor *tensor, long double value, bool json);

enum {
    FIGURES = 4,
};

/* min, max, mean and std. */
extern const char *const figure_names[FIGURES];
void add_nth_figure(struct text *out, const tpk_tensor *tensor, const struct tally *tally, int nth,
                    bool json);

/* "min 0, max 9, 2 NaN (first at [3, 1]), 0 Inf" */
void add_tally_line(struct text *out, const tpk_tensor *tensor, const struct tally *tally);
/* A line for each figure. */
void add_tally_lines(struct text *out, const tpk_tensor *tensor, const struct tally *tally);
/* The cells of a table's row, or of its heading; `tensor` may be NULL for a total. */
void add_tally_row(struct text *out, const tpk_tensor *tensor, const struct tally *tally);
void add_tally_heading(struct text *out);
/* The members of a JSON object, without its braces. */
void add_tally_json(struct text *out, const tpk_tensor *tensor, const struct tally *tally);

void add_difference(struct text *out, const tpk_tensor *a, const tpk_tensor *b,
                    struct tolerance tolerance, const struct difference *difference, bool json);

/* Nested lists; a complex number is a pair, and one that is not finite a string. */
tpk_error *add_values_json(struct text *out, const tpk_tensor *tensor);

/* For a print that has left values out: a line on all of them, if the budget allows. */
tpk_error *add_elided_note(struct text *out, const tpk_tensor *tensor, int64_t *budget);
