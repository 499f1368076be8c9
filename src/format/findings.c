#include "format/findings.h"

#include <inttypes.h>
#include <math.h>

#include "format/describe.h"
#include "format/number.h"

enum {
    FIGURE_DIGITS = 6,
    MAX_JSON_ITEMS = 1 << 22,
};

const char *const figure_names[FIGURES] = {"min", "max", "mean", "std"};

void add_figure(struct text *out, const tpk_tensor *tensor, long double value, bool json)
{
    bool integer = tensor && tensor->dtype->kind != DTYPE_FLOAT && !tensor->quantization;
    if (integer && value < 0)
        text_printf(out, "%" PRId64, (int64_t)value);
    else if (integer)
        text_printf(out, "%" PRIu64, (uint64_t)value);
    else if (!json)
        text_add_rounded(out, (double)value, FIGURE_DIGITS);
    else if (isfinite((double)value))
        text_add_double(out, (double)value);
    else
        text_add(out, isnan(value) ? "\"nan\"" : value > 0 ? "\"inf\"" : "\"-inf\"");
}

void add_nth_figure(struct text *out, const tpk_tensor *tensor, const struct tally *tally, int nth,
                    bool json)
{
    if (tally->finite < (nth == FIGURES - 1 ? 2 : 1)) {
        text_add(out, json ? "null" : "-");
        return;
    }
    long double variance =
        tally->finite > 1 ? tally->scatter / (long double)(tally->finite - 1) : 0;
    long double figures[FIGURES] = {tally->min, tally->max, tally->mean, sqrtl(variance)};
    add_figure(out, nth < 2 ? tensor : NULL, figures[nth], json);
}

static void add_nans(struct text *out, const tpk_tensor *tensor, const struct tally *tally)
{
    if (!tally->nan || !tensor)
        return;
    text_add(out, " (first at ");
    add_index(out, tensor, tally->first_nan);
    text_add(out, ")");
}

static int64_t numel_of(const struct tally *tally)
{
    return tally->finite + tally->nan + tally->inf;
}

void add_tally_line(struct text *out, const tpk_tensor *tensor, const struct tally *tally)
{
    const char *bars = tensor->dtype->complex ? " |z|" : "";
    for (int i = 0; i < 2 && tally->finite; i++) {
        text_printf(out, "%s%s%s ", i ? ", " : "", figure_names[i], bars);
        add_nth_figure(out, tensor, tally, i, false);
    }
    text_add(out, tally->finite ? "" : "none finite");
    if (tally->nan)
        text_printf(out, ", %" PRId64 " NaN", tally->nan);
    add_nans(out, tensor, tally);
    if (tally->inf)
        text_printf(out, ", %" PRId64 " Inf", tally->inf);
}

void add_tally_lines(struct text *out, const tpk_tensor *tensor, const struct tally *tally)
{
    text_printf(out, "\nnumel: %" PRId64 "\nnan:   %" PRId64, tensor->numel, tally->nan);
    add_nans(out, tensor, tally);
    text_printf(out, "\ninf:   %" PRId64 "\nzeros: %" PRId64, tally->inf, tally->zeros);
    for (int i = 0; i < FIGURES; i++) {
        text_printf(out, "\n%s:  %s", figure_names[i], i == 2 ? "" : " ");
        add_nth_figure(out, tensor, tally, i, false);
    }
    if (tensor->dtype->complex)
        text_add(out, "\nThe last four are of the magnitudes.");
}

void add_tally_heading(struct text *out)
{
    text_add(out, "shape\tdtype\tnan\tinf\tzeros\tmin\tmax\tmean\tstd");
}

void add_tally_row(struct text *out, const tpk_tensor *tensor, const struct tally *tally)
{
    if (tensor)
        describe_shape(tensor, MAX_RANK, out);
    else
        text_printf(out, "%" PRId64, numel_of(tally));
    text_printf(out, "\t%s\t%" PRId64, tensor ? tensor->dtype->name : "", tally->nan);
    add_nans(out, tensor, tally);
    text_printf(out, "\t%" PRId64 "\t%" PRId64, tally->inf, tally->zeros);
    for (int i = 0; i < FIGURES; i++) {
        text_add(out, "\t");
        add_nth_figure(out, tensor, tally, i, false);
    }
    if (tensor && tensor->values_from)
        text_printf(out, "\tfrom %s", tensor->values_from);
}

void add_tally_json(struct text *out, const tpk_tensor *tensor, const struct tally *tally)
{
    if (tensor) {
        text_add(out, "\"shape\": ");
        describe_shape(tensor, MAX_RANK, out);
        text_printf(out, ", \"dtype\": \"%s\", ", tensor->dtype->name);
    }
    text_printf(out,
                "\"numel\": %" PRId64 ", \"nan\": %" PRId64 ", \"inf\": %" PRId64
                ", \"zeros\": %" PRId64 ", \"first_nan\": ",
                numel_of(tally), tally->nan, tally->inf, tally->zeros);
    if (tensor && tally->nan)
        add_index(out, tensor, tally->first_nan);
    else
        text_add(out, "null");
    for (int i = 0; i < FIGURES; i++) {
        text_printf(out, ", \"%s\": ", figure_names[i]);
        add_nth_figure(out, tensor, tally, i, true);
    }
    if (tensor)
        describe_source(tensor, out);
}

/* In full, since the two may differ only in their last digits. */
static void add_element(struct text *out, const tpk_tensor *tensor, const long double value[2],
                        bool json)
{
    bool complex = tensor->dtype->complex;
    text_add(out, complex && json ? "[" : "");
    for (int i = 0; i <= complex; i++) {
        text_add(out, i == 0 ? "" : json ? ", " : signbit(value[1]) && !isnan(value[1]) ? "" : "+");
        if (json || tensor->dtype->kind != DTYPE_FLOAT)
            add_figure(out, tensor, value[i], json);
        else
            text_add_rounded(out, (double)value[i],
                             dtype_component_size(tensor->dtype) == sizeof(double) ? 17 : 9);
    }
    text_add(out, !complex ? "" : json ? "]" : "j");
}

static void add_nested(struct text *out, const tpk_tensor *tensor, int dim,
                       const struct element **next)
{
    if (dim < tensor->rank) {
        text_add(out, "[");
        for (int64_t i = 0; i < tensor->shape[dim]; i++) {
            text_add(out, i ? ", " : "");
            add_nested(out, tensor, dim + 1, next);
        }
        text_add(out, "]");
        return;
    }
    const struct element *element = (*next)++;
    long double value[2] = {element->value[0], element->value[1]};
    if (tensor->dtype->kind == DTYPE_SIGNED && !tensor->quantization)
        value[0] = (long double)dtype_to_signed(tensor->dtype, element->bits[0]);
    if (tensor->dtype->kind == DTYPE_UNSIGNED && !tensor->quantization)
        value[0] = (long double)element->bits[0];
    if (tensor->dtype->kind == DTYPE_BOOL)
        text_add(out, element->bits[0] ? "true" : "false");
    else
        add_element(out, tensor, value, true);
}

tpk_error *add_values_json(struct text *out, const tpk_tensor *tensor)
{
    tensor = tensor_unwrap(tensor);
    if (tensor->values == VALUES_UNKNOWN)
        return error_new(TPK_UNREADABLE, "%s", tensor->why_no_values);
    if (tensor->dtype->kind == DTYPE_OPAQUE)
        return error_new(TPK_UNREADABLE, "%s values are not decoded", tensor->dtype->name);
    /* Empty lists count too. */
    int64_t items = 1, count = 1;
    for (int dim = 0; dim < tensor->rank; dim++)
        if (__builtin_mul_overflow(count, tensor->shape[dim], &count) || count > MAX_JSON_ITEMS ||
            (items += count) > 4L * MAX_JSON_ITEMS)
            return error_new(TPK_INVALID, "it has over %d values; take a slice, or save it",
                             MAX_JSON_ITEMS);
    AUTO_FREE struct element *elements = NULL;
    TRY(tensor_read_first(tensor, tensor->numel, &elements));
    add_nested(out, tensor, 0, &(const struct element *){elements});
    return NULL;
}

static void add_mismatch(struct text *out, const char *name, const tpk_tensor *a,
                         const tpk_tensor *b, const struct mismatch *pair, bool json)
{
    text_printf(out, json ? ", \"%s\": {\"index\": " : "\n%s at ", name);
    add_index(out, a, pair->position);
    text_add(out, json ? ", \"a\": " : ": ");
    add_element(out, a, pair->a, json);
    text_add(out, json ? ", \"b\": " : " and ");
    add_element(out, b, pair->b, json);
    text_add(out, json ? ", \"distance\": " : ", apart by ");
    add_figure(out, NULL, pair->distance, json);
    text_add(out, json ? "}" : "");
}

void add_difference(struct text *out, const tpk_tensor *a, const tpk_tensor *b,
                    struct tolerance tolerance, const struct difference *difference, bool json)
{
    if (json)
        text_printf(out, "{\"differ\": %" PRId64 ", \"numel\": %" PRId64 ", \"rtol\": ",
                    difference->count, a->numel);
    else
        text_printf(out, "%" PRId64 " of %" PRId64 " elements differ (rtol ", difference->count,
                    a->numel);
    add_figure(out, NULL, tolerance.rtol, json);
    text_add(out, json ? ", \"atol\": " : ", atol ");
    add_figure(out, NULL, tolerance.atol, json);
    text_add(out, json ? "" : ")");
    const tpk_tensor *from_file = a->values_from ? a : b;
    if (json)
        describe_source(from_file, out);
    else if (from_file->values_from)
        text_printf(out, ", with values from %s", from_file->values_from);
    if (difference->count) {
        add_mismatch(out, "first", a, b, &difference->first, json);
        add_mismatch(out, "worst", a, b, &difference->worst, json);
    }
    text_add(out, !json ? "" : difference->count ? "}" : ", \"first\": null, \"worst\": null}");
}

tpk_error *add_elided_note(struct text *out, const tpk_tensor *tensor, int64_t *budget)
{
    int64_t cost = stats_cost(tensor);
    if (cost > *budget || tensor->on_device) {
        text_printf(out, "\n<the rest was not scanned (%s): use `tensor stats`>",
                    tensor->on_device ? "device memory"
                    : *budget < 0     ? "remote target"
                                      : "over `tensor scan-budget`");
        return NULL;
    }
    *budget -= cost;
    struct tally tally;
    tpk_error *error = tensor_stats(tensor, (struct scan_options){0}, &tally);
    if (error) {
        text_printf(out, "\n<the rest was not scanned: %s>", tpk_error_message(error));
        return error_keep_fatal(error);
    }
    text_printf(out, "\nall %" PRId64 ": ", tensor->numel);
    add_tally_line(out, tensor, &tally);
    return NULL;
}
