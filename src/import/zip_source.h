/* Lets minizip read a file that is already open. Its own fopen would look up the path again, and
 * would not close the file on exec. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unzip.h>

/* A 32-bit size or offset has this value if the true one is in the zip64 field. */
#define ZIP_PLACEHOLDER UINT32_MAX

struct zip_source {
    int descriptor;
    uint64_t size, position;
    /* A seek to ZIP_PLACEHOLDER goes this much further; zip_member.h says why. */
    uint64_t placeholder_shift;
    bool was_shifted;
};

/* Gives NULL on failure. The source must outlive the archive, whose closing leaves the file open.
 */
unzFile zip_source_open(struct zip_source *source);
/* This suits CLEANUP, and accepts a NULL archive. */
void zip_close_indirect(const unzFile *archive);
