/* Values whose types the debugger has resolved and lends through the member callback. Template
 * instantiations are in the debug info of any program that holds one. */
#pragma once

#include "target/target.h"

struct lent {
    uint64_t type; /* the debugger's handle */
    const char *name;
    uint64_t address, size;
};

/* `path` is names joined by dots, each as in tpk_callbacks.member. TPK_NOT_FOUND if one is not
 * there. The type's name is kept in the arena. */
tpk_error *lent_find(struct target *target, struct arena *arena, struct lent owner,
                     const char *path, struct lent *ret);

/* The name of the enumerator that a member holds. */
tpk_error *lent_enumerator(struct target *target, struct arena *arena, struct lent owner,
                           const char *path, const char **ret);

/* Reads a member of at most 64 bits, without its sign. */
tpk_error *lent_read(struct target *target, struct arena *arena, struct lent owner,
                     const char *path, uint64_t *ret);
