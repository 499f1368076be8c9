/* What the judge remembers from one operator to the next. */
#pragma once

#include "catch/finding.h"
#include "frameworks/frameworks.h"
#include "scope/source.h"

struct ledger {
    struct arena arena;
    struct sources sources;
    const char *framework_folder; /* of its Python package; NULL until it is known */
    struct map places;            /* from a hash of a stack to its struct place */
    struct map origins;           /* from a hash of a culprit to its struct infinity_origin */
    struct map notices;           /* the hashes of those that were given */

    struct map node_orders, node_places; /* by the address of a node of the graph */
    struct map infinities;               /* from a storage to the origin of its infinities */
    struct map excuses;                  /* from a storage to a struct excuse */
};

void ledger_free(struct ledger *ledger);

/* Gives the Python stack of a thread. Equal ones are kept once. */
tpk_error *ledger_place(struct ledger *ledger, const struct reader *reader, const char *package,
                        uint64_t thread, const struct place **ret);

/* Gives the place that made a node, or NULL. An address is used again, but an order is not. */
const struct place *ledger_node_place(const struct ledger *ledger, uint64_t node, uint64_t order);
tpk_error *ledger_note_node(struct ledger *ledger, uint64_t node, uint64_t order,
                            const struct place *place);

/* Gives a lasting copy. Equal ones are kept once. */
tpk_error *ledger_origin(struct ledger *ledger, struct infinity_origin origin,
                         const struct infinity_origin **ret);

/* Says that the NaNs of a storage are no finding: they are left in memory that is not initialised,
 * or have been reported. `tensor` limits that to the NaNs that it has now, and may be NULL. */
tpk_error *ledger_excuse(struct ledger *ledger, uint64_t storage, const tpk_tensor *tensor);
/* `position` is that of a NaN in a tensor on that storage. */
bool ledger_is_excused(const struct ledger *ledger, uint64_t storage, const tpk_tensor *tensor,
                       int64_t position);
tpk_error *ledger_end_excuse(struct ledger *ledger, uint64_t storage);

/* Returns true only the first time for each text. */
bool ledger_is_news(struct ledger *ledger, const char *text);
