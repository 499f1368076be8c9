/* What `x.name` and `x[key]` give in Python, as far as that needs no code to run. An error's
 * message goes on from the name of x, as in "has no attribute y". */
#pragma once

#include "scope/roles.h"

/* If the class has a __getattribute__ of its own, *bypassed gets the name of the class. */
tpk_error *access_attribute(struct python *python, uint64_t object, const char *name, uint64_t *ret,
                            const char **bypassed);

/* A key as the user gave it. */
struct key {
    const char *literal; /* as python_add_literal writes it; NULL if it has no such form */
    uint64_t object;     /* or else the very object */
    const char *string;  /* set if it is a str */
    bool is_integer;
    int64_t integer;
};

/* If the class has a __getitem__ of its own, which may give something else than what is stored,
 * *bypassed gets the name of that class. */
tpk_error *access_item(struct python *python, uint64_t object, const struct key *key, uint64_t *ret,
                       const char **bypassed);
