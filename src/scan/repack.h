/* Copying a box of elements from one arrangement in our own memory to another. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* One axis of the box, with its stride in bytes on either side. */
struct move {
    int64_t size, from, to;
};

/* Copies elements of `size` bytes. There are at most MAX_AXES axes, in any order; a `from` stride
 * may be negative or 0, and a `to` stride is positive. The two sides must not overlap. */
void repack(const unsigned char *from, unsigned char *to, const struct move *axes, int rank,
            size_t size);
