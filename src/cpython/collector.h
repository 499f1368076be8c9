/* The objects that Python's garbage collector tracks.
 *
 * It keeps each generation in a ring. The heads of those move between patch releases, so a ring is
 * entered through an object that is in it. */
#pragma once

#include "cpython/classes.h"

/* Whether the words before an object are the links that its class must have there. This tells an
 * object from other memory that holds the address of a class. */
tpk_error *python_has_sound_links(const struct python *python, uint64_t object,
                                  const struct python_class *class, bool *ret);

/* Adds the object and all others in its ring to `tracked`, unless it is there already or is not
 * tracked. Each is a key. So is a ring's head, which is no object. */
tpk_error *python_add_generation(struct python *python, uint64_t object, struct map *tracked);
