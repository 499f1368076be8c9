/* The tensors in a module, a dict, a list or a glob, each with a name of its own. */
#pragma once

#include "commands/command.h"
#include "export/named.h"

enum flattening {
    /* Each tensor is followed by its gradient, and a nested or distributed one gives its parts. */
    AS_ROWS,
    /* As in a state_dict. Fails if two tensors would get one name. */
    AS_KEYS,
};

struct member {
    const char *name; /* such as a.0.b */
    const char *path; /* such as "a"[0]."b", which tells it from the key "a.0.b" */
    const tpk_tensor *tensor;
};

/* A zeroed one is empty. */
struct members {
    struct array all; /* of struct member, in the container's order */
    int64_t others;   /* how many values are neither tensors nor None */
};

/* Whether the object is a container that may hold tensors. */
bool holds_many(const struct object *object);
/* Fails, as run_tensor does, unless the object is one tensor. */
tpk_error *expect_tensor(const struct object *object);

/* `object` is what the nth operand names. Fails if any child cannot be read, since the rest would
 * pass for the whole. */
tpk_error *flatten(struct run *run, size_t nth, const struct object *object, enum flattening how,
                   struct members *ret);
void members_free(struct members *members);

/* Gives the local shard of a distributed tensor, and any other tensor as it is. Adds the caveats of
 * its values to the run, and sets *is_shard if it gives a shard. */
const tpk_tensor *local_values(struct run *run, const tpk_tensor *tensor, bool *is_shard);
