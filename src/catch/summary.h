/* The findings of a run that goes on after each. One operator at one line counts as one. */
#pragma once

#include "base/array.h"
#include "catch/finding.h"

enum {
    CATCH_FORMAT = 1, /* the version of the JSON */
};

struct summary_row {
    const char *heading;
    const char *json; /* the members of the first finding */
    uint64_t count;
};

/* A zeroed one is empty. */
struct summary {
    struct arena arena;
    struct array rows;
    struct array notices; /* of const char * */
};

/* Counts a finding, and says whether it is the first of its sort. */
tpk_error *summary_add(struct summary *summary, const struct finding *finding, int pid,
                       bool *is_new);
/* Says whether the notice is new. */
tpk_error *summary_add_notice(struct summary *summary, const char *notice, bool *is_new);

/* `checked` is the number of calls. The text has no final newline. */
void add_summary_text(struct text *out, const struct summary *summary, uint64_t checked,
                      bool with_infinities);
void add_summary_json(struct text *out, const struct summary *summary, uint64_t checked);
void summary_free(struct summary *summary);
