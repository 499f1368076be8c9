/* One rank, read into the JSON record that docs/job.md describes. */
#pragma once

#include "cli/debuggee.h"
#include "cli/job/distributed.h"

/* Stops the debuggee, which is open, and leaves it stopped. The caller frees *ret. */
tpk_error *read_rank(struct debuggee *debuggee, const struct identity *identity, char **ret);
