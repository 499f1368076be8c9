/* Statistics and single elements of a tensor, as text and as JSON. */
#pragma once

#include "base/json.h"
#include "scan/stats.h"
#include "tensor/gather.h"

/* The figures that are computed from a tensor's finite values. */
enum figure {
    FIGURE_MIN,
    FIGURE_MAX,
    FIGURE_MEAN,
    FIGURE_STD,
    FIGURES,
};

extern const char *const figure_names[FIGURES];

/* Returns false if there are too few finite values for the figure to exist. */
bool tally_figure(const struct tally *tally, enum figure figure, long double *ret);
int64_t tally_numel(const struct tally *tally);
/* Whether the tensor's values are whole numbers, which are shown exactly. `tensor` may be NULL. */
bool holds_integers(const tpk_tensor *tensor);

/* Adds a number: exactly if it is a value of an integer tensor, and else to six digits. `tensor` is
 * NULL for a number that is no value of a tensor. */
void add_number(struct text *out, const tpk_tensor *tensor, long double value);
/* The same in JSON, where floats are exact too, and one that is not finite is a string. */
void json_put_number(struct json *json, const char *key, const tpk_tensor *tensor,
                     long double value);

/* Adds one element with all of its digits. The second part counts only for a complex tensor. */
void add_element(struct text *out, const tpk_tensor *tensor, const long double parts[2]);
/* The same in JSON, where a complex number is a pair. */
void json_put_element(struct json *json, const char *key, const tpk_tensor *tensor,
                      const long double parts[2]);

/* Adds a figure, or "-" if it does not exist. `tensor` is NULL for a total over several tensors. */
void add_figure(struct text *out, const tpk_tensor *tensor, const struct tally *tally,
                enum figure figure);
/* Adds " (first at [3, 1])" if there is a NaN. `tensor` is NULL for a total, which adds nothing. */
void add_first_nan(struct text *out, const tpk_tensor *tensor, const struct tally *tally);
/* Adds "min 0, max 9, 2 NaN (first at [3, 1]), 1 Inf". */
void add_tally_line(struct text *out, const tpk_tensor *tensor, const struct tally *tally);

/* For a print that has left values out: adds a line about all of them, and takes the bytes that
 * were read from the budget. If it is too small, the line says that there was no scan. */
tpk_error *add_elided_note(struct text *out, const tpk_tensor *tensor, int64_t *budget);
