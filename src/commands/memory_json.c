/* The answer of `memory` as JSON, and the comparison with an earlier one. */
#include <stdlib.h>
#include <string.h>

#include "commands/memory.h"
#include "commands/rows.h"
#include "format/number.h"
#include "import/parse_json.h"

static void add_row_json(struct json *json, const struct memory *memory,
                         const struct owner_row *row)
{
    static const char *const kinds[] = {[OWNER_VARIABLE] = "variable",
                                        [OWNER_MODEL] = "module",
                                        [OWNER_OUTSIDE] = "outside",
                                        [OWNER_GARBAGE] = "garbage",
                                        [OWNER_UNKNOWN] = "unattributed"};
    const struct account *account = &row->account;
    json_begin_object(json, NULL);
    json_put_string(json, "name", row->name);
    json_put_string(json, "key", row->key);
    json_put_string(json, "kind", kinds[account->kind]);
    json_put_string(json, "device", account->device);
    json_put_unsigned(json, "bytes", account->bytes);
    json_put_unsigned(json, "tensors", account->arrays);
    json_put_unsigned(json, "pinned_bytes", account->pinned_bytes);
    json_put_unsigned(json, "saved_tensors", account->saved_arrays);
    json_put_unsigned(json, "saved_bytes", account->saved_bytes);
    json_put_unsigned(json, "nodes", account->nodes);
    json_put_unsigned(json, "node_bytes", account->node_bytes);
    if (memory->is_compared) {
        json_put_integer(json, "grown_bytes", row->grown_bytes);
        json_put_integer(json, "grown_tensors", row->grown_arrays);
        json_put_integer(json, "grown_nodes", row->grown_nodes);
    }
    json_end_object(json);
}

tpk_error *add_memory_json(struct run *run, const void *result, struct json *json)
{
    const struct memory *memory = result;
    json_put_integer(json, "memory_format", MEMORY_FORMAT);
    text_add_double(json_raw_value(json, "time"), memory->time);
    if (memory->is_compared)
        text_add_double(json_raw_value(json, "seconds"), memory->seconds);
    json_begin_object(json, "devices");
    FOR_EACH (struct device_sum, sum, &memory->devices) {
        json_begin_object(json, sum->device);
        json_put_unsigned(json, "bytes", sum->bytes);
        json_put_unsigned(json, "unattributed_bytes", sum->unattributed);
        if (memory->is_compared)
            json_put_integer(json, "grown_bytes", sum->grown_bytes);
        json_end_object(json);
    }
    json_end_object(json);
    json_begin_array(json, "holders");
    FOR_EACH (struct owner_row, row, &memory->rows)
        add_row_json(json, memory, row);
    json_end_array(json);
    json_put_unsigned(json, "uncounted", memory->uncounted);
    add_census_limits_json(json, &run->census);
    return NULL;
}

static void release_json(json_t **value)
{
    json_decref(*value);
}

static int by_key(const void *left, const void *right)
{
    const struct owner_row *a = left, *b = right;
    int order = strcmp(a->account.device, b->account.device);
    return order ? order : strcmp(a->key, b->key);
}

/* Appends an earlier row as one that has nothing now, and so has shrunk by all that it had. */
static tpk_error *add_earlier_row(struct arena *arena, json_t *holder, struct array *rows)
{
    const char *key, *device;
    json_int_t bytes, tensors, nodes;
    if (json_unpack(holder, "{s:s, s:s, s:I, s:I, s:I}", "key", &key, "device", &device, "bytes",
                    &bytes, "tensors", &tensors, "nodes", &nodes) != 0 ||
        bytes < 0 || tensors < 0 || nodes < 0)
        return error_new(TPK_INVALID, "one of its holders is incomplete");
    key = printable(arena, key);
    return ARRAY_PUSH(rows, struct owner_row, {.device = printable(arena, device)}, key, key,
                      -bytes, -tensors, -nodes);
}

static tpk_error *read_earlier(struct run *run, const char *text, struct memory *memory)
{
    CLEANUP(release_json) json_t *answer = NULL;
    json_t *holders, *holder;
    json_int_t format = 0;
    double time;
    size_t index;
    /* Some editors begin a file with a byte order mark. */
    text += starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    TRY(parse_json(text, strlen(text), &answer));
    if (json_unpack(answer, "{s:I}", "memory_format", &format) == 0 && format > MEMORY_FORMAT)
        return error_new(TPK_INVALID, "a newer tensorpeek wrote it");
    if (format != MEMORY_FORMAT ||
        json_unpack(answer, "{s:F, s:o}", "time", &time, "holders", &holders) != 0 ||
        !json_is_array(holders))
        return error_new(TPK_INVALID, "it is other JSON");
    memory->seconds = memory->time - time;
    json_array_foreach(holders, index, holder)
        TRY(add_earlier_row(run->arena, holder, &memory->rows));
    return NULL;
}

/* Owners that differ only in the number of a frame, or in an address, become one. */
static tpk_error *merge(struct owner_row *into, const struct owner_row *row)
{
    struct account *sum = &into->account;
    const struct account *more = &row->account;
    bool is_present = more->arrays || more->nodes;
    if (is_present && (sum->arrays || sum->nodes))
        into->name = into->key;
    else if (is_present)
        into->name = row->name;
    sum->kind = is_present ? more->kind : sum->kind;
    sum->bytes += more->bytes;
    sum->arrays += more->arrays;
    sum->pinned_bytes += more->pinned_bytes;
    sum->saved_bytes += more->saved_bytes;
    sum->saved_arrays += more->saved_arrays;
    sum->node_bytes += more->node_bytes;
    sum->nodes += more->nodes;
    if (__builtin_add_overflow(into->grown_bytes, row->grown_bytes, &into->grown_bytes) ||
        __builtin_add_overflow(into->grown_arrays, row->grown_arrays, &into->grown_arrays) ||
        __builtin_add_overflow(into->grown_nodes, row->grown_nodes, &into->grown_nodes))
        return error_new(TPK_INVALID, "the sizes are too large to compare");
    return NULL;
}

tpk_error *compare_with_earlier(struct run *run, const struct memory_request *request,
                                struct memory *memory)
{
    FOR_EACH (struct owner_row, row, &memory->rows) {
        row->grown_bytes = (int64_t)row->account.bytes;
        row->grown_arrays = (int64_t)row->account.arrays;
        row->grown_nodes = (int64_t)row->account.nodes;
    }
    tpk_error *error = read_earlier(run, request->earlier, memory);
    if (error)
        return error_replace(error, TPK_INVALID, "%s is no answer of `memory -json`: %s",
                             request->earlier_name, tpk_error_message(error));
    struct owner_row *rows = memory->rows.items;
    size_t kept = 0;
    if (rows)
        qsort(rows, memory->rows.count, sizeof(*rows), by_key);
    FOR_EACH (struct owner_row, row, &memory->rows) {
        if (kept && by_key(&rows[kept - 1], row) == 0)
            TRY(merge(&rows[kept - 1], row));
        else
            rows[kept++] = *row;
    }
    memory->rows.count = kept;
    memory->is_compared = true;
    return NULL;
}
