/* For `tensor args` where the arguments are lost: the tensors that the stack still leads to. */
#pragma once

#include "commands/frames.h"

/* A zeroed one is empty. */
struct candidates {
    struct array items; /* of struct candidate */
    /* The frame beyond which the search could not go, for want of a library's symbols; or NULL. */
    const struct tpk_frame *blocked_at;
};

/* Searches the selected frame, and goes outwards to the first function that takes a tensor. With
 * `also_data`, it also searches the heap for the tensors whose data the selected frame points into.
 */
tpk_error *candidates_search(struct run *run, bool also_data, struct candidates *ret);

/* Each line starts with a newline. */
tpk_error *candidates_add_text(struct run *run, const struct candidates *candidates,
                               struct text *out);
tpk_error *candidates_add_json(struct run *run, const struct candidates *candidates,
                               struct json *json);

/* Adds a value in full, as `tensor args` shows them all. */
tpk_error *add_argument_value(const struct run *run, const struct object *value, struct text *out);
