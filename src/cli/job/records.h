/* The records of a job's ranks, whether they were just read or come from files. The answer is made
 * from these alone, so both give the same. Nothing in a record is trusted. */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/array.h"

enum {
    JOB_FORMAT = 1,
};

struct record_of_rank {
    uint64_t rank; /* first, as the key by which they are sorted */
    json_t *facts;
    const char *origin; /* the file, core or process, for messages */
};

/* A zeroed one is empty. */
struct records {
    struct arena arena;
    struct array ranks;    /* of struct record_of_rank */
    struct array problems; /* of strings: why the answer is partial */

    /* Set by records_settle. */
    const char *job;
    uint64_t size;
    struct array missing; /* of uint64_t */
};

PRINTF(2) tpk_error *records_note(struct records *records, const char *format, ...);
/* Takes the text of one record. */
tpk_error *records_add(struct records *records, const char *text, const char *origin);
/* Takes what `job --json` has written. What is wrong with the file becomes a problem. */
tpk_error *records_add_file(struct records *records, const char *path);
/* Keeps the job that has most ranks, and each rank once, in order. If `wanted` is not NULL, jobs
 * that lack that mark are dropped without a word. */
tpk_error *records_settle(struct records *records, const char *wanted);
void records_free(struct records *records);

/* `wanted` is a whole NAME=VALUE, or a whole VALUE: job 471 is not job 4711. */
bool has_mark(const char *marks, const char *wanted);

/* These give "" or 0 for a member that is missing or of another type. */
const char *text_in(const json_t *object, const char *key);
uint64_t count_in(const json_t *object, const char *key);
