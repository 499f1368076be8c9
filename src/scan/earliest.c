#include "scan/earliest.h"

#include <stdlib.h>

#include "scan/repack.h"

enum {
    SHORTEST_RUN = 64, /* shorter runs of adjacent elements cost more in calls than they save */
};

/* An axis of the block, turned so that positions rise along it. */
struct direction {
    int64_t size, step, weight;
};

struct search {
    stretch_test *test;
    void *context;
    struct direction axes[MAX_AXES]; /* stretches lie along the last */
    int rank;
    int64_t longest; /* the most elements in a stretch */
    int64_t position, found;
};

/* Tests `count` elements along the last axis, as a stretch with a positive step. */
static bool any_match(const struct search *search, int64_t first, int64_t count)
{
    int64_t step = search->axes[search->rank - 1].step;
    int64_t lowest = step < 0 ? first + (count - 1) * step : first;
    return search->test(search->context, (struct stretch){lowest, llabs(step), count});
}

static void search_line(struct search *search, int64_t first, int64_t position)
{
    struct direction axis = search->axes[search->rank - 1];
    int64_t end = smaller(axis.size, (search->position - position - 1) / axis.weight + 1);
    for (int64_t at = 0; at < end; at += search->longest) {
        int64_t count = smaller(search->longest, end - at);
        if (!any_match(search, first + at * axis.step, count))
            continue;
        while (count > 1) {
            int64_t half = count / 2;
            bool in_first_half = any_match(search, first + at * axis.step, half);
            at += in_first_half ? 0 : half;
            count = in_first_half ? half : count - half;
        }
        search->found = first + at * axis.step;
        search->position = position + at * axis.weight;
        return;
    }
}

static void search_box(struct search *search, int depth, int64_t first, int64_t position)
{
    if (depth == search->rank - 1) {
        search_line(search, first, position);
        return;
    }
    struct direction axis = search->axes[depth];
    for (int64_t i = 0; i < axis.size && position + i * axis.weight < search->position; i++)
        search_box(search, depth + 1, first + i * axis.step, position + i * axis.weight);
}

int64_t block_find_earliest(const struct block *block, const struct walk *walk, stretch_test *test,
                            void *context, int64_t longest, int64_t *position)
{
    struct search search = {.test = test, .context = context, .position = *position, .found = -1};
    int64_t first = 0, lowest = block->first, step = 1;
    for (int i = walk->rank - 1; i >= 0; step *= block->sizes[i--]) {
        struct direction axis = {block->sizes[i], step, walk->axes[i].weight};
        if (axis.weight < 0) {
            first += (axis.size - 1) * axis.step;
            lowest += (axis.size - 1) * axis.weight;
            axis = (struct direction){axis.size, -axis.step, -axis.weight};
        }
        struct direction *inner = search.rank ? &search.axes[search.rank - 1] : NULL;
        if (inner && axis.step == inner->size * inner->step &&
            axis.weight == inner->size * inner->weight)
            inner->size *= axis.size;
        else if (axis.size > 1 || !inner)
            search.axes[search.rank++] = axis;
    }
    if (lowest >= *position)
        return -1;
    int along = 0;
    for (int i = 1; i < search.rank && search.axes[0].size < SHORTEST_RUN; i++)
        along = search.axes[i].size > search.axes[along].size ? i : along;
    struct direction chosen = search.axes[along];
    search.axes[along] = search.axes[search.rank - 1];
    search.axes[search.rank - 1] = chosen;
    search.longest = llabs(chosen.step) == 1 ? longest : DECODED_AT_ONCE;
    search_box(&search, 0, first, lowest);
    *position = search.position;
    return search.found;
}

struct elements block_elements(const struct block *block, const struct walk *walk,
                               struct stretch stretch, struct decoded *room)
{
    int64_t size = walk->tensor->dtype->size;
    /* Only a block of consecutive positions needs the position, and there this is right. */
    struct elements elements = {block->bytes + stretch.first * size, stretch.count,
                                block->first + stretch.first};
    if (stretch.step != 1) {
        repack(elements.bytes, (unsigned char *)room->values,
               &(struct move){stretch.count, stretch.step * size, size}, 1, (size_t)size);
        elements.bytes = (const unsigned char *)room->values;
    }
    return elements;
}
