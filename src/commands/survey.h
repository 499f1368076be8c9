/* The statistics of a tensor, or of every tensor in a module, a dict, a list or a glob. */
#pragma once

#include "commands/command.h"

struct survey_row {
    const char *name;
    const tpk_tensor *tensor;
    struct tally tally;
};

/* A zeroed one is empty. */
struct survey {
    const tpk_tensor *only; /* set if the object is one tensor; there are no rows then */
    struct array rows;
    struct tally total;
};

/* `object` is what the first operand names. Adds the caveats of all its tensors to the run.
 * Fails if any cannot be scanned, since a total without it would pass for the whole. */
tpk_error *survey_take(struct run *run, const struct object *object, struct survey *survey);
void survey_free(void *survey);
