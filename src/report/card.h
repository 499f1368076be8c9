/* A card is the box on the page that shows one tensor: its values, statistics, histogram and heat
 * map. */
#pragma once

#include "object/object.h"
#include "scan/stats.h"

struct card_maker {
    const struct tpk_print_options *options;
    struct scan_options scan;
    int64_t scan_budget; /* how many more elements may be scanned for the whole page */

    /* These count the work done for the current frame, which is limited. */
    int64_t cards, extra_cards, visits;
    bool left_some_out;
};

/* Resets the counts. Call it before the cards of each frame. */
void card_maker_begin_frame(struct card_maker *maker);

/* Adds the card of a tensor, or a card for each tensor in a list or a module. */
tpk_error *add_cards(struct card_maker *maker, const char *name, const struct object *object,
                     struct text *out);
