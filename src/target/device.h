/* Telling device memory from the host's. A host read of a device pointer succeeds and gives zeros,
 * so this goes by the mappings and never by whether a read works. */
#pragma once

#include "target/target.h"

enum residence {
    IN_HOST,
    IN_SHARED_PAGES, /* of the host; pinned memory is among these */
    IN_MANAGED,
    IN_DEVICE,
    NOT_MAPPED,
};

/* Whether the debugger can read CUDA memory now. */
tpk_error *target_reads_cuda(struct target *target, bool *ret);

/* Always IN_HOST for a process that has no CUDA, whose mappings are then not even asked for. */
tpk_error *target_residence(struct target *target, uint64_t address, enum residence *ret);

/* Whether the address is in a mapped file whose name starts with `prefix`. */
tpk_error *target_is_in_file(struct target *target, uint64_t address, const char *prefix,
                             bool *ret);
