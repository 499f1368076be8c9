/* The type of a Python object: its name and its bases.
 *
 * This needs only three offsets, which have not moved since Python 3.0. They come from CPython's
 * own layout, or from that of a library that was compiled against Python.h. So a tensor's class can
 * be named even under a Python whose dicts we cannot read. */
#pragma once

#include "target/target.h"

struct python_types {
    struct target *target;
    uint64_t type_offset;              /* of ob_type in an object */
    uint64_t name_offset, base_offset; /* of tp_name and tp_base in a type */
};

/* Whether there is a Python object at the address. It needs no layout and gives no offsets, so it
 * is a way to avoid looking for a layout in vain. */
tpk_error *may_be_python_object(struct target *target, uint64_t object, bool *ret);

/* Checks that there is a Python object at the address, and fails with TPK_NOT_FOUND if not. A
 * free-threaded interpreter makes the head of every object longer. For one of those, this moves the
 * offsets in *types along, and `extra_head` gets the number of bytes; otherwise it gets 0. */
tpk_error *python_expect_object(struct python_types *types, uint64_t object, uint64_t *extra_head);

tpk_error *python_type_of(const struct python_types *types, uint64_t object, uint64_t *ret);

/* The tp_name of a type, such as "numpy.ndarray", kept in the arena. */
tpk_error *python_full_type_name(const struct python_types *types, uint64_t type,
                                 struct arena *arena, const char **ret);
/* The same without its module, which is what type.__name__ gives. */
tpk_error *python_type_name(const struct python_types *types, uint64_t type, struct arena *arena,
                            const char **ret);

/* Gives the object's type, or the base of that type, whose tp_name is `name`; 0 if there is none.
 */
tpk_error *python_ancestor_named(const struct python_types *types, uint64_t object,
                                 const char *name, uint64_t *ret);
