/* Numbers and slices as the user types them.
 *
 * In a debugger a number may be any expression, which the front end evaluates. `front_end` is NULL
 * in the program, where it must be a literal. Every error is TPK_INVALID, or fatal. */
#pragma once

#include "commands/syntax.h"
#include "private.h"

/* Has the front end evaluate an expression. A failure to do so is in ret->error, and no error. */
tpk_error *evaluate(const struct tpk_front_end *front_end, const char *expression,
                    struct tpk_value *ret);

/* Refuses what would mean one thing in Python and another in C, such as (0, 1) or 010. */
tpk_error *refuse_unlike_python(const char *index);

tpk_error *parse_integer(const struct tpk_front_end *front_end, const char *text, int64_t *ret);
tpk_error *parse_real(const struct tpk_front_end *front_end, const char *text, double *ret);
/* "2,3", "[2, 3]" or "(2, 3)". */
tpk_error *parse_integer_list(const struct tpk_front_end *front_end, struct arena *arena,
                              const char *text, int *count, const int64_t **ret);
/* A literal address, in decimal or after "0x". Returns false for any other text. */
bool parse_address(const char *text, uint64_t *ret);
/* A number of bytes, such as "4096", "1.5M" or "2GiB". */
tpk_error *parse_size(struct arena *arena, const char *text, int64_t *ret);

/* Turns what is between one pair of brackets, such as "i, 2:n, ...", into the text that
 * tensor_slice takes, in which every index is a plain number. */
tpk_error *parse_slice(const struct tpk_front_end *front_end, struct arena *arena, const char *text,
                       const char **ret);
