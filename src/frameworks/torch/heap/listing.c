#include "frameworks/torch/heap/listing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "format/number.h"

enum {
    NAMES_SHOWN = 3,
};

static int by_size(const void *left, const void *right)
{
    const struct census_entry *a = ((const struct row *)left)->entry,
                              *b = ((const struct row *)right)->entry;
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? 1 : -1;
    if (!a->names != !b->names)
        return a->names ? -1 : 1;
    int order = a->names ? strverscmp(a->names->text, b->names->text) : 0;
    return order ? order : (a->impl > b->impl) - (a->impl < b->impl);
}

void sort_rows(struct array *rows)
{
    if (rows->count)
        qsort(rows->items, rows->count, sizeof(struct row), by_size);
}

static void add_size(struct text *out, uint64_t bytes)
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

static void add_remarks(struct text *out, const struct census *census,
                        const struct census_entry *entry)
{
    AUTO_TEXT remarks = {0};
    const struct name *name = entry->names;
    for (int shown = 0; name && shown < NAMES_SHOWN; name = name->next, shown++) {
        text_printf(&remarks, shown ? " = %s" : ", %s", name->text);
        if (census->modules > 1)
            text_printf(&remarks, " in module %d", name->module);
    }
    text_add(&remarks, name ? " = ..." : "");
    if (entry->grad_of && !entry->names)
        text_printf(&remarks, ", grad of 0x%" PRIx64, entry->grad_of);
    if (entry->part_of)
        text_printf(&remarks, ", %s of 0x%" PRIx64, entry->part_name, entry->part_of);
    if (entry->kind)
        text_printf(&remarks, ", %s", entry->kind);
    if (entry->grad_fn)
        text_printf(&remarks, ", grad_fn=%s", entry->grad_fn);
    if (length_of(entry->memory) && length_of(entry->memory) != (uint64_t)entry->bytes) {
        text_add(&remarks, ", in a storage of ");
        add_size(&remarks, length_of(entry->memory));
    }
    if (entry->storage && entry->bytes && !length_of(entry->memory) && !entry->kind)
        text_add(&remarks, ", its storage has no data");
    if (entry->values_from)
        text_printf(&remarks, ", values from %s", entry->values_from);
    if (entry->problem)
        text_printf(&remarks, ", <%s>", entry->problem);
    text_add(out, remarks.length ? remarks.data + 2 : "");
    out->failed |= remarks.failed;
}

static const char *or_unknown(const char *text)
{
    return text ? text : "?";
}

void add_rows_table(struct text *out, const struct census *census, const struct row *rows,
                    size_t count, const char *heading)
{
    AUTO_TEXT cells = {0};
    text_printf(&cells, "address\tsize\tshape\tdtype\tdevice\t%s%swhat\n", heading ? heading : "",
                heading ? "\t" : "");
    for (const struct row *row = rows; row < rows + count; row++) {
        const struct census_entry *entry = row->entry;
        text_printf(&cells, "0x%" PRIx64 "\t", entry->impl);
        if (entry->shape)
            add_size(&cells, (uint64_t)entry->bytes);
        text_printf(&cells, "\t%s\t%s\t%s\t", or_unknown(entry->shape), or_unknown(entry->dtype),
                    or_unknown(entry->device));
        if (heading)
            text_printf(&cells, "%s\t", row->cell);
        add_remarks(&cells, census, entry);
        text_add(&cells, "\n");
    }
    text_add_table(out, text_string(&cells));
    out->failed |= cells.failed;
}

static void add_string(struct text *out, const char *key, const char *value)
{
    text_printf(out, ", \"%s\": %s", key, value ? "" : "null");
    if (value)
        text_add_quoted(out, value);
}

static void add_address(struct text *out, const char *key, uint64_t address)
{
    text_printf(out, address ? ", \"%s\": \"0x%" PRIx64 "\"" : ", \"%s\": null", key, address);
}

static void add_count(struct text *out, const char *key, bool known, uint64_t count)
{
    text_printf(out, known ? ", \"%s\": %" PRIu64 : ", \"%s\": null", key, count);
}

static void add_entry_json(struct text *out, const struct census_entry *entry)
{
    text_printf(out, "\"address\": \"0x%" PRIx64 "\", \"shape\": %s", entry->impl,
                entry->numel < 0 ? "null" : entry->shape);
    add_string(out, "dtype", entry->dtype);
    add_string(out, "device", entry->device);
    add_count(out, "numel", entry->numel >= 0, (uint64_t)entry->numel);
    add_count(out, "bytes", entry->shape, (uint64_t)entry->bytes);
    add_address(out, "storage", entry->storage);
    add_address(out, "storage_data", entry->memory.start);
    add_count(out, "storage_bytes", entry->storage && !entry->problem, length_of(entry->memory));
    add_string(out, "kind", entry->kind);
    text_printf(out, ", \"requires_grad\": %s",
                !entry->knows_autograd ? "null"
                : entry->requires_grad ? "true"
                                       : "false");
    add_string(out, "grad_fn", entry->grad_fn);
    const struct name *first = entry->names;
    add_string(out, "name", first ? first->text : NULL);
    add_count(out, "module", first, first ? (uint64_t)first->module : 0);
    text_add(out, ", \"other_names\": [");
    for (const struct name *name = first ? first->next : NULL; name; name = name->next) {
        text_printf(out, "{\"module\": %d", name->module);
        add_string(out, "name", name->text);
        text_add(out, name->next ? "}, " : "}");
    }
    text_add(out, "]");
    add_address(out, "grad_of", entry->grad_of);
    add_address(out, "part_of", entry->part_of);
    if (entry->values_from)
        add_string(out, "values_from", entry->values_from);
    if (entry->problem)
        add_string(out, "error", entry->problem);
}

void add_rows_json(struct text *out, const struct row *rows, size_t count)
{
    text_add(out, "[");
    for (size_t i = 0; i < count; i++) {
        text_add(out, i ? ", {" : "{");
        add_entry_json(out, rows[i].entry);
        text_printf(out, "%s%s}", rows[i].json ? ", " : "", rows[i].json ? rows[i].json : "");
    }
    text_add(out, "]");
}

struct holding {
    struct address_range memory;
    const char *device;
};

static int by_device_and_address(const void *left, const void *right)
{
    const struct holding *a = left, *b = right;
    int order = strcmp(a->device, b->device);
    return order ? order
                 : (a->memory.start > b->memory.start) - (a->memory.start < b->memory.start);
}

tpk_error *add_totals(struct text *out, const struct array *rows, bool json)
{
    AUTO_ARRAY holdings = {0};
    FOR_EACH (struct row, row, rows)
        if (length_of(row->entry->memory))
            TRY(ARRAY_PUSH(&holdings, struct holding, row->entry->memory,
                           row->entry->memory_device));
    struct holding *all = holdings.items;
    if (all)
        qsort(all, holdings.count, sizeof(*all), by_device_and_address);
    text_printf(out, json ? "\"count\": %zu, \"bytes_by_device\": {" : "%zu tensor%s", rows->count,
                rows->count == 1 ? "" : "s");
    uint64_t total = 0;
    for (size_t first = 0, end = 0; first < holdings.count; first = end) {
        /* Storages can overlap, as two made from one NumPy array do. */
        uint64_t bytes = 0, counted_to = 0;
        for (; end < holdings.count && strcmp(all[end].device, all[first].device) == 0; end++) {
            struct address_range memory = all[end].memory;
            memory.start = memory.start > counted_to ? memory.start : counted_to;
            bytes += memory.end > memory.start ? length_of(memory) : 0;
            counted_to = memory.end > counted_to ? memory.end : counted_to;
        }
        total += bytes;
        if (json) {
            text_printf(out, "%s\"%s\": %" PRIu64, first ? ", " : "", all[first].device, bytes);
        } else {
            text_add(out, first ? ", " : ", with storage of ");
            add_size(out, bytes);
            text_printf(out, " on %s", all[first].device);
        }
    }
    size_t uncounted = 0;
    FOR_EACH (struct row, row, rows)
        uncounted += row->entry->lacks_storage || row->entry->problem;
    if (json)
        text_printf(out, "}, \"total_bytes\": %" PRIu64 ", \"uncounted\": %zu", total, uncounted);
    else
        text_printf(out, uncounted ? "; that leaves out %zu with no known storage." : ".",
                    uncounted);
    return NULL;
}

void add_census_caveats(struct text *out, const struct census *census, bool json)
{
    if (json) {
        add_string(out, "incomplete", census->incomplete);
        add_string(out, "names_incomplete", census->names_problem);
        return;
    }
    if (census->incomplete)
        text_printf(out, "\nTensors may be missing: %s.", census->incomplete);
    if (census->names_problem)
        text_printf(out, "\nNames may be missing: %s.", census->names_problem);
}
