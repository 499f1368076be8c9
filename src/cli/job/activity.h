/* Whether a rank hangs or goes on, from what its main thread does after it has been read. */
#pragma once

#include "cli/job/records.h"

/* Notes the counters of a process that has just been read, and whose record is the last. */
tpk_error *activity_begin(struct array *watched, const struct records *records, int pid);
/* Waits a moment, and sets "kept_running" in each of those records. */
tpk_error *activity_end(const struct array *watched);
