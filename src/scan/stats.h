/* The statistics of a whole tensor. They do not depend on the number of threads. */
#pragma once

#include "scan/schedule.h"
#include "scan/tally.h"

tpk_error *tensor_stats(const tpk_tensor *tensor, struct scan_options options, struct tally *ret);

/* How many bytes that reads, more or less. */
int64_t stats_cost(const tpk_tensor *tensor);
