/* What is learnt once about each Python class, so that its instances can be read quickly. */
#pragma once

#include "cpython/python.h"

/* The built-in class that an object is an instance of, if we read it in a way of its own. */
enum python_kind {
    KIND_OTHER,
    KIND_NONE,
    KIND_BOOL,
    KIND_INT,
    KIND_FLOAT,
    KIND_STR,
    KIND_BYTES,
    KIND_TUPLE,
    KIND_LIST,
    KIND_DEQUE,
    KIND_SET,
    KIND_DICT,
    KIND_CELL,
    KIND_FUNCTION,
    KIND_MODULE,
    KIND_TYPE,
    KIND_CODE,
    KIND_FRAME,
    KIND_GENERATOR, /* or a coroutine */
    KIND_WEAK_REFERENCE,
};

/* A word of an instance that may point to another object. */
struct python_field {
    uint64_t offset;
    const char *name; /* as in __slots__; NULL if Python has none, and it may be no object at all */
};

struct python_class {
    uint64_t address;
    const char *full_name, *name; /* such as "collections.deque" and "deque" */
    enum python_kind kind;
    const struct python_class *base; /* the one whose struct it extends; NULL for `object` */
    const uint64_t *mro;             /* the addresses in __mro__ */
    size_t mro_count;

    bool is_builtin;   /* it is the very class that its kind names */
    bool is_collected; /* the garbage collector knows its instances */
    bool is_leaf;      /* its instances hold no other objects that matter */
    bool has_managed_dict, has_inline_values;
    bool is_descriptor, is_data_descriptor; /* it has __get__; it has __set__ too */
    uint64_t size, item_size, dict, shared_keys;
    int64_t dict_offset;
    const struct python_field *fields; /* those of its bases too */
    size_t field_count;

    /* For a caller that classifies classes: 0 until it has stored its answer here. */
    unsigned note;
};

/* The results live until the next request. TPK_CORRUPT if there is no such thing at the address. */
tpk_error *python_class_at(struct python *python, uint64_t type, struct python_class **ret);
tpk_error *python_class_of(struct python *python, uint64_t object, struct python_class **ret);

/* Whether the class, or any in its __mro__, has this full name. */
tpk_error *python_class_derives(struct python *python, const struct python_class *class,
                                const char *full_name, bool *ret);

static inline bool is_python_container(enum python_kind kind)
{
    return kind >= KIND_TUPLE && kind <= KIND_DICT;
}
