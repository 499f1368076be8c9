/* Telling the zeros that gcore made up from those that the process had.
 *
 * gcore copies each mapping a MiB at a time. An older one gives up at the first MiB that has an
 * unreadable page, such as a stack's guard or a page past the end of a mapped file, and leaves the
 * rest of the segment unwritten. It also writes zeros for a mapping that the process itself could
 * not read. The core marks neither case, and does not say which gdb wrote it. */
#pragma once

#include "target/core.h"

/* The address from which the segment's zeros may be made up; its held_end if none may be. The first
 * call reads some of the segment. Safe on any thread. */
uint64_t filler_start(const struct core *core, const struct core_segment *segment);
