/* A catalogue is one want that describes a whole namespace of generated classes, which are too many
 * to list and differ from release to release.
 *
 * The want's type is any one of the classes, and its path is the qualified name of the "held" type.
 * Its enumerators are the name and size of each class, each followed by the name and offset of
 * those members that have to do with the held type. A member's name begins with a mark. */
#pragma once

#include "layout/layout.h"

enum catalogue_mark {
    HOLDS_ONE = '.',
    HOLDS_VECTOR = '*',
    FLAG_OF_VECTOR = '!',  /* A bool just after such a vector, whose name extends the vector's. */
    HOLDS_OTHERWISE = '?', /* Any other template of the held type. */
};

struct type_index;

/* Fills in the want from the classes that the index has seen. */
tpk_error *catalogue_resolve(struct layout *layout, struct type_index *index, size_t want);

/* Gives the entry of a class, by its qualified name, or NULL. */
const struct enumerator *catalogue_class(const struct layout *layout, size_t want,
                                         const char *name);
/* Gives the member after a class's entry or after another member, or NULL at the class's end. */
const struct enumerator *catalogue_next_member(const struct enumerator *entry);
