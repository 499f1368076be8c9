/* The result of `memory`, which memory.c computes and memory_text.c and memory_json.c render. */
#pragma once

#include "commands/command.h"
#include "holders/accounts.h"

enum {
    MEMORY_FORMAT = 1, /* the version of its JSON, which -since reads back */
};

struct owner_row {
    struct account account;
    const char *name;
    const char *key; /* the name without what changes as the program runs */
    /* Since the earlier answer. */
    int64_t grown_bytes, grown_arrays, grown_nodes;
};

struct device_sum {
    const char *device;
    uint64_t bytes, unattributed;
    int64_t grown_bytes;
};

struct memory {
    struct array rows;    /* of struct owner_row: by device, and there the largest first */
    struct array devices; /* of struct device_sum: the largest first */
    size_t uncounted;     /* arrays whose memory is not known */
    double time;          /* in seconds since 1970 */
    bool is_compared;
    double seconds; /* since the earlier answer */
};

/* What parsing has settled. */
struct memory_request {
    int64_t limit; /* of rows for each device; negative for none */
    double over;   /* seconds; 0 if there is one look only */
    /* The JSON of the earlier answer, and what to call it; or NULL. */
    const char *earlier, *earlier_name;
};

/* Sets how much each row and device has grown, and adds rows for the owners that are gone. */
tpk_error *compare_with_earlier(struct run *run, const struct memory_request *request,
                                struct memory *memory);
tpk_error *add_memory_json(struct run *run, const void *result, struct json *json);
tpk_error *add_memory_text(struct run *run, const void *result, struct text *out);
