/* The judgement of `catch`, for both front ends. A front end stops a thread at the addresses that
 * the judge asks for, and tells it of each stop. The judge follows the calls of each thread, and
 * checks the outermost operator when it returns. */
#pragma once

#include "arch/x86_64.h"
#include "catch/finding.h"
#include "frameworks/frameworks.h"
#include "private.h"

/* The functions to stop at, in one build at one address. A forked process can use its parent's. */
struct catalogue {
    const struct framework *framework;
    struct array operators; /* of struct operator_info, sorted by address */
    uint64_t catcher;       /* the function that a `catch` clause of C++ calls; or 0 */
    struct arena arena;
};

/* The error is marked as a missing object if no framework with operators is loaded. */
tpk_error *catalogue_read(const struct reader *reader, struct catalogue *ret);
void catalogue_free(struct catalogue *catalogue);
/* Whether the name of a file is that of a library with operators. */
bool has_operators(const char *path);

struct catch_options {
    bool stops_at_infinity;
    /* Each is an operator, a node or FILE:LINE. A finding that any of them names is passed over. */
    const char *const *skipped;
    size_t skipped_count;
    struct scan_options scan;
};

bool is_skipped(const struct catch_options *options, const struct culprit *culprit);

struct judge {
    /* Set by the caller; the rest starts as zero. */
    const struct catalogue *catalogue;
    const struct catch_options *options;

    uint64_t checked; /* how many calls */
    struct array threads;
    struct ledger *ledger;
};

void judge_free(struct judge *judge);

/* Its strings and its finding live in the reader's arena, or as long as the judge. */
struct verdict {
    uint64_t awaited;        /* an address to stop at from now on; or 0 */
    const char *notice;      /* something to tell the user at once, and only once; or NULL */
    struct finding *finding; /* or NULL */
};

/* Whether a stop would be of any use. If not, the front end can spare itself the rest. This also
 * says whether the trap needs its `floats`. */
bool judge_is_interested(struct judge *judge, const struct tpk_trap *trap, bool *needs_floats);
/* Only fatal errors are returned. Any other becomes a notice. */
tpk_error *judge_stop(struct judge *judge, const struct reader *reader, const struct tpk_trap *trap,
                      struct verdict *ret);

/* Whether a thread is in a call that will return to the address. `thread` is 0 for any. */
bool judge_awaits(const struct judge *judge, uint64_t thread, uint64_t address);
void judge_forget_thread(struct judge *judge, uint64_t thread);
