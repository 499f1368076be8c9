/* Finding the element with the lowest position among those of a block that match, although the
 * block need not be packed in the order of the positions. */
#pragma once

#include "scan/blocks.h"
#include "scan/decode.h"

/* A block's elements first, first + step, and so on. */
struct stretch {
    int64_t first, step, count;
};

/* Whether any element of the stretch matches. */
typedef bool stretch_test(void *context, struct stretch stretch);

/* Looks only at positions below *position. If an element matches, lowers *position to it and
 * returns its number in the block; otherwise returns -1. A low *position makes the search short.
 * `test` gets at most `longest` adjacent elements at a time, or DECODED_AT_ONCE that are apart. */
int64_t block_find_earliest(const struct block *block, const struct walk *walk, stretch_test *test,
                            void *context, int64_t longest, int64_t *position);

/* The elements of a stretch: in the block itself if they are adjacent, or else copied to `room`,
 * which holds DECODED_AT_ONCE. */
struct elements block_elements(const struct block *block, const struct walk *walk,
                               struct stretch stretch, struct decoded *room);
