#include "cli/job/answer.h"

#include <inttypes.h>
#include <string.h>

#include "cli/job/ranges.h"

static void add_place_key(struct text *key, const json_t *place)
{
    text_printf(key, "%s\n%s\n%" PRIu64 "\n", text_in(place, "function"), text_in(place, "file"),
                count_in(place, "line"));
}

static tpk_error *sort_stack(struct answer *answer, const struct record_of_rank *record)
{
    const json_t *stack = json_object_get(record->facts, "stack");
    AUTO_TEXT key = {0};
    bool is_mid_step = false;
    if (!json_is_array(stack))
        return NULL;
    for (size_t i = 0; i < json_array_size(stack); i++) {
        add_place_key(&key, json_array_get(stack, i));
        is_mid_step |= strstr(text_in(json_array_get(stack, i), "file"), "torch/optim/") != NULL;
    }
    if (is_mid_step)
        TRY(ARRAY_PUSH(&answer->mid_step, uint64_t, record->rank));
    TRY(text_check(&key));
    return buckets_add(&answer->stacks, text_string(&key), record->rank, stack);
}

const char *call_text(struct arena *arena, const json_t *collective)
{
    const char *operation = text_in(collective, "operation"),
               *peer = json_object_get(collective, "src")   ? "src"
                       : json_object_get(collective, "dst") ? "dst"
                                                            : NULL;
    return peer ? arena_printf(arena, "%s %s rank %" PRIu64, operation,
                               *peer == 's' ? "from" : "to", count_in(collective, peer))
                : operation;
}

/* Gives the item of an array that goes with a key, and makes a zeroed one if there is none. */
static tpk_error *item_for(struct buckets *index, const char *key, struct array *items, size_t size,
                           void *ret)
{
    struct bucket *bucket;
    TRY(buckets_find(index, key, &bucket));
    if (bucket->order == items->count) {
        static const char zeros[sizeof(struct meeting) + sizeof(struct replica)];
        TRY(array_append(items, zeros, 1, size));
    }
    char *item = (char *)items->items + bucket->order * size;
    memcpy(ret, &item, sizeof(item));
    return NULL;
}

static tpk_error *sort_collective(struct answer *answer, struct buckets *groups,
                                  const struct record_of_rank *record)
{
    const json_t *call = json_object_get(record->facts, "collective");
    AUTO_ARENA scratch = {0};
    AUTO_TEXT key = {0};
    struct meeting *meeting;
    if (!json_is_object(call))
        return NULL;
    text_printf(&key, "%s\n%s\n%s\n", call_text(&scratch, call), text_in(call, "tensor"),
                text_in(call, "group_name"));
    add_place_key(&key, call);
    TRY(text_check(&key));
    if (strcmp(text_in(call, "must_agree_on"), "nothing") == 0)
        return buckets_add(&answer->transfers, key.data, record->rank, call);
    TRY(item_for(groups, text_in(call, "group"), &answer->meetings, sizeof(*meeting), &meeting));
    meeting->group = text_in(call, "group");
    return buckets_add(&meeting->calls, key.data, record->rank, call);
}

/* One rank may name the root where another leaves it to the default, so only two names can clash.
 */
static bool clash(const json_t *a, const json_t *b, const char *key)
{
    const json_t *left = json_object_get(a, key), *right = json_object_get(b, key);
    return left && right && !json_is_null(left) && !json_is_null(right) && !json_equal(left, right);
}

static tpk_error *judge_meeting(const struct records *records, const struct array *running,
                                struct meeting *meeting)
{
    AUTO_ARRAY members = {0};
    buckets_sort(&meeting->calls);
    const json_t *usual = ((const struct bucket *)meeting->calls.all.items)->example;
    bool needs_tensor = strcmp(text_in(usual, "must_agree_on"), "tensor") == 0;
    FOR_EACH (struct bucket, call, &meeting->calls.all) {
        meeting->spans_groups |= clash(usual, call->example, "group_name");
        FOR_EACH (uint64_t, rank, &call->members)
            meeting->has_moved |= ARRAY_FIND(running, uint64_t, *rank) != NULL;
    }
    FOR_EACH (struct bucket, call, &meeting->calls.all)
        meeting->disagrees |=
            *meeting->group &&
            (meeting->spans_groups || clash(usual, call->example, "operation") ||
             clash(usual, call->example, "src") || clash(usual, call->example, "dst") ||
             (needs_tensor && clash(usual, call->example, "tensor")));
    bool is_joining = strcmp(text_in(usual, "operation"), "init_process_group") == 0;
    TRY(parse_ranges(is_joining ? "0-9999999" : meeting->group, records->size, &members));
    FOR_EACH (uint64_t, rank, &members) {
        const struct record_of_rank *record =
            ARRAY_FIND(&records->ranks, struct record_of_rank, *rank);
        const json_t *call = record ? json_object_get(record->facts, "collective") : NULL;
        if (call && (json_is_null(call) || strcmp(text_in(call, "group"), meeting->group) != 0 ||
                     strcmp(text_in(call, "must_agree_on"), "nothing") == 0))
            TRY(ARRAY_PUSH(&meeting->absent, uint64_t, *rank));
    }
    return NULL;
}

static tpk_error *sort_strings(struct buckets *buckets, const json_t *strings, uint64_t rank)
{
    for (size_t i = 0; i < json_array_size(strings); i++) {
        const char *text = json_string_value(json_array_get(strings, i));
        struct bucket *bucket;
        if (!text)
            continue;
        TRY(buckets_find(buckets, text, &bucket));
        const uint64_t *ranks = bucket->members.items;
        if (!ranks || ranks[bucket->members.count - 1] != rank)
            TRY(ARRAY_PUSH(&bucket->members, uint64_t, rank));
    }
    return NULL;
}

static tpk_error *sort_parameters(struct answer *answer, struct buckets *index,
                                  const struct record_of_rank *record)
{
    const json_t *sets = json_object_get(record->facts, "replicas");
    AUTO_TEXT key = {0};
    for (size_t i = 0; i < json_array_size(sets); i++) {
        const char *peers = text_in(json_array_get(sets, i), "peers"), *name;
        json_t *parameters = json_object_get(json_array_get(sets, i), "parameters"), *values;
        json_object_foreach(parameters, name, values)
        {
            struct replica *replica;
            if (!json_is_string(values))
                continue;
            key.length = 0;
            text_printf(&key, "%s\n%s", peers, name);
            TRY(text_check(&key));
            TRY(item_for(index, key.data, &answer->replicas, sizeof(*replica), &replica));
            replica->name = name;
            replica->is_declared = *peers;
            TRY(buckets_add(&replica->values, json_string_value(values), record->rank, NULL));
        }
    }
    if (!key.length)
        return NULL;
    key.length = 0;
    text_printf(&key, "%" PRIu64, count_in(record->facts, "writes"));
    return buckets_add(&answer->writes, text_string(&key), record->rank, NULL);
}

/* Fingerprints can be compared only if all that comes before them is equal. */
static void judge_replica(struct answer *answer, struct replica *replica)
{
    buckets_sort(&replica->values);
    const struct bucket *usual = replica->values.all.items;
    size_t length = strcspn(usual->key, "#") + 1;
    FOR_EACH (struct bucket, value, &replica->values.all)
        replica->is_incomparable |= strncmp(value->key, usual->key, length) != 0;
    replica->differs = replica->values.all.count > 1 && !replica->is_incomparable;
    answer->compared += replica->differs || (usual->members.count > 1 && !replica->is_incomparable);
    answer->differing += replica->differs;
}

tpk_error *answer_find(const struct records *records, struct answer *ret)
{
    AUTO_BUCKETS groups = {0};
    AUTO_BUCKETS parameters = {0};
    FOR_EACH (struct record_of_rank, record, &records->ranks) {
        const json_t *nan = json_object_get(record->facts, "nan");
        if (json_is_true(json_object_get(record->facts, "kept_running")))
            TRY(ARRAY_PUSH(&ret->running, uint64_t, record->rank));
        TRY(sort_stack(ret, record));
        TRY(sort_collective(ret, &groups, record));
        TRY(sort_strings(&ret->nans, json_object_get(nan, "names"), record->rank));
        TRY(sort_strings(&ret->caveats, json_object_get(record->facts, "caveats"), record->rank));
        TRY(sort_parameters(ret, &parameters, record));
        ret->has_gaps |= count_in(nan, "unreadable") ||
                         count_in(json_object_get(record->facts, "not_compared"), "unreadable");
    }
    FOR_EACH (struct meeting, meeting, &ret->meetings)
        TRY(judge_meeting(records, &ret->running, meeting));
    FOR_EACH (struct replica, replica, &ret->replicas)
        judge_replica(ret, replica);
    struct buckets *rest[] = {&ret->stacks, &ret->transfers, &ret->nans, &ret->writes,
                              &ret->caveats};
    for (size_t i = 0; i < COUNT(rest); i++)
        buckets_sort(rest[i]);
    ret->has_gaps |= ret->caveats.all.count > 0;
    return NULL;
}

void answer_free(struct answer *answer)
{
    FOR_EACH (struct meeting, meeting, &answer->meetings) {
        buckets_free(&meeting->calls);
        array_free(&meeting->absent);
    }
    FOR_EACH (struct replica, replica, &answer->replicas)
        buckets_free(&replica->values);
    array_free(&answer->meetings);
    array_free(&answer->replicas);
    array_free(&answer->mid_step);
    array_free(&answer->running);
    buckets_free(&answer->stacks);
    buckets_free(&answer->transfers);
    buckets_free(&answer->nans);
    buckets_free(&answer->writes);
    buckets_free(&answer->caveats);
}
