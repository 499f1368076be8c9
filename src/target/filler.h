/* Telling the zeros that gcore made up from those that the process had.
 *
 * gcore copies each mapping a MiB at a time. An older one gives up at the first MiB that has an
 * unreadable page, such as a stack's guard or a page past the end of a mapped file, and leaves the
 * rest of the segment unwritten. The core does not mark that, and does not say which gdb wrote it.
 *
 * The file system can tell. An older gcore writes true zeros as data, so that a hole in its file is
 * what it left unwritten. But a newer gcore makes holes of true zeros too, and copying a core can
 * make or fill holes. Then the zeros that end a segment can only be called doubtful. */
#pragma once

#include "target/core.h"

/* Two addresses in a segment, the first no greater than the second. Each is its held_end if there
 * are no such zeros. */
struct filler {
    uint64_t doubtful; /* from here on the segment has only zeros, which may be made up */
    uint64_t certain;  /* from here on they are made up */
};

/* Whether the holes in a core from gcore are just what it left unwritten. Reads some of the file.
 */
bool holes_mean_unwritten(const struct core *core);

/* The first call for a segment reads some of it. Safe on any thread. */
struct filler filler_of(const struct core *core, const struct core_segment *segment);
