/* The objects that one Python object refers to, and by what names. */
#pragma once

#include "cpython/classes.h"

/* How an object refers to another, and what `key` then is. */
enum reference_kind {
    BY_INDEX,     /* the index, in a tuple, list or deque */
    BY_KEY,       /* the key in a dict, an object */
    AS_MEMBER,    /* nothing: it is a member of a set, or a key of a dict */
    BY_ATTRIBUTE, /* the name, a str */
    BY_FIELD,     /* the name, as a `const char *` of our own */
    AS_DICT,      /* nothing: it is the __dict__, whose items are the object's attributes */
    BY_VARIABLE,  /* the name, a str, of a variable in a frame or a generator */
    UNNAMED,      /* nothing: Python code cannot get at it */
};

struct python_reference {
    uint64_t target, key;
    enum reference_kind kind;
};

/* The len() of a container. */
tpk_error *python_length(const struct python *python, uint64_t object,
                         const struct python_class *class, uint64_t *ret);

/* Appends references to the first `most` items of a container, in the order in which Python goes
 * through them. Those of a dict are its values. */
tpk_error *python_items(const struct python *python, uint64_t object,
                        const struct python_class *class, uint64_t most, struct array *references);

/* Like python_items, but fails unless all of the first `count` items are there. It is for callers
 * that show items in a row, where those after a gap would appear in the wrong places. */
tpk_error *python_gapless_items(const struct python *python, uint64_t object,
                                const struct python_class *class, uint64_t count,
                                struct array *references);

/* Appends references to what an object holds besides items: its fields, and its __dict__ or the
 * attributes that stand in the place of one. */
tpk_error *python_holdings(struct python *python, uint64_t object, const struct python_class *class,
                           struct array *references);

/* Appends the fields that have names, and the attributes. Of a __dict__ it takes the first `most`
 * items, which are BY_KEY. */
tpk_error *python_stored_attributes(struct python *python, uint64_t object,
                                    const struct python_class *class, uint64_t most,
                                    struct array *references);

/* Appends every reference that we can see, once each: the items, the holdings, the keys of a dict,
 * and the variables of a frame. After a failure the array still has those that could be read. */
tpk_error *python_references(struct python *python, uint64_t object,
                             const struct python_class *class, struct array *references);

/* Gives what `object.name` is if that needs no code to run, or 0 if the object has no such thing
 * stored. If a property is in the way, *computed_by gets the name of its class, and *ret 0. */
tpk_error *python_attribute(struct python *python, uint64_t object, const char *name, uint64_t *ret,
                            const char **computed_by);
/* The same, but it passes over the class: only what the instance itself stores counts. */
tpk_error *python_own_attribute(struct python *python, uint64_t object, const char *name,
                                uint64_t *ret);
