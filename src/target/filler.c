#include "target/filler.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum {
    GCORE_CHUNK = 1 << 20,
    DISK_BLOCK = 4096,
    /* A GPU driver reserves many GiB that gcore dumps as read-only zeros. These are not all read.
     */
    MOST_READ_ONLY_BYTES = 16 << 20,
};

/* The first offset at or after `offset` that is not in a hole of the file. */
static uint64_t next_data(const struct core *core, uint64_t offset)
{
    off_t found = lseek(core->descriptor, (off_t)offset, SEEK_DATA);
    return found >= 0 ? (uint64_t)found : errno == ENXIO ? UINT64_MAX : offset;
}

/* Whether the bytes [first, end) of the file are all zero. */
static bool is_zero(const struct core *core, uint64_t first, uint64_t end)
{
    static const char zeros[4 * DISK_BLOCK];
    char bytes[sizeof(zeros)];
    for (size_t length; (first = next_data(core, first)) < end; first += length) {
        length = end - first < sizeof(bytes) ? end - first : sizeof(bytes);
        if (!file_read_at(core->descriptor, first, bytes, length) ||
            memcmp(bytes, zeros, length) != 0)
            return false;
    }
    return true;
}

/* Whether [first, end) is a hole of the file, but for the disk blocks at its two ends. */
static bool is_hole(const struct core *core, uint64_t first, uint64_t end)
{
    return end - first > 2 * (uint64_t)DISK_BLOCK &&
           next_data(core, first + DISK_BLOCK) >= end - DISK_BLOCK;
}

/* How many of the segment's bytes are certain to be the process's. */
static uint64_t count_certain_bytes(const struct core *core, const struct core_segment *segment)
{
    uint64_t base = segment->offset, size = segment->held_end - segment->start;
    bool maps_a_file = core_file_at(core, segment->start) != NULL;
    if (!segment->writable && !maps_a_file && size > MOST_READ_ONLY_BYTES &&
        is_zero(core, base, base + MOST_READ_ONLY_BYTES))
        return 0;
    if (!maps_a_file && is_zero(core, base, base + size))
        return 0;
    /* Anonymous memory often ends in true zeros, as a large torch.zeros does. There, only a hole
     * that begins just where a chunk does is a sign that gcore gave up. */
    uint64_t certain = size;
    while (certain > 0) {
        uint64_t chunk = (certain - 1) / GCORE_CHUNK * GCORE_CHUNK;
        bool may_be_unwritten = maps_a_file || size - chunk <= 2 * (uint64_t)DISK_BLOCK ||
                                is_hole(core, base + chunk, base + size);
        if (!may_be_unwritten || !is_zero(core, base + chunk, base + certain))
            break;
        certain = chunk;
    }
    if (maps_a_file || certain == 0)
        return certain;
    uint64_t block_before = base + certain - DISK_BLOCK;
    bool gave_up = is_hole(core, base + certain, base + size) &&
                   next_data(core, block_before) < base + certain;
    return gave_up ? certain : size;
}

uint64_t filler_start(const struct core *core, const struct core_segment *segment)
{
    if (!core->by_gcore)
        return segment->held_end;
    /* Threads that get here at the same time store the same answer. */
    _Atomic uint64_t *known = &core->filler_starts[segment - core->segments];
    if (!*known)
        *known = segment->start + count_certain_bytes(core, segment);
    return *known;
}
