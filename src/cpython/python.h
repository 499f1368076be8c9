/* The CPython in a debuggee, and its dicts, strings and types. */
#pragma once

#include "base/array.h"
#include "base/map.h"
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
    uint64_t runtime; /* the address of _PyRuntime, or 0 */
    int minor;        /* 12 for 3.12; 0 if unknown */
    bool is_free_threaded;
    uint64_t id_offset; /* of a thread's number in glibc's record of it; 0 until it is found */
    tpk_error *problem;

    /* The classes and the code objects that this request has met, by their addresses. */
    struct arena arena;
    struct map classes, codes;
};

void python_reset(struct python *python);
/* Forgets what may have changed if the debuggee has run. */
void python_begin_request(struct python *python);
/* Must succeed before the rest is used. TPK_NOT_FOUND if the debuggee has no Python. */
tpk_error *python_need(struct python *python);
/* The same for the other headers of this folder. They rest on conventions that change with each
 * release and that no layout records, so this refuses a release that is newer than we are. */
tpk_error *python_need_known(struct python *python);

static inline tpk_error *python_member(const struct python *python, enum python_want want,
                                       uint64_t address, uint64_t *ret)
{
    return member_read(python->target, &python->layout, want, address, ret);
}

static inline uint64_t python_offset(const struct python *python, enum python_want want)
{
    return layout_offset(&python->layout, want);
}

/* Reads an object's struct. Its reference count, which a running thread changes by merely using the
 * object, is left out of what is confirmed. */
tpk_error *python_read_object(const struct python *python, enum python_want whole, uint64_t object,
                              struct record *ret);
/* Gives 0 for an object that has been freed, and a huge number for an immortal one. */
tpk_error *python_refcount(const struct python *python, uint64_t object, uint64_t *ret);

struct dict_item {
    uint64_t key, value;
};

/* Appends the items of a live dict, or of a subclass; none unless it has from `least` to `most`. */
tpk_error *python_dict_items(const struct python *python, uint64_t address, uint64_t least,
                             uint64_t most, struct array *items);

/* Appends the first `most` items of a dict, in the order of their insertion. */
tpk_error *python_first_items(const struct python *python, uint64_t address, uint64_t most,
                              struct array *items);
/* The same for keys that the instances of a class share, and one instance's array of values. */
tpk_error *python_shared_items(const struct python *python, uint64_t keys, uint64_t values,
                               struct array *items);
/* Gives the value of a key that is a str, or 0. */
tpk_error *python_dict_get(const struct python *python, uint64_t dict, const char *key,
                           uint64_t *ret);

/* Adds the first `most` characters of a str as UTF-8, and gives the number that it has in all. They
 * are not made printable. */
tpk_error *python_add_characters(const struct python *python, uint64_t object, uint64_t most,
                                 struct text *out, uint64_t *length);
/* Whether an object is a str with this text. */
tpk_error *python_string_is(const struct python *python, uint64_t object, const char *text,
                            bool *ret);
/* A str as printable UTF-8, cut after 200 characters. */
tpk_error *python_string(const struct python *python, uint64_t object, struct arena *arena,
                         const char **ret);

/* Appends the address of a type, and those of all the classes that derive from it, once each. */
tpk_error *python_type_and_subclasses(const struct python *python, uint64_t type,
                                      struct array *ret);

/* The word that holds an instance's __dict__, once that exists. */
tpk_error *python_instance_dict(const struct python *python, uint64_t object, uint64_t *ret);
