/* The CPython in a debuggee, and the few kinds of its objects that we read. */
#pragma once

#include "base/array.h"
#include "cpython/types.h"
#include "layout/library.h"

enum python_want {
#define WANT(id, ...) id,
#include "cpython/members.def"
};

extern const struct library python_library;

struct python {
    /* Set by the caller; the rest starts as zero. */
    struct target *target;
    const struct search_paths *paths;

    struct layout layout;
    struct python_types types;
    uint64_t dict_type, string_type;
    tpk_error *problem;
};

void python_reset(struct python *python);
/* Must succeed before the rest is used. TPK_NOT_FOUND if the debuggee has no Python. */
tpk_error *python_need(struct python *python);

struct dict_item {
    uint64_t key, value;
};

/* Appends the items of a live dict, or of a subclass; none unless it has from `least` to `most`. */
tpk_error *python_dict_items(const struct python *python, uint64_t address, uint64_t least,
                             uint64_t most, struct array *items);

/* A str as printable UTF-8, cut after 200 characters. */
tpk_error *python_string(const struct python *python, uint64_t object, struct arena *arena,
                         const char **ret);

/* Appends the address of a type, and those of all the classes that derive from it, once each. */
tpk_error *python_type_and_subclasses(const struct python *python, uint64_t type,
                                      struct array *ret);

/* The word that holds an instance's __dict__, once that exists. */
tpk_error *python_instance_dict(const struct python *python, uint64_t object, uint64_t *ret);
