#include "target/filler.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum {
    GCORE_CHUNK = 1 << 20,
    DISK_BLOCK = 4096,
    MOST_BLOCKS_SAMPLED = 4096,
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

static bool has_written_zeros(const struct core *core, const struct core_segment *segment,
                              int *blocks_left)
{
    uint64_t end = segment->offset + (segment->held_end - segment->start),
             block = (segment->offset + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK;
    for (; *blocks_left > 0 && (block = next_data(core, block)) < end && end - block >= DISK_BLOCK;
         block += DISK_BLOCK) {
        --*blocks_left;
        if (is_zero(core, block, block + DISK_BLOCK))
            return true;
    }
    return false;
}

bool holes_mean_unwritten(const struct core *core)
{
    struct stat status;
    /* Larger blocks could hide a hole, and a file with no hole at all may have had them filled. */
    if (fstat(core->descriptor, &status) != 0 || status.st_blksize != DISK_BLOCK)
        return false;
    off_t hole = lseek(core->descriptor, 0, SEEK_HOLE);
    if (hole < 0 || hole >= status.st_size)
        return false;
    int blocks_left = MOST_BLOCKS_SAMPLED;
    for (size_t i = 0; i < core->segment_count; i++)
        if (has_written_zeros(core, &core->segments[i], &blocks_left))
            return true;
    return false;
}

/* Here the two members are offsets in the segment. */
static struct filler find_filler(const struct core *core, const struct core_segment *segment)
{
    uint64_t base = segment->offset, size = segment->held_end - segment->start;
    /* gcore records a mapping that the process could not read at all, such as one that stands for a
     * device's memory, as read-only zeros. */
    uint64_t sampled = size < MOST_READ_ONLY_BYTES ? size : MOST_READ_ONLY_BYTES;
    if (!segment->writable && !core_file_at(core, segment->start) &&
        is_zero(core, base, base + sampled))
        return (struct filler){0, 0};
    struct filler filler = {size, size};
    while (filler.doubtful > 0) {
        uint64_t chunk = (filler.doubtful - 1) / GCORE_CHUNK * GCORE_CHUNK;
        bool is_unwritten = core->holes_mean_unwritten && is_hole(core, base + chunk, base + size),
             is_too_short_to_tell = size - chunk <= 2 * (uint64_t)DISK_BLOCK;
        if (core->holes_mean_unwritten && !is_unwritten && !is_too_short_to_tell)
            break;
        if (!is_zero(core, base + chunk, base + filler.doubtful))
            break;
        filler.doubtful = chunk;
        filler.certain = is_unwritten ? chunk : filler.certain;
    }
    return filler;
}

struct filler filler_of(const struct core *core, const struct core_segment *segment)
{
    if (!core->by_gcore)
        return (struct filler){segment->held_end, segment->held_end};
    /* Threads that get here at the same time store the same answer. */
    _Atomic uint64_t *known = &core->fillers[2 * (segment - core->segments)];
    if (!known[0]) {
        struct filler offsets = find_filler(core, segment);
        known[1] = segment->start + offsets.certain;
        known[0] = segment->start + offsets.doubtful;
    }
    uint64_t doubtful = known[0];
    return (struct filler){doubtful, known[1]};
}
