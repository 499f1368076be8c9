/* The memory of a dead process: from its core, or from the files that it had mapped. */
#pragma once

#include "target/core.h"
#include "target/target.h"

/* The error says why bytes are missing, and how to get them next time. */
tpk_error *core_read(struct target *target, uint64_t address, void *buffer, size_t length,
                     bool files_will_do);
/* Safe on any thread. Refuses files that core_survey has not met. */
bool core_read_quietly(const struct target *target, uint64_t address, void *buffer, size_t length,
                       bool files_will_do);

/* Fails if none of the range can be had. Else, if some of it comes from a file, *label says so;
 * it lives until target_refresh. */
tpk_error *core_survey(struct target *target, uint64_t address, uint64_t length,
                       const char **label);

/* Fails if a mapped file whose name starts with `prefix` is missing or has changed. */
tpk_error *core_check_libraries(struct target *target, const char *prefix);
