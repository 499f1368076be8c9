/* What the ranks of a job have in common, and where they differ. */
#pragma once

#include "base/json.h"
#include "cli/job/buckets.h"
#include "cli/job/records.h"

/* The members of one process group that are in a collective on it. */
struct meeting {
    const char *group;    /* its ranks; "" if they are unknown */
    struct buckets calls; /* by call and line; the example is the "collective" of a record */
    bool disagrees;
    bool has_moved;      /* a rank may have left its call before the others were read */
    bool spans_groups;   /* the calls are on several groups that have the same ranks */
    struct array absent; /* the members that were read, and are in none of its collectives */
};

/* One parameter among the ranks that should agree on it. */
struct replica {
    const char *name;
    bool is_declared;      /* PyTorch keeps those ranks in step, so that they must agree */
    struct buckets values; /* by dtype, shape and fingerprint */
    bool differs, is_incomparable;
};

/* A zeroed one is empty. All buckets hold ranks, and the fullest is first. */
struct answer {
    struct buckets stacks; /* the example is the "stack" of a record */
    struct array meetings;
    struct buckets transfers; /* the calls that need no agreement, as in a meeting */
    struct buckets nans;      /* by the name of a tensor */
    struct array replicas;
    size_t compared, differing;
    struct buckets writes;  /* by how often the parameters have been written */
    struct array mid_step;  /* the ranks that are inside an optimizer */
    struct array running;   /* the ranks that went on after they were read */
    struct buckets caveats; /* of single ranks */
    bool has_gaps;          /* so the answer is partial, although every rank may be there */
};

tpk_error *answer_find(const struct records *records, struct answer *ret);
void answer_free(struct answer *answer);

/* Such as "broadcast from rank 0". */
const char *call_text(struct arena *arena, const json_t *collective);

/* ---- json.c ---- */

tpk_error *add_job_json(const struct records *records, const struct answer *answer,
                        struct text *out);
