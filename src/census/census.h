/* The census: one search of a process's heap that finds the live arrays of every framework. */
#pragma once

#include "frameworks/frameworks.h"

struct census {
    /* Set by the caller; the rest starts as zero. */
    const struct reader *reader;
    bool all_frameworks; /* and not only those that are listed by default */
    int threads;         /* 0 for one per processor */

    struct inventory inventory;
    struct {
        bool is_searched;
        const char *problem; /* set if it is in the process but could not be searched */
        struct array words;  /* sorted */
    } sources[FRAMEWORK_COUNT];
};

/* Does the part of the work that needs no stopped process, so that a later census_take is quicker.
 * It fails if no framework can be searched. Use another struct census afterwards. */
tpk_error *census_prepare(struct census *census);
/* Fills the inventory. Its strings live in the reader's arena. */
tpk_error *census_take(struct census *census);
void census_free(struct census *census);
#define AUTO_CENSUS CLEANUP(census_free) struct census

/* Decodes an entry's array into `arena`. A tensor is many times the size of its entry, so a caller
 * that goes through many should use a scratch arena for each. */
tpk_error *census_open(const struct census *census, const struct entry *entry, struct arena *arena,
                       const tpk_tensor **ret);

/* Whether a framework that was searched has a type of device with this name. */
tpk_error *census_has_device_type(const struct census *census, const char *name, bool *ret);

/* The one entry with this name. It may end in " in module N", as a list prints it. TPK_NOT_FOUND if
 * there is none, or several. */
tpk_error *census_find_name(const struct census *census, const char *name,
                            const struct entry **ret);
