/* A function's parameters from its demangled name, and how far its prologue has moved the stack. */
#pragma once

#include "target/target.h"

enum {
    MAX_PARAMETERS = 64,
};

struct signature {
    const char *name;
    const char *parameters[MAX_PARAMETERS];
    size_t count;
    bool is_const;
};

tpk_error *signature_parse(const char *text, struct arena *arena, struct signature *ret);

/* The bytes that x86-64 code in [entry, pc) has pushed. TPK_INVALID unless it is known to have left
 * the argument registers alone. */
tpk_error *prologue_depth(struct target *target, uint64_t entry, uint64_t pc, uint64_t *ret);
