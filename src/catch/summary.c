#include "catch/summary.h"

#include <inttypes.h>
#include <string.h>

tpk_error *summary_add(struct summary *summary, const struct finding *finding, int pid,
                       bool *is_new)
{
    AUTO_TEXT heading = {0};
    AUTO_TEXT members = {0};
    text_add(&heading, finding->kind == INFINITY_MADE  ? "infinity from "
                       : finding->kind == NAN_RECEIVED ? "NaN received by "
                                                       : "NaN from ");
    add_culprit(&heading, &finding->culprit);
    TRY(text_check(&heading));
    *is_new = false;
    FOR_EACH (struct summary_row, row, &summary->rows) {
        if (strcmp(row->heading, text_string(&heading)) == 0) {
            row->count++;
            return NULL;
        }
    }
    struct json json = {.out = &members};
    json_put_integer(&json, "pid", pid);
    add_finding_json(&json, finding);
    *is_new = true;
    TRY(ARRAY_PUSH(&summary->rows, struct summary_row, text_move(&heading, &summary->arena),
                   text_move(&members, &summary->arena), 1));
    return arena_check(&summary->arena);
}

tpk_error *summary_add_notice(struct summary *summary, const char *notice, bool *is_new)
{
    *is_new = true;
    FOR_EACH (const char *, known, &summary->notices)
        *is_new &= strcmp(*known, notice) != 0;
    return *is_new
               ? ARRAY_PUSH(&summary->notices, const char *, arena_copy(&summary->arena, notice))
               : NULL;
}

void add_summary_text(struct text *out, const struct summary *summary, uint64_t checked,
                      bool with_infinities)
{
    text_printf(out, "%s in %" PRIu64 " call%s of operators",
                summary->rows.count ? "Found"
                : with_infinities   ? "No NaN and no overflow"
                                    : "No NaN",
                checked, checked == 1 ? "" : "s");
    text_add(out, summary->notices.count ? ", though not all could be checked" : "");
    text_add(out, summary->rows.count ? ":" : ".");
    FOR_EACH (struct summary_row, row, &summary->rows)
        text_printf(out, "\n%8" PRIu64 " x %s", row->count, row->heading);
}

void add_summary_json(struct text *out, const struct summary *summary, uint64_t checked)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_put_integer(&json, "catch_format", CATCH_FORMAT);
    json_put_unsigned(&json, "checked", checked);
    json_begin_array(&json, "findings");
    FOR_EACH (struct summary_row, row, &summary->rows)
        text_printf(json_raw_value(&json, NULL), "{%s, \"count\": %" PRIu64 "}", row->json,
                    row->count);
    json_end_array(&json);
    json_begin_array(&json, "caveats");
    FOR_EACH (const char *, notice, &summary->notices)
        json_put_string(&json, NULL, *notice);
    json_end_array(&json);
    json_end_object(&json);
}

void summary_free(struct summary *summary)
{
    array_free(&summary->rows);
    array_free(&summary->notices);
    arena_free(&summary->arena);
}
