/* The private entry points that list the tensors of a process, and find one by its name. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "frameworks/torch/heap/listing.h"
#include "frameworks/torch/tensor/names.h"
#include "request.h"
#include "scan/stats.h"
#include "session.h"

tpk_error *tpk_private_prepare(tpk_session *session, int for_census)
{
    REQUEST(request, session);
    AUTO_CENSUS census = {&request.decoder, .threads = 0};
    TRY(error_keep_fatal(torch_need(&session->torch, PART_AUTOGRAD)));
    TRY(error_keep_fatal(torch_need(&session->torch, PART_PYTHON)));
    return for_census ? census_prepare(&census) : NULL;
}

/* "4096", "1.5M", "2GiB". */
static tpk_error *parse_size(const char *text, int64_t *ret)
{
    static const char digits[] = "0123456789", units[] = "kmgt";
    if (!text)
        return NULL;
    AUTO_ARENA arena = {0};
    const char *at = lower_case(&arena, text);
    TRY(arena_check(&arena));
    long double value = 0, place = 1;
    size_t whole = strspn(at, digits);
    for (const char *point = at + whole;
         (*at && strchr(digits, *at)) || (at == point && *at == '.'); at++) {
        if (at != point)
            value = value * 10 + (*at - '0');
        place *= at > point ? 10 : 1;
    }
    const char *unit = *at ? strchr(units, *at) : NULL;
    if (unit) {
        value *= (long double)(UINT64_C(1) << 10 * (unit - units + 1));
        at += 1 + (at[1] == 'i');
    }
    if (!whole || at[*at == 'b'])
        return error_new(TPK_INVALID, "'%.40s' is not a size, such as 4096 or 1.5M", text);
    *ret = value / place < (long double)INT64_MAX ? (int64_t)(value / place) : INT64_MAX;
    return NULL;
}

/* "cuda" stands for "cuda:0" and the others. */
static bool is_on(const char *device, const char *wanted)
{
    return device && starts_with(device, wanted) && strchr(":", device[strlen(wanted)]);
}

static tpk_error *check_device(struct torch_build *build, const char *wanted, struct arena *arena)
{
    for (const struct enumerator *type = build->layout.fields[DEVICE_TYPES].enumerators;
         wanted && type; type = type->next) {
        const char *name = "?";
        TRY(error_keep_fatal(torch_device(build, type->value, -1, arena, &name)));
        if (is_on(wanted, name))
            return NULL;
    }
    return wanted ? error_new(TPK_INVALID, "'%.40s' is not a device, such as cpu or cuda:0", wanted)
                  : NULL;
}

static tpk_error *count_nans(const tpk_tensor *tensor, struct scan_options options, int64_t *nans)
{
    tensor = tensor_unwrap(tensor);
    if (tensor_is_several(tensor)) {
        for (const struct part *part = tensor->parts; part; part = part->next)
            TRY(count_nans(part->tensor, options, nans));
        return NULL;
    }
    struct tally tally = {0};
    if (tensor->dtype->kind == DTYPE_FLOAT || tensor->quantization || !tensor->dtype->size)
        TRY(tensor_stats(tensor, options, &tally));
    *nans = tally.nan > INT64_MAX - *nans ? INT64_MAX : *nans + tally.nan;
    return NULL;
}

static tpk_error *scan_entry(const struct census *census, const struct census_entry *entry,
                             int64_t *nans)
{
    AUTO_ARENA scratch = {0};
    const struct torch_tensor *tensor;
    if (is_on(entry->device, "meta") || (entry->kind && strcmp(entry->kind, "fake") == 0))
        return NULL;
    TRY(census_decode(census, entry->impl, &scratch, &tensor));
    if (tensor->base.dtype)
        TRY(count_nans(&tensor->base, (struct scan_options){census->threads, false}, nans));
    return target_confirm_reads(census->decoder->target);
}

struct selection {
    const struct tpk_filter *filter;
    const char *dtype;
    int64_t least, most;
    struct array rows, unscanned;
};

static void selection_free(struct selection *selection)
{
    array_free(&selection->rows);
    array_free(&selection->unscanned);
}

static tpk_error *select_entry(const struct census *census, const struct census_entry *entry,
                               struct selection *selection)
{
    const struct tpk_filter *filter = selection->filter;
    struct arena *arena = census->decoder->arena;
    if (entry->bytes < selection->least || entry->bytes > selection->most ||
        (selection->dtype && (!entry->dtype || strcmp(entry->dtype, selection->dtype) != 0)) ||
        (filter->device && !is_on(entry->device, filter->device)))
        return NULL;
    if (!filter->nan)
        return ARRAY_PUSH(&selection->rows, struct row, entry, NULL, NULL);
    int64_t nans = 0;
    const char *cause = NULL;
    TRY(arena_keep_cause(arena, scan_entry(census, entry, &nans), &cause));
    target_forget_reads(census->decoder->target);
    if (cause) {
        struct text json = {0};
        text_add(&json, "\"cause\": ");
        text_add_quoted(&json, cause);
        return ARRAY_PUSH(&selection->unscanned, struct row, entry, cause, text_move(&json, arena));
    }
    return nans ? ARRAY_PUSH(&selection->rows, struct row, entry,
                             arena_printf(arena, "%" PRId64, nans),
                             arena_printf(arena, "\"nan\": %" PRId64, nans))
                : NULL;
}

static tpk_error *add_selection(struct text *out, const struct census *census,
                                const struct selection *selection, bool json)
{
    const struct array *rows = &selection->rows, *unscanned = &selection->unscanned;
    int64_t limit = selection->filter->limit;
    size_t shown = limit >= 0 && (size_t)limit < rows->count ? (size_t)limit : rows->count;
    if (json) {
        text_add(out, "{\"tensors\": ");
        add_rows_json(out, rows->items, shown);
        text_add(out, ", \"unscanned\": ");
        add_rows_json(out, unscanned->items, unscanned->count);
        text_add(out, ", ");
    } else if (shown) {
        add_rows_table(out, census, rows->items, shown, selection->filter->nan ? "NaNs" : NULL);
        text_add(out, shown < rows->count ? "...\n" : "");
    }
    TRY(add_totals(out, rows, json));
    if (!json && unscanned->count) {
        const struct row *first = unscanned->items;
        text_printf(out, "\n%zu could not be scanned for NaNs, such as 0x%" PRIx64 ": %s.",
                    unscanned->count, first->entry->impl, first->cell);
    }
    add_census_caveats(out, census, json);
    text_add(out, json ? "}" : "");
    return NULL;
}

tpk_error *tpk_private_list(tpk_session *session, const struct tpk_filter *filter,
                            const struct tpk_scan *scan, int *is_partial, char **ret)
{
    REQUEST(request, session);
    AUTO_CENSUS census = {&request.decoder, .threads = (int)scan->threads};
    CLEANUP(selection_free) struct selection selection = {filter, .most = INT64_MAX};
    AUTO_TEXT out = {0};
    TRY(parse_size(filter->min_size, &selection.least));
    TRY(parse_size(filter->max_size, &selection.most));
    if (filter->dtype)
        selection.dtype =
            filter->dtype + (starts_with(filter->dtype, "torch.") ? strlen("torch.") : 0);
    if (filter->dtype && !dtype_named(selection.dtype))
        return error_new(TPK_INVALID, "'%.40s' is not a dtype, such as float32", filter->dtype);
    TRY(census_take(&census));
    TRY(check_device(request.decoder.build, filter->device, &request.arena));
    FOR_EACH (struct census_entry, entry, &census.entries)
        TRY(select_entry(&census, entry, &selection));
    TRY(target_poll(&session->target, READING_IS_OVER, READING_IS_OVER));
    sort_rows(&selection.rows);
    sort_rows(&selection.unscanned);
    TRY(add_selection(&out, &census, &selection, scan->json));
    *is_partial = census.incomplete || selection.unscanned.count;
    return request_answer(&request, &out, ret);
}

tpk_error *tpk_private_named(tpk_session *session, const char *name, uint64_t *ret)
{
    REQUEST(request, session);
    AUTO_CENSUS census = {&request.decoder, .threads = 0};
    uint64_t found = 0;
    TRY(census_take(&census));
    FOR_EACH (struct census_entry, entry, &census.entries) {
        const struct name *own = entry->names;
        while (own && strcmp(own->text, name) != 0)
            own = own->next;
        if (!own)
            continue;
        if (found)
            return error_new(TPK_NOT_FOUND,
                             "several modules have a %s: 0x%" PRIx64 ", 0x%" PRIx64
                             "; give an address",
                             name, found, entry->impl);
        found = entry->impl;
    }
    const char *problem = census.incomplete ? census.incomplete : census.names_problem;
    if (!found)
        return error_new(TPK_NOT_FOUND, "no tensor is named %s%s%s", name, problem ? ", but " : "",
                         problem ? problem : "");
    *ret = found;
    return NULL;
}
