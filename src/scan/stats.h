/* The statistics of a whole tensor. They do not depend on the number of threads. */
#pragma once

#include "scan/tally.h"

struct scan_options {
    int threads; /* 0 for one per processor, up to 16 */
    bool portable;
};

tpk_error *tensor_stats(const tpk_tensor *tensor, struct scan_options options, struct tally *ret);

/* How many bytes that reads, more or less. */
int64_t stats_cost(const tpk_tensor *tensor);
