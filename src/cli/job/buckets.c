#include "cli/job/buckets.h"

#include <stdlib.h>

tpk_error *buckets_find(struct buckets *buckets, const char *key, struct bucket **ret)
{
    size_t count = buckets->all.count;
    if (!buckets->indices && !(buckets->indices = json_object()))
        return error_no_memory();
    if (!json_object_get(buckets->indices, key)) {
        if (json_object_set_new_nocheck(buckets->indices, key, json_integer((json_int_t)count)))
            return error_no_memory();
        TRY(ARRAY_PUSH(&buckets->all, struct bucket,
                       json_object_iter_key(json_object_iter_at(buckets->indices, key)),
                       .order = count));
    }
    *ret = (struct bucket *)buckets->all.items +
           json_integer_value(json_object_get(buckets->indices, key));
    return NULL;
}

tpk_error *buckets_add(struct buckets *buckets, const char *key, uint64_t member,
                       const json_t *example)
{
    struct bucket *bucket;
    TRY(buckets_find(buckets, key, &bucket));
    bucket->example = bucket->members.count ? bucket->example : example;
    return ARRAY_PUSH(&bucket->members, uint64_t, member);
}

static int by_size(const void *left, const void *right)
{
    const struct bucket *a = left, *b = right;
    if (a->members.count != b->members.count)
        return a->members.count > b->members.count ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

void buckets_sort(struct buckets *buckets)
{
    if (buckets->all.count)
        qsort(buckets->all.items, buckets->all.count, sizeof(struct bucket), by_size);
}

void buckets_free(struct buckets *buckets)
{
    FOR_EACH (struct bucket, bucket, &buckets->all)
        array_free(&bucket->members);
    array_free(&buckets->all);
    json_decref(buckets->indices);
    buckets->indices = NULL;
}
