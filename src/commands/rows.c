#include "commands/rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "format/number.h"

enum {
    NAMES_SHOWN = 3,
    LONGEST_UNFOLDED = 10,
    SHOWN_OF_FOLD = 2,
};

tpk_error *find_row_holders(struct run *run, struct array *rows)
{
    if (rows->count)
        TRY(run_find_holders(run, NULL));
    FOR_EACH (struct row, row, rows)
        row->group = row->entry->holder ? holder_at(&run->holders, row->entry->holder)->group : 0;
    return NULL;
}

#define ORDER_BY(a, b) \
    if ((a) != (b))    \
    return (a) < (b) ? -1 : 1

/* The strings of entries are shared, so that equal ones nearly always have one address. */
static int compare_strings(const char *a, const char *b)
{
    return a == b ? 0 : !a || !b ? (a ? 1 : -1) : strcmp(a, b);
}

/* Gives 0 for two rows that may be folded into one. */
static int by_looks(const struct row *left, const struct row *right)
{
    const struct entry *a = left->entry, *b = right->entry;
    ORDER_BY(a->has_no_data, b->has_no_data);
    ORDER_BY(b->bytes, a->bytes);
    ORDER_BY(!a->names, !b->names);
    ORDER_BY(a->names ? strverscmp(a->names->text, b->names->text) : 0, 0);
    ORDER_BY(!left->group, !right->group);
    ORDER_BY(left->group, right->group);
    const char *const texts[][2] = {{a->shape, b->shape},
                                    {a->dtype, b->dtype},
                                    {a->device, b->device},
                                    {a->kind, b->kind},
                                    {a->grad_fn, b->grad_fn},
                                    {a->problem, b->problem},
                                    {a->values_from, b->values_from},
                                    {a->part_name, b->part_name},
                                    {a->subclass, b->subclass}};
    for (size_t i = 0; i < COUNT(texts); i++)
        ORDER_BY(compare_strings(texts[i][0], texts[i][1]), 0);
    ORDER_BY(b->memory.end - b->memory.start, a->memory.end - a->memory.start);
    ORDER_BY(right->nans, left->nans);
    ORDER_BY(right->infinities, left->infinities);
    return 0;
}

static int by_size(const void *left, const void *right)
{
    const struct entry *a = ((const struct row *)left)->entry,
                       *b = ((const struct row *)right)->entry;
    int order = by_looks(left, right);
    ORDER_BY(order, 0);
    ORDER_BY(a->holder, b->holder);
    ORDER_BY(a->address, b->address);
    return 0;
}

void sort_rows(struct array *rows)
{
    if (rows->count)
        qsort(rows->items, rows->count, sizeof(struct row), by_size);
}

void fold_rows(struct array *rows)
{
    struct row *all = rows->items;
    for (size_t first = 0, end = 0; first < rows->count; first = end) {
        while (end < rows->count && by_looks(&all[first], &all[end]) == 0)
            end++;
        if (end - first > LONGEST_UNFOLDED)
            all[first + SHOWN_OF_FOLD - 1].alike = end - first - SHOWN_OF_FOLD;
    }
}

tpk_error *name_rows(struct run *run, struct array *rows, size_t count)
{
    struct row *all = rows->items;
    for (size_t i = 0; i < count; i += 1 + all[i].alike) {
        if (i % PAGE == PAGE - 1)
            TRY(target_poll(run->request->reader.target, 0, 0));
        if (all[i].entry->holder)
            TRY(holder_path(&run->holders, all[i].entry->holder, &all[i].path));
    }
    if (!run->census.inventory.names_problem)
        run->census.inventory.names_problem = run->holders.problem;
    return NULL;
}

void add_size(struct text *out, uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int power = bytes ? (63 - __builtin_clzll(bytes)) / 10 : 0;
    double scaled = (double)bytes / (double)(UINT64_C(1) << 10 * power);
    text_add_rounded(out, scaled, scaled < 999 ? 3 : 4);
    text_printf(out, " %s", units[power]);
}

static uint64_t length_of(struct address_range range)
{
    return range.end - range.start;
}

static void add_remarks(struct text *out, const struct census *census, const struct row *row)
{
    AUTO_TEXT remarks = {0};
    const struct entry *entry = row->entry;
    const struct name *name = entry->names;
    for (int shown = 0; name && shown < NAMES_SHOWN; name = name->next, shown++) {
        text_printf(&remarks, shown ? " = %s" : ", %s", name->text);
        if ((name->is_scripted ? census->inventory.modules : census->inventory.eager_modules) > 1)
            text_printf(&remarks, " in module %d", name->module);
    }
    text_add(&remarks, name ? " = ..." : "");
    if (row->path.text && !entry->names)
        text_printf(&remarks, ", %s", row->path.text);
    bool is_named = entry->names || row->path.text;
    if (entry->grad_of && !is_named)
        text_printf(&remarks, ", grad of 0x%" PRIx64, entry->grad_of);
    if (entry->part_of && !is_named)
        text_printf(&remarks, ", %s of 0x%" PRIx64, entry->part_name, entry->part_of);
    if (!entry->framework->arrays->listed_by_default)
        text_printf(&remarks, ", %s", entry->framework->title);
    if (entry->kind)
        text_printf(&remarks, ", %s", entry->subclass ? entry->subclass : entry->kind);
    if (entry->grad_fn)
        text_printf(&remarks, ", grad_fn=%s", entry->grad_fn);
    if (entry->storage && length_of(entry->memory) &&
        length_of(entry->memory) != (uint64_t)entry->bytes) {
        text_add(&remarks, ", in a storage of ");
        add_size(&remarks, length_of(entry->memory));
    }
    if (entry->storage && entry->bytes && !length_of(entry->memory) && !entry->kind)
        text_add(&remarks, ", its storage has no data");
    if (entry->values_from)
        text_printf(&remarks, ", values from %s", entry->values_from);
    if (entry->problem)
        text_printf(&remarks, ", <%s>", entry->problem);
    text_add(out, remarks.length ? remarks.data + strlen(", ") : "");
    out->failed |= remarks.failed;
}

static const char *or_unknown(const char *text)
{
    return text ? text : "?";
}

void add_rows_table(struct text *out, const struct census *census, const struct array *rows,
                    size_t count, const struct columns *columns)
{
    AUTO_TEXT cells = {0};
    size_t tabs = 5;
    for (const char *at = columns ? columns->headings : ""; *at; at++)
        tabs += *at == '\t';
    text_printf(&cells, "address\tsize\tshape\tdtype\tdevice\t%swhat",
                columns ? columns->headings : "");
    for (size_t i = 0; i < count; i++) {
        const struct row *row = (const struct row *)rows->items + i;
        const struct entry *entry = row->entry;
        text_printf(&cells, "\n0x%" PRIx64 "\t", entry->address);
        if (entry->shape)
            add_size(&cells, (uint64_t)entry->bytes);
        text_printf(&cells, "\t%s\t%s\t%s\t", or_unknown(entry->shape), or_unknown(entry->dtype),
                    or_unknown(entry->device));
        if (columns)
            columns->add_cells(&cells, row);
        add_remarks(&cells, census, row);
        if (row->alike) {
            text_add(&cells, "\n...");
            text_repeat(&cells, '\t', tabs);
            text_printf(&cells, "and %zu more alike", row->alike);
        }
        i += row->alike;
    }
    text_add_table(out, text_string(&cells));
    out->failed |= cells.failed;
}

static void put_if_known(struct json *json, const char *key, bool is_known, uint64_t value)
{
    if (is_known)
        json_put_unsigned(json, key, value);
    else
        json_put_null(json, key);
}

static void add_names_json(struct json *json, const struct name *first)
{
    json_put_string(json, "name", first ? first->text : NULL);
    put_if_known(json, "module", first, first ? (uint64_t)first->module : 0);
    json_begin_array(json, "other_names");
    for (const struct name *name = first ? first->next : NULL; name; name = name->next) {
        json_begin_object(json, NULL);
        json_put_integer(json, "module", name->module);
        json_put_string(json, "name", name->text);
        json_end_object(json);
    }
    json_end_array(json);
}

static void add_entry_json(struct json *json, const struct entry *entry)
{
    json_put_address(json, "address", entry->address);
    json_put_string(json, "framework", entry->framework->name);
    text_add(json_raw_value(json, "shape"), entry->numel < 0 ? "null" : entry->shape);
    if (entry->symbolic_shape)
        text_add(json_raw_value(json, "symbolic_shape"), entry->symbolic_shape);
    json_put_string(json, "dtype", entry->dtype);
    json_put_string(json, "device", entry->device);
    put_if_known(json, "numel", entry->numel >= 0, (uint64_t)entry->numel);
    put_if_known(json, "bytes", entry->shape, (uint64_t)entry->bytes);
    json_put_address(json, "storage", entry->storage);
    json_put_address(json, "storage_data", entry->memory.start);
    put_if_known(json, "storage_bytes", (entry->storage || entry->memory.start) && !entry->problem,
                 length_of(entry->memory));
    json_put_string(json, "kind", entry->kind);
    if (entry->knows_autograd)
        json_put_bool(json, "requires_grad", entry->requires_grad);
    else
        json_put_null(json, "requires_grad");
    json_put_string(json, "grad_fn", entry->grad_fn);
    add_names_json(json, entry->names);
    json_put_address(json, "grad_of", entry->grad_of);
    json_put_address(json, "part_of", entry->part_of);
    if (entry->values_from)
        json_put_string(json, "values_from", entry->values_from);
    if (entry->problem)
        json_put_string(json, "error", entry->problem);
}

void add_rows_json(struct json *json, const char *key, const struct array *rows, size_t count,
                   const struct columns *columns)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < count; i++) {
        const struct row *row = (const struct row *)rows->items + i;
        json_begin_object(json, NULL);
        add_entry_json(json, row->entry);
        json_put_string(json, "path", row->path.is_expression ? row->path.text : NULL);
        json_put_string(json, "held_as", row->path.text);
        if (columns)
            columns->add_members(json, row);
        if (row->cause)
            json_put_string(json, "cause", row->cause);
        json_end_object(json);
    }
    json_end_array(json);
}

static void add_what_was_searched(struct text *out, const struct census *census)
{
    size_t searched = 0;
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (census->sources[i].is_searched)
            text_printf(out, "%s%s", searched++ ? " and " : "\nOnly ", frameworks[i]->arrays->noun);
    if (!searched)
        return;
    text_add(out, " were searched");
    for (size_t i = 0; i < FRAMEWORK_COUNT && !census->all_frameworks; i++)
        if (frameworks[i]->arrays && !frameworks[i]->arrays->listed_by_default)
            text_printf(out, "; -all adds %s", frameworks[i]->arrays->noun);
    text_add(out, ".");
}

void add_census_limits(struct text *out, const struct census *census, bool answer_is_empty)
{
    if (answer_is_empty)
        add_what_was_searched(out, census);
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (census->sources[i].problem)
            text_printf(out, "\n%s were not searched: %s.", frameworks[i]->arrays->noun,
                        census->sources[i].problem);
    if (census->inventory.incomplete)
        text_printf(out, "\nTensors may be missing: %s.", census->inventory.incomplete);
    if (census->inventory.names_problem)
        text_printf(out, "\nNames may be missing: %s.", census->inventory.names_problem);
}

void add_census_limits_json(struct json *json, const struct census *census)
{
    json_begin_array(json, "searched");
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (census->sources[i].is_searched)
            json_put_string(json, NULL, frameworks[i]->name);
    json_end_array(json);
    json_begin_object(json, "not_searched");
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (census->sources[i].problem)
            json_put_string(json, frameworks[i]->name, census->sources[i].problem);
    json_end_object(json);
    json_put_string(json, "incomplete", census->inventory.incomplete);
    json_put_string(json, "names_incomplete", census->inventory.names_problem);
}
