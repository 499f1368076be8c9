/* How much memory some entries of a census hold, with each byte counted once. */
#pragma once

#include "frameworks/inventory.h"

struct device_total {
    const char *device;
    uint64_t bytes;
};

/* A zeroed one is empty. */
struct totals {
    struct array holdings; /* what has been added so far */
    size_t uncounted;      /* entries whose memory is not known */
    /* Set by totals_finish. */
    struct array devices; /* of struct device_total, by name */
    uint64_t bytes;
};

tpk_error *totals_add(struct totals *totals, const struct entry *entry);
tpk_error *totals_finish(struct totals *totals);
void totals_free(struct totals *totals);
