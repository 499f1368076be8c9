#include "format/column.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "format/describe.h"
#include "format/findings.h"
#include "format/grid.h"
#include "tensor/place.h"
#include "tensor/sparse.h"

enum {
    MOST_VALUES = 8, /* a larger tensor shows its range */
    MOST_DIMS = 12,
    /* So that one large tensor cannot use up the budget of all the small ones beside it. */
    FREE_SCAN_BYTES = 1 << 12,
    /* How much more a stored value of a sparse tensor costs, with its indices and their sorting. */
    SPARSE_COST = 32,
    PART_COST = 1 << 10, /* what it costs to begin on one component of a nested tensor */
    FINGERPRINT_BITS = 16,
};

/* Returns false if the sum overflows. */
static bool add_cost(const tpk_tensor *whole, int64_t *sum)
{
    const tpk_tensor *tensor = tensor_unwrap(whole);
    if (tensor_is_several(tensor)) {
        for (const struct part *part = tensor->parts; part; part = part->next)
            if (__builtin_add_overflow(*sum, PART_COST, sum) || !add_cost(part->tensor, sum))
                return false;
        return true;
    }
    const tpk_tensor *stored = tensor->sparsity ? tensor->sparsity->values : NULL;
    int64_t cost = stats_cost(stored ? stored : tensor);
    /* Every stored value is copied, even if a stride of 0 repeats it. */
    if (stored && cost &&
        __builtin_mul_overflow(stored->numel, SPARSE_COST * element_size(stored), &cost))
        return false;
    return !__builtin_add_overflow(*sum, cost, sum);
}

bool take_scan_cost(const tpk_tensor *tensor, int64_t *budget)
{
    int64_t cost = 0;
    if (!budget || *budget < 0 || tensor->on_device || !add_cost(tensor, &cost))
        return false;
    if (cost > *budget)
        return cost <= FREE_SCAN_BYTES;
    *budget -= cost;
    return true;
}

tpk_error *scan_into(const tpk_tensor *tensor, struct tally *total)
{
    if (tensor_is_several(tensor)) {
        for (const struct part *part = tensor_unwrap(tensor)->parts; part; part = part->next)
            TRY(scan_into(part->tensor, total));
        return NULL;
    }
    struct tally tally;
    TRY(tensor_stats(tensor, (struct scan_options){.with_fingerprint = true}, &tally));
    if (tally_numel(&tally) > INT64_MAX - tally_numel(total))
        return error_new(TPK_INVALID, "the number of elements overflows");
    total->fingerprint *= 3; /* So that the order of the tensors counts too. */
    tally_merge(total, &tally);
    return NULL;
}

void add_trouble(struct text *out, const struct tally *tally)
{
    if (tally->nan)
        text_printf(out, "%" PRId64 " NaN%s", tally->nan, tally->inf ? ", " : ": ");
    if (tally->inf)
        text_printf(out, "%" PRId64 " Inf: ", tally->inf);
}

void add_fingerprint(struct text *out, const struct tally *tally)
{
    text_printf(out, " #%04" PRIx64, tally->fingerprint >> (64 - FINGERPRINT_BITS));
}

/* The grid aligns its numbers and breaks its lines, for which a column has no room. */
static void add_squeezed(struct text *out, const char *grid)
{
    for (const char *at = grid; *at; at++) {
        if (*at != ' ' && *at != '\n')
            text_add_bytes(out, at, 1);
        if (*at == ',')
            text_add(out, " ");
    }
}

static tpk_error *add_values(const tpk_tensor *tensor, const struct tpk_print_options *options,
                             struct tally *tally, struct text *out)
{
    struct tpk_print_options whole = *options;
    whole.threshold = whole.max_elements = INT64_MAX;
    AUTO_TEXT grid = {0};
    TRY(format_grid(tensor, &whole, 0, &grid));
    AUTO_FREE struct element *elements = NULL;
    TRY(tensor_read_first(tensor, tensor->numel, &elements));
    for (int64_t i = 0; tensor->dtype->kind == DTYPE_FLOAT && i < tensor->numel; i++) {
        const double *parts = elements[i].value;
        bool is_nan = isnan(parts[0]) || (tensor->dtype->complex && isnan(parts[1]));
        tally->nan += is_nan;
        tally->inf += !is_nan && (isinf(parts[0]) || (tensor->dtype->complex && isinf(parts[1])));
    }
    add_squeezed(out, text_string(&grid));
    return text_check(&grid);
}

static tpk_error *add_range(const tpk_tensor *tensor, enum column_use use, struct tally *tally,
                            struct text *out)
{
    TRY(scan_into(tensor, tally));
    if (!tally_numel(tally)) {
        text_add(out, "[]");
        return NULL;
    }
    if (tally->finite) {
        text_add(out, tensor->dtype->complex ? "|z| " : "");
        text_add(out, tally->min == tally->max && !tally->nan && !tally->inf ? "all " : "");
        add_figure(out, tensor, tally, FIGURE_MIN);
    }
    if (tally->finite && (tally->min != tally->max || tally->nan || tally->inf)) {
        text_add(out, "..");
        add_figure(out, tensor, tally, FIGURE_MAX);
    }
    text_add(out, tally->finite ? "" : "none finite");
    if (use != COLUMN_IN_TEXT)
        add_fingerprint(out, tally);
    return NULL;
}

static tpk_error *add_contents(const tpk_tensor *whole, enum column_use use,
                               const struct tpk_print_options *options, struct tally *tally,
                               struct text *out)
{
    const tpk_tensor *tensor = tensor_unwrap(whole);
    if (!tensor->is_composite && tensor->values == VALUES_UNKNOWN)
        return error_new(TPK_UNREADABLE, "%s", tensor->why_no_values);
    if (!tensor->is_composite &&
        (tensor->numel <= MOST_VALUES || tensor->dtype->kind == DTYPE_OPAQUE))
        return add_values(tensor, options, tally, out);
    text_add(out, tensor_part(tensor, LOCAL_PART) ? "local shard " : "");
    if (take_scan_cost(tensor, options->scan_budget))
        return add_range(tensor, use, tally, out);
    text_add(out, "(not scanned)");
    return NULL;
}

/* The attributes that change what the values mean, or that cast doubt on them. */
static void add_notes(const tpk_tensor *tensor, struct text *out)
{
    for (const struct attribute *item = tensor->attributes; item; item = item->next) {
        bool is_word = strcmp(item->name, "kind") == 0 || strcmp(item->name, "device") == 0;
        if (is_word && item->prominence <= IN_SUMMARY)
            text_printf(out, " %s", item->text);
        else if (item->prominence == IN_BRIEF || strcmp(item->name, "owns_memory") == 0)
            text_printf(out, " %s=%s", item->name, item->text);
    }
}

/* To have no values in reach is no trouble for a tensor on a GPU, or for a meta one. */
static bool is_elsewhere(const tpk_tensor *tensor)
{
    const char *device = tensor_attribute(tensor, "device");
    return device && !starts_with(device, "cpu") && tensor->values == VALUES_UNKNOWN;
}

tpk_error *describe_column(const tpk_tensor *tensor, enum column_use use,
                           const struct tpk_print_options *options, struct text *out)
{
    if (!tensor->dtype) {
        text_add(out, "undefined");
        return NULL;
    }
    struct tally tally = {0};
    const char *cause = NULL;
    bool is_row = use == COLUMN_OF_ROW;
    AUTO_TEXT contents = {0};
    TRY(arena_keep_cause(tensor->arena, add_contents(tensor, use, options, &tally, &contents),
                         &cause));
    if (cause && !is_elsewhere(tensor))
        text_printf(out, "<%s> ", cause);
    if (!cause)
        add_trouble(out, &tally);
    if (tensor->values_from)
        text_printf(out, "<values from %s> ", tensor->values_from);
    bool is_only_values = is_row && !cause && tensor->numel && tensor->numel <= MOST_VALUES;
    text_add(out, is_row ? "" : tensor->dtype->name);
    if (!is_only_values)
        describe_shape(tensor, MOST_DIMS, out);
    if (!cause)
        text_printf(out, "%s%s", is_only_values ? "" : " ", text_string(&contents));
    if (!is_row)
        add_notes(tensor, out);
    if (cause && is_elsewhere(tensor))
        text_printf(out, " <%s>", cause);
    if (!cause && tensor->on_device)
        text_add(out, " <" DEVICE_CAVEAT ">");
    return text_check(&contents);
}
