/* A function's parameters from its demangled name. */
#pragma once

#include "base/arena.h"

enum {
    MAX_PARAMETERS = 64,
};

struct signature {
    const char *name;
    const char *parameters[MAX_PARAMETERS];
    size_t count;
    bool is_const;
};

/* The strings live in the arena. TPK_INVALID if the name gives no parameters that can be trusted.
 */
tpk_error *signature_parse(const char *text, struct arena *arena, struct signature *ret);
