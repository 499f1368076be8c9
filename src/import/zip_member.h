/* The bytes of one member of a zip archive.
 *
 * Minizip 1.1, which Debian 12 has, ignores a member's zip64 field on 64-bit machines, and takes
 * the placeholder 0xffffffff for the true size or offset. So we apply that field here, and inflate
 * with zlib directly, since minizip would stop at the false size. */
#pragma once

#include "base/file.h"
#include "import/zip_source.h"
#include "target/target.h"

enum {
    ZIP_CHUNK = 2 << 20,
};

struct zip_member {
    const char *name; /* Errors call it this. */
    int descriptor;
    uint64_t start, packed_size, size;
    uLong crc;
    bool is_deflated;
};

/* Locates the archive's current member, and checks that it is readable and lies within the file. */
tpk_error *zip_member_locate(unzFile archive, struct zip_source *source, const char *name,
                             struct zip_member *ret);
/* Reads a member to its end and checks its CRC. `copy` gets all of a deflated member, but only the
 * first ZIP_CHUNK bytes of a stored one, which can be read where it lies. */
tpk_error *zip_member_unpack(const struct zip_member *member, struct target *target,
                             struct output *copy);
