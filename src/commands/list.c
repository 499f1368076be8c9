/* list: the live tensors of a process, filtered and largest first. */
#include <inttypes.h>
#include <string.h>

#include "census/totals.h"
#include "census/troubles.h"
#include "commands/command.h"
#include "commands/numbers.h"
#include "commands/rows.h"
#include "tensor/dtype_names.h"

struct filter {
    int64_t least_bytes, most_bytes;
    const struct dtype *dtype; /* NULL for any */
    const char *device;        /* NULL for any */
    int64_t limit;             /* negative for none */
    bool scans, keeps_nans, keeps_infinities;
};

struct listing {
    struct array rows;
    struct array unscanned; /* rows, each with a cause */
    size_t shown;           /* how many of the rows are within the limit */
    size_t only_infinite;   /* tensors that -nan left out although they hold an infinity */
    struct totals totals;
    struct trouble_counter counter;
};

/* PyTorch takes "cpu:0" for "cpu", and keeps the index in a tensor that was made with it. */
static const char *plain_device(const char *device)
{
    return strcmp(device, "cpu:0") == 0 ? "cpu" : device;
}

static tpk_error *parse_filter(tpk_invocation *invocation)
{
    struct arena *arena = &invocation->arena;
    const char *const *options = invocation->options;
    struct filter *filter = invocation->details = ARENA_NEW(arena, struct filter, 1);
    TRY(arena_check(arena));
    *filter = (struct filter){.most_bytes = INT64_MAX, .limit = -1};
    filter->keeps_infinities = has_option(invocation, OPTION_INF);
    filter->keeps_nans = has_option(invocation, OPTION_NAN);
    filter->scans = filter->keeps_infinities || filter->keeps_nans;
    if (options[OPTION_MIN_SIZE])
        TRY(parse_size(arena, without_quotes(arena, options[OPTION_MIN_SIZE]),
                       &filter->least_bytes));
    if (options[OPTION_MAX_SIZE])
        TRY(parse_size(arena, without_quotes(arena, options[OPTION_MAX_SIZE]),
                       &filter->most_bytes));
    if (options[OPTION_DTYPE])
        TRY(dtype_from_user(without_quotes(arena, options[OPTION_DTYPE]), arena, &filter->dtype));
    if (options[OPTION_DEVICE])
        filter->device =
            plain_device(lower_case(arena, without_quotes(arena, options[OPTION_DEVICE])));
    if (!options[OPTION_LIMIT])
        return NULL;
    TRY(parse_integer(invocation->front_end, options[OPTION_LIMIT], &filter->limit));
    /* In gdb, -1 is the usual way to say "no limit". */
    return filter->limit < 0 && !invocation->front_end
               ? usage_mistake(invocation, "the limit is negative")
               : NULL;
}

static tpk_error *check_device(struct run *run, const char *device)
{
    bool is_known = false;
    const char *type = arena_printf(run->arena, "%.*s", (int)strcspn(device, ":"), device);
    TRY(arena_check(run->arena));
    TRY(census_has_device_type(&run->census, type, &is_known));
    return is_known
               ? NULL
               : error_new(TPK_INVALID, "'%.40s' is not a device, such as cpu or cuda:0", device);
}

/* "cuda" stands for "cuda:0" and all the others. */
static bool is_on(const char *device, const char *wanted)
{
    size_t length = strlen(wanted);
    return device && starts_with(device, wanted) &&
           (device[length] == '\0' || device[length] == ':');
}

static bool passes(const struct filter *filter, const struct entry *entry)
{
    return filter->least_bytes <= entry->bytes && entry->bytes <= filter->most_bytes &&
           (!filter->dtype || (entry->dtype && strcmp(entry->dtype, filter->dtype->name) == 0)) &&
           (!filter->device || is_on(entry->device, filter->device));
}

static tpk_error *scan_row(const struct run *run, struct trouble_counter *counter, struct row *row)
{
    AUTO_ARENA scratch = {0};
    const tpk_tensor *tensor;
    struct trouble found = {0};
    if (row->entry->has_no_data)
        return NULL;
    TRY(census_open(&run->census, row->entry, &scratch, &tensor));
    if (tensor->dtype)
        TRY(troubles_count(counter, row->entry, tensor, &found));
    row->nans = found.nans;
    row->infinities = found.infinities;
    return target_confirm_reads(run->request->reader.target);
}

static tpk_error *select_entry(struct run *run, const struct entry *entry, struct listing *listing)
{
    const struct filter *filter = run->invocation->details;
    struct row row = {.entry = entry};
    if (!passes(filter, entry))
        return NULL;
    if (filter->scans) {
        TRY(arena_keep_cause(run->arena, scan_row(run, &listing->counter, &row), &row.cause));
        target_forget_reads(run->request->reader.target);
    }
    if (row.cause)
        return array_append(&listing->unscanned, &row, 1, sizeof(row));
    if (filter->scans && !(row.nans && filter->keeps_nans) &&
        !(row.infinities && filter->keeps_infinities)) {
        listing->only_infinite += row.infinities > 0;
        return NULL;
    }
    TRY(totals_add(&listing->totals, entry));
    return array_append(&listing->rows, &row, 1, sizeof(row));
}

static tpk_error *arrange_rows(struct run *run, struct listing *listing)
{
    const tpk_invocation *invocation = run->invocation;
    TRY(find_row_holders(run, &listing->rows));
    sort_rows(&listing->rows);
    if (!has_option(invocation, OPTION_JSON) && !has_option(invocation, OPTION_ALL_ROWS) &&
        !has_option(invocation, OPTION_LIMIT))
        fold_rows(&listing->rows);
    return name_rows(run, &listing->rows, listing->shown);
}

static tpk_error *compute(struct run *run, void *result)
{
    struct listing *listing = result;
    const struct filter *filter = run->invocation->details;
    bool lists_all = has_option(run->invocation, OPTION_ALL);
    tpk_error *error = run_take_census(run, lists_all);
    if (error && !lists_all && error_is_missing_object(error))
        return error_replace(error, tpk_error_code(error), "%s; -all lists other libraries' arrays",
                             tpk_error_message(error));
    TRY(error);
    if (filter->device)
        TRY(check_device(run, filter->device));
    listing->counter.options = run->scan;
    FOR_EACH (struct entry, entry, &run->census.inventory.entries)
        if (filter->scans && passes(filter, entry))
            TRY(troubles_expect(&listing->counter, entry));
    FOR_EACH (struct entry, entry, &run->census.inventory.entries)
        TRY(select_entry(run, entry, listing));
    bool is_limited = filter->limit >= 0 && (size_t)filter->limit < listing->rows.count;
    listing->shown = is_limited ? (size_t)filter->limit : listing->rows.count;
    if (listing->shown)
        TRY(arrange_rows(run, listing));
    TRY(target_poll(run->request->reader.target, READING_IS_OVER, READING_IS_OVER));
    sort_rows(&listing->unscanned);
    run->outcome.is_partial = run->census.inventory.incomplete || listing->unscanned.count;
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        run->outcome.is_partial |= run->census.sources[i].problem != NULL;
    return totals_finish(&listing->totals);
}

static void add_nan_cell(struct text *cells, const struct row *row)
{
    text_printf(cells, "%" PRId64 "\t", row->nans);
}

static void add_both_cells(struct text *cells, const struct row *row)
{
    text_printf(cells, "%" PRId64 "\t%" PRId64 "\t", row->nans, row->infinities);
}

static void add_counts_json(struct json *json, const struct row *row)
{
    json_put_integer(json, "nan", row->nans);
    json_put_integer(json, "inf", row->infinities);
}

static const struct columns *columns_for(const struct filter *filter)
{
    static const struct columns nans = {"NaNs\t", add_nan_cell, add_counts_json},
                                both = {"NaNs\tInfs\t", add_both_cells, add_counts_json};
    return filter->keeps_infinities ? &both : filter->scans ? &nans : NULL;
}

static void add_totals(struct text *out, const struct listing *listing)
{
    text_printf(out, "%zu tensor%s", listing->rows.count, listing->rows.count == 1 ? "" : "s");
    FOR_EACH (struct device_total, total, &listing->totals.devices) {
        text_add(out, total == listing->totals.devices.items ? ", with storage of " : ", ");
        add_size(out, total->bytes);
        text_printf(out, " on %s", total->device);
    }
    if (listing->totals.uncounted)
        text_printf(out, "; that leaves out %zu with no known storage", listing->totals.uncounted);
    text_add(out, ".");
}

static tpk_error *add_text(struct run *run, const void *result, struct text *out)
{
    const struct listing *listing = result;
    if (listing->shown) {
        add_rows_table(out, &run->census, &listing->rows, listing->shown,
                       columns_for(run->invocation->details));
        text_add(out, listing->shown < listing->rows.count ? "\n...\n" : "\n");
    }
    add_totals(out, listing);
    if (listing->only_infinite)
        text_printf(out, "\n%zu hold%s an infinity but no NaN; add -inf to list those too.",
                    listing->only_infinite, listing->only_infinite == 1 ? "s" : "");
    const struct row *unscanned = listing->unscanned.items;
    if (unscanned)
        text_printf(out, "\n%zu could not be scanned for %s, such as 0x%" PRIx64 ": %s.",
                    listing->unscanned.count,
                    has_option(run->invocation, OPTION_NAN) ? "NaNs" : "infinities",
                    unscanned->entry->address, unscanned->cause);
    add_census_limits(out, &run->census, listing->rows.count == 0);
    return NULL;
}

static tpk_error *add_json(struct run *run, const void *result, struct json *json)
{
    const struct listing *listing = result;
    const struct filter *filter = run->invocation->details;
    add_rows_json(json, "tensors", &listing->rows, listing->shown, columns_for(filter));
    add_rows_json(json, "unscanned", &listing->unscanned, listing->unscanned.count, NULL);
    json_put_unsigned(json, "count", listing->rows.count);
    json_begin_object(json, "bytes_by_device");
    FOR_EACH (struct device_total, total, &listing->totals.devices)
        json_put_unsigned(json, total->device, total->bytes);
    json_end_object(json);
    json_put_unsigned(json, "total_bytes", listing->totals.bytes);
    json_put_unsigned(json, "uncounted", listing->totals.uncounted);
    if (filter->scans)
        json_put_unsigned(json, "only_infinite", listing->only_infinite);
    add_census_limits_json(json, &run->census);
    return NULL;
}

static void release(void *result)
{
    struct listing *listing = result;
    array_free(&listing->rows);
    array_free(&listing->unscanned);
    totals_free(&listing->totals);
    troubles_free(&listing->counter);
}

const struct command list_command = {
    .gdb_name = "tensor list",
    .program_name = "list",
    .summary = "List the live tensors of a process or a core, largest first.",
    .help = "\nEach address and each name in the list can be the EXP of another command."
            "\nRows that are alike are folded, unless -full or -limit is given.",
    .options = WITH(JSON) | WITH(NAN) | WITH(INF) | WITH(ALL) | WITH(MIN_SIZE) | WITH(MAX_SIZE) |
               WITH(DTYPE) | WITH(DEVICE) | WITH(LIMIT) | WITH(ALL_ROWS),
    .searches_heap = true,
    .parse = parse_filter,
    .result_size = sizeof(struct listing),
    .compute = compute,
    .add_text = add_text,
    .add_json = add_json,
    .release = release,
};
