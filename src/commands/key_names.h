/* Names for the tensors that are the keys of a dict, as in an optimizer's state. Their addresses
 * would mean nothing in another process or in a file. */
#pragma once

#include "base/map.h"
#include "commands/command.h"

/* A zeroed one is ready for use. */
struct key_names {
    bool has_searched;
    struct map by_object; /* from a tensor's Python object to its name in a model */
    struct map given;     /* from the hash of a name to the object that it was given to */
};

/* Gives the name that a model has for the key. Leaves *name alone if no model has the key, or if
 * another key has been given that name. The first call searches the heap. */
tpk_error *name_key(struct run *run, struct key_names *names, uint64_t key, const char **name);
void key_names_free(struct key_names *names);
