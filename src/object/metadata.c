#include "object/metadata.h"

#include <inttypes.h>

#include "format/column.h"
#include "format/describe.h"
#include "format/findings.h"

enum {
    MOST_NAMED_PARTS = 8,
};

/* Counts the lines, and says which of them are wanted. */
struct lines {
    int64_t count, first, end;
    struct text *out;
};

static bool wanted(struct lines *lines)
{
    int64_t index = lines->count++;
    return index >= lines->first && index < lines->end;
}

static void list_tensors(const tpk_tensor *whole, struct lines *lines)
{
    const tpk_tensor *tensor = tensor_unwrap(whole);
    if (!has_rows(tensor) && !tensor->is_composite && wanted(lines))
        text_printf(lines->out, "values\ttext\t<%s>\n",
                    tensor->why_no_values ? tensor->why_no_values : "not decoded");
    const struct part *part = parts_are_items(whole) ? NULL : whole->parts;
    for (int number = 0; part && number < MOST_NAMED_PARTS; part = part->next, number++)
        if (wanted(lines))
            text_printf(lines->out, "%s\tstep\t%d\n", part->name, -1 - number);
    for (const struct attribute *item = whole->attributes; item; item = item->next)
        if (item->prominence <= IN_TREE && item->leads_to_tensor && wanted(lines))
            text_printf(lines->out, "%s\timpl\t%s\n", item->name, item->text);
}

static void list_attributes(const tpk_tensor *tensor, struct lines *lines)
{
    if (wanted(lines)) {
        text_add(lines->out, "shape\ttext\t");
        describe_shape(tensor, MAX_RANK, lines->out);
        text_add(lines->out, "\n");
    }
    if (wanted(lines))
        text_printf(lines->out, "dtype\ttext\t%s\n", tensor->dtype->name);
    for (const struct attribute *item = tensor->attributes; item; item = item->next)
        if (item->prominence <= IN_TREE && !item->leads_to_tensor && wanted(lines))
            text_printf(lines->out, "%s\ttext\t%s\n", item->name, item->text);
}

/* They are the count of NaNs, and then the figures. */
static int64_t count_statistics(const tpk_tensor *whole)
{
    const tpk_tensor *tensor = tensor_unwrap(whole);
    return (has_rows(tensor) || tensor->sparsity) && tensor->numel > 1 ? 1 + FIGURES : 0;
}

static tpk_error *list_statistics(const tpk_tensor *tensor, int64_t *scan_budget,
                                  struct lines *lines)
{
    struct tally tally;
    const char *cause =
        take_scan_cost(tensor, scan_budget) ? NULL : "not scanned: use `tensor stats`";
    if (!cause)
        TRY(arena_keep_cause(tensor->arena, tensor_stats(tensor, (struct scan_options){0}, &tally),
                             &cause));
    for (int figure = -1; figure < FIGURES; figure++) {
        if (!wanted(lines))
            continue;
        bool is_magnitude = figure >= 0 && tensor->dtype->complex;
        text_printf(lines->out, "%s%s\ttext\t", figure < 0 ? "nan" : figure_names[figure],
                    is_magnitude ? " |z|" : "");
        if (cause) {
            text_printf(lines->out, "<%s>", cause);
        } else if (figure < 0) {
            text_printf(lines->out, "%" PRId64, tally.nan);
            add_first_nan(lines->out, tensor, &tally);
        } else {
            add_figure(lines->out, tensor, &tally, (enum figure)figure);
        }
        text_add(lines->out, "\n");
    }
    return NULL;
}

static bool has_metadata(const tpk_tensor *tensor)
{
    return tensor->dtype && !(tensor->is_slice && has_rows(tensor));
}

int64_t metadata_count(const tpk_tensor *tensor)
{
    struct lines lines = {0};
    if (!has_metadata(tensor))
        return 0;
    list_tensors(tensor, &lines);
    list_attributes(tensor, &lines);
    return lines.count + count_statistics(tensor);
}

tpk_error *metadata_list(const tpk_tensor *tensor, int64_t first, int64_t end, int64_t *scan_budget,
                         struct text *out)
{
    struct lines lines = {0, first, end, out};
    list_tensors(tensor, &lines);
    list_attributes(tensor, &lines);
    return end > lines.count && count_statistics(tensor)
               ? list_statistics(tensor, scan_budget, &lines)
               : NULL;
}
