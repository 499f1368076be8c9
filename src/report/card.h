/* A tensor on the page: its values, statistics, histogram and heat map. */
#pragma once

#include "object/object.h"
#include "scan/stats.h"

struct card_maker {
    const struct tpk_print_options *options;
    struct scan_options scan;
    int64_t scan_budget; /* of elements, for the whole page */

    /* For the frame in hand. */
    int64_t cards, extra_cards, visits;
    bool left_some_out;
};

void card_maker_begin_frame(struct card_maker *maker);

/* A list or a module gives a card for each tensor in it. */
tpk_error *add_cards(struct card_maker *maker, const char *name, const struct object *object,
                     struct text *out);
