/* Python's numbers and strings, and any other object in a few words. */
#pragma once

#include "cpython/classes.h"

/* TPK_INVALID if the object is no int, or does not fit. */
tpk_error *python_integer(struct python *python, uint64_t object, int64_t *ret);

/* Lets a caller write some objects itself, also where they are inside containers. `add` sets
 * *is_done if it has added a text. */
struct brief_hook {
    tpk_error *(*add)(void *context, uint64_t object, struct python_class *class, struct text *out,
                      bool *is_done);
    void *context;
};

/* Adds a line that is repr() for numbers, short strings and small containers. Longer ones are cut
 * short with "...", and any other object is only its class, as in "<Trainer>". What cannot be read
 * becomes its cause in angle brackets, so only fatal errors are returned. `hook` may be NULL. */
tpk_error *python_add_brief(struct python *python, uint64_t object, const struct brief_hook *hook,
                            struct text *out);

/* Adds a key of a dict as a user would type it. *is_literal is false, and nothing is added, unless
 * it is None, a bool, a number, a str of a sensible length, or a tuple of those. */
tpk_error *python_add_literal(struct python *python, uint64_t object, struct text *out,
                              bool *is_literal);
