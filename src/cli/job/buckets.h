/* Numbers, such as ranks, sorted into buckets by a text. Adding one takes constant time. */
#pragma once

#include <jansson.h>

#include "base/array.h"

struct bucket {
    const char *key;
    struct array members;  /* of uint64_t, in the order in which they were added */
    const json_t *example; /* what came with the first */
    size_t order;          /* in which the buckets were made */
};

/* A zeroed one is empty. */
struct buckets {
    struct array all;
    json_t *indices; /* by key */
};

/* The key is copied. *ret is valid until the next bucket is made. */
tpk_error *buckets_find(struct buckets *buckets, const char *key, struct bucket **ret);
tpk_error *buckets_add(struct buckets *buckets, const char *key, uint64_t member,
                       const json_t *example);
/* Puts the fullest first. Nothing may be added afterwards. */
void buckets_sort(struct buckets *buckets);
void buckets_free(struct buckets *buckets);
#define AUTO_BUCKETS CLEANUP(buckets_free) struct buckets
