/* What must hold for any tensor that a file's reader accepts. */
#pragma once

#include "fuzz.h"
#include "scan/diff.h"
#include "scan/stats.h"

/* Every element is counted once, and the tensor equals itself. */
static inline void require_consistent_scans(const tpk_tensor *tensor)
{
    const struct scan_options one_thread = {.threads = 1};
    struct tally tally;
    struct difference difference;
    REQUIRE(!tensor_stats(tensor, one_thread, &tally));
    REQUIRE(tally.finite + tally.nan + tally.inf == tensor->numel);
    REQUIRE(!tensor_diff(tensor, tensor, (struct tolerance){0, 0}, &difference, one_thread));
    REQUIRE(difference.count == 0);
}
