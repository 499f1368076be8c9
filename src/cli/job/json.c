/* A job as JSON: the answer, and the records from which `job --merge` makes it again. */
#include "cli/job/answer.h"
#include "cli/job/ranges.h"

static int take_piece(const char *bytes, size_t length, void *out)
{
    text_add_bytes(out, bytes, length);
    return 0;
}

static void put_parsed(struct json *json, const char *key, const json_t *value)
{
    struct text *out = json_raw_value(json, key);
    out->failed |= json_dump_callback(value, take_piece, out, JSON_ENSURE_ASCII) != 0;
}

static void put_ranks(struct json *json, const char *key, const struct array *ranks)
{
    json_put_integers(json, key, ranks->items, ranks->count);
}

/* Each bucket has its example under `key`; or its own key, if it has no example. */
static void put_buckets(struct json *json, const char *name, const struct buckets *buckets,
                        const char *key)
{
    json_begin_array(json, name);
    FOR_EACH (struct bucket, bucket, &buckets->all) {
        json_begin_object(json, NULL);
        put_ranks(json, "ranks", &bucket->members);
        if (bucket->example)
            put_parsed(json, key, bucket->example);
        else
            json_put_string(json, key, bucket->key);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_meetings(struct json *json, const struct answer *answer)
{
    json_begin_array(json, "collectives");
    FOR_EACH (struct meeting, meeting, &answer->meetings) {
        json_begin_object(json, NULL);
        json_put_string(json, "group", *meeting->group ? meeting->group : NULL);
        if (meeting->disagrees && meeting->has_moved)
            json_put_null(json, "disagree");
        else
            json_put_bool(json, "disagree", meeting->disagrees);
        put_buckets(json, "calls", &meeting->calls, "call");
        put_ranks(json, "absent", &meeting->absent);
        json_end_object(json);
    }
    json_end_array(json);
    put_buckets(json, "transfers", &answer->transfers, "call");
}

static void put_replicas(struct json *json, const char *key, const struct answer *answer,
                         bool differing)
{
    json_begin_array(json, key);
    FOR_EACH (struct replica, replica, &answer->replicas) {
        if (!(differing ? replica->differs : replica->is_incomparable))
            continue;
        json_begin_object(json, NULL);
        json_put_string(json, "name", replica->name);
        json_put_bool(json, "declared_replica", replica->is_declared);
        put_buckets(json, "values", &replica->values, "fingerprint");
        json_end_object(json);
    }
    json_end_array(json);
}

static tpk_error *put_caveats(struct json *json, const struct answer *answer)
{
    AUTO_ARENA scratch = {0};
    json_begin_array(json, "caveats");
    FOR_EACH (struct bucket, caveat, &answer->caveats.all)
        json_put_string(json, NULL,
                        arena_printf(&scratch, "in %s, %s",
                                     ranks_text(&scratch, &caveat->members, SIZE_MAX),
                                     caveat->key));
    json_end_array(json);
    return arena_check(&scratch);
}

tpk_error *add_job_json(const struct records *records, const struct answer *answer,
                        struct text *out)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_put_integer(&json, "job_format", JOB_FORMAT);
    json_put_string(&json, "job", records->job);
    json_put_unsigned(&json, "size", records->size);
    put_ranks(&json, "missing", &records->missing);
    json_begin_array(&json, "problems");
    FOR_EACH (const char *, problem, &records->problems)
        json_put_string(&json, NULL, *problem);
    json_end_array(&json);
    TRY(put_caveats(&json, answer));
    put_buckets(&json, "stacks", &answer->stacks, "frames");
    put_meetings(&json, answer);
    put_buckets(&json, "nan", &answer->nans, "name");
    json_put_unsigned(&json, "compared", answer->compared);
    put_replicas(&json, "differing", answer, true);
    put_replicas(&json, "incomparable", answer, false);
    json_put_bool(&json, "may_be_at_different_steps",
                  answer->writes.all.count > 1 || answer->mid_step.count || answer->running.count);
    put_ranks(&json, "kept_running", &answer->running);
    json_begin_array(&json, "ranks");
    FOR_EACH (struct record_of_rank, record, &records->ranks)
        put_parsed(&json, NULL, record->facts);
    json_end_array(&json);
    json_end_object(&json);
    text_add(out, "\n");
    return text_check(out);
}
