/* The dynamic type of a C++ object, from its run-time type information (Itanium ABI). It needs
 * neither symbols nor debug info, and freed or random memory rarely passes for it. */
#pragma once

#include "target/target.h"

enum {
    MAX_LINEAGE = 16,
};

struct cxx_class {
    struct cxx_class *next;
    uint64_t vtable;
    /* Qualified names: the class, then each base that starts at the same address. */
    const char *lineage[MAX_LINEAGE];
    uint64_t type_infos[MAX_LINEAGE];
    size_t depth;
};

/* TPK_CORRUPT if what is there is no polymorphic object. The result lives until target_refresh. */
tpk_error *rtti_class_of(struct target *target, uint64_t object, const struct cxx_class **ret);

/* As dynamic_cast: from any polymorphic subobject to the named base, virtual or not. Also gives the
 * class of the whole object. */
tpk_error *rtti_cast(struct target *target, uint64_t object, const char *base,
                     const struct cxx_class **class, uint64_t *ret);

static inline const char *class_name(const struct cxx_class *class)
{
    return class->lineage[0];
}

bool class_is(const struct cxx_class *class, const char *name);
bool class_derives_from(const struct cxx_class *class, const char *name);

/* What follows the last "::" outside template arguments. */
const char *unqualified(const char *name);
