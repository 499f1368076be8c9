/* Finding the ranks among the processes of this machine. */
#pragma once

#include "cli/job/distributed.h"

struct found_rank {
    int pid;
    struct identity identity; /* its rank is NO_RANK if it could not be looked into */
};

/* Appends the ranks among a process and all that it has started, but not their workers. The pid 0
 * stands for all the user's processes. Nothing is stopped. */
tpk_error *discover_ranks(int pid, struct arena *arena, struct array *found);
