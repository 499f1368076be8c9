/* C++ type names, as a debugger writes them. */
#pragma once

#include "base/arena.h"

/* Whether the name is `pattern`; or, for a pattern that ends in one of "<,_", starts with it and is
 * not nested in such a type, as "ArrayRef<T>::iterator" is. */
bool type_matches(const char *name, const char *pattern);

/* The nth argument of a template, without `const`; "" if there is none. */
const char *template_argument(const char *name, int nth, struct arena *arena);

/* Demangles a symbol or a type's name. Gives NULL if it is neither, or if memory is short, which
 * marks the arena as failed. */
const char *demangle(const char *mangled, struct arena *arena);
