/* Counts the NaNs and infinities of a census's arrays. Memory that several of them view is scanned
 * once. */
#pragma once

#include "frameworks/inventory.h"
#include "scan/stats.h"

struct trouble {
    int64_t nans, infinities;
};

struct trouble_counter {
    struct scan_options options; /* set by the caller; the rest starts as zero */
    struct map views;            /* from the start of some memory to the number of its arrays */
    struct map blocks;           /* from a block of such memory and a dtype to its counts */
};

/* Call for each array before any is counted. */
tpk_error *troubles_expect(struct trouble_counter *counter, const struct entry *entry);
/* Adds the counts of an entry's tensor to *sum. */
tpk_error *troubles_count(struct trouble_counter *counter, const struct entry *entry,
                          const tpk_tensor *tensor, struct trouble *sum);
void troubles_free(struct trouble_counter *counter);
