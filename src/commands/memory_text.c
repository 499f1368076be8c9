/* The answer of `memory` as a table for each device. */
#include <inttypes.h>
#include <string.h>

#include "commands/memory.h"
#include "commands/rows.h"
#include "format/number.h"

static void add_count(struct text *out, uint64_t count, const char *noun)
{
    text_printf(out, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void add_change(struct text *out, double bytes)
{
    text_add(out, bytes < 0 ? "-" : "+");
    add_size(out, (uint64_t)(bytes < 0 ? -bytes : bytes));
}

static void add_growth(struct text *out, int64_t count)
{
    if (count)
        text_printf(out, " (%+" PRId64 ")", count);
}

static void add_contents(struct text *out, const struct owner_row *row)
{
    const struct account *account = &row->account;
    add_count(out, account->arrays, "tensor");
    add_growth(out, row->grown_arrays);
    /* Less than a tenth is not worth the words. */
    if (account->pinned_bytes > account->bytes / 10) {
        text_add(out, "; views pin ");
        add_size(out, account->pinned_bytes);
        text_add(out, " that they do not use");
    }
    if (account->saved_arrays) {
        text_printf(out, "; %" PRIu64 " saved for backward, with ", account->saved_arrays);
        add_size(out, account->saved_bytes);
    }
    if (account->nodes || row->grown_nodes) {
        text_add(out, "; ");
        add_count(out, account->nodes, "autograd node");
        add_growth(out, row->grown_nodes);
    }
}

static void add_row(struct text *cells, const struct memory *memory, const struct owner_row *row)
{
    text_add(cells, "\n");
    if (memory->is_compared) {
        add_change(cells, (double)row->grown_bytes);
        text_add(cells, "\t");
        if (memory->seconds > 0)
            add_change(cells, (double)row->grown_bytes / memory->seconds);
        text_add(cells, "\t");
    }
    add_size(cells, row->account.bytes);
    text_printf(cells, "\t%s\t", row->name);
    add_contents(cells, row);
}

static void add_heading(struct text *out, const struct memory *memory, const struct device_sum *sum)
{
    text_printf(out, "%s: ", sum->device);
    add_size(out, sum->bytes);
    if (memory->is_compared) {
        text_add(out, ", ");
        add_change(out, (double)sum->grown_bytes);
    }
    if (memory->is_compared && memory->seconds > 0) {
        text_add(out, " in ");
        text_add_rounded(out, memory->seconds, memory->seconds < 999 ? 3 : 9);
        text_add(out, " s");
    }
    if (!sum->unattributed) {
        text_add(out, ", all attributed");
        return;
    }
    text_add(out, ", of which ");
    add_size(out, sum->unattributed);
    text_add(out, " could not be attributed");
}

/* `kinds` gets a bit for the kind of each owner that is shown. */
static void add_device(struct text *out, const struct memory *memory, const struct device_sum *sum,
                       int64_t limit, unsigned *kinds)
{
    AUTO_TEXT cells = {0};
    uint64_t shown = 0, left_out = 0, bytes_left_out = 0;
    add_heading(out, memory, sum);
    text_printf(&cells, "%ssize\theld by\twhat", memory->is_compared ? "growth\tper second\t" : "");
    FOR_EACH (struct owner_row, row, &memory->rows) {
        bool has_changed = row->grown_bytes || row->grown_arrays || row->grown_nodes;
        if (strcmp(row->account.device, sum->device) != 0)
            continue;
        if (limit >= 0 && (shown == (uint64_t)limit || (memory->is_compared && !has_changed))) {
            left_out++;
            bytes_left_out += row->account.bytes;
            continue;
        }
        add_row(&cells, memory, row);
        *kinds |= 1U << row->account.kind;
        shown++;
    }
    text_add(out, shown ? "\n" : "\nNothing has changed.");
    if (shown)
        text_add_table(out, text_string(&cells));
    out->failed |= cells.failed;
    if (!left_out)
        return;
    text_add(out, "\n");
    add_count(out, left_out, shown ? "other holder" : "holder");
    text_add(out, left_out == 1 ? " has " : " have ");
    add_size(out, bytes_left_out);
    text_add(out, "; -full shows all.");
}

tpk_error *add_memory_text(struct run *run, const void *result, struct text *out)
{
    const struct memory *memory = result;
    const struct memory_request *request = run->invocation->details;
    unsigned kinds = 0;
    FOR_EACH (struct device_sum, sum, &memory->devices) {
        text_add(out, sum == memory->devices.items ? "" : "\n\n");
        add_device(out, memory, sum, request->limit, &kinds);
    }
    text_add(out, memory->devices.count ? "" : "No tensor has any storage.");
    if (kinds & 1U << OWNER_GARBAGE)
        text_add(out, "\n<garbage> is in reference cycles that no variable leads to; gc.collect() "
                      "frees those.");
    if (kinds & 1U << OWNER_OUTSIDE)
        text_add(out, "\nAn object in <> is held by C code or by an expression that is running.");
    if (kinds & 1U << OWNER_UNKNOWN)
        text_add(out, "\n<unattributed> is held by C++, such as a running operator, or by an "
                      "expression that is running.");
    if (memory->uncounted)
        text_printf(out, "\nThat leaves out %zu with no known storage.", memory->uncounted);
    add_census_limits(out, &run->census, memory->devices.count == 0);
    return NULL;
}
