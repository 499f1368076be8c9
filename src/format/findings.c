#include "format/findings.h"

#include <inttypes.h>
#include <math.h>

#include "format/number.h"

enum {
    FIGURE_DIGITS = 6,
    /* As many digits as tell a float32 or a float64 from its neighbours. */
    FLOAT_DIGITS = 9,
    DOUBLE_DIGITS = 17,
};

const char *const figure_names[FIGURES] = {"min", "max", "mean", "std"};

bool tally_figure(const struct tally *tally, enum figure figure, long double *ret)
{
    if (tally->finite < (figure == FIGURE_STD ? 2 : 1))
        return false;
    if (figure == FIGURE_STD)
        *ret = sqrtl(tally->scatter / (long double)(tally->finite - 1));
    else
        *ret = figure == FIGURE_MIN ? tally->min : figure == FIGURE_MAX ? tally->max : tally->mean;
    return true;
}

int64_t tally_numel(const struct tally *tally)
{
    return tally->finite + tally->nan + tally->inf;
}

bool holds_integers(const tpk_tensor *tensor)
{
    return tensor && tensor->dtype->kind != DTYPE_FLOAT && !tensor->quantization;
}

void add_number(struct text *out, const tpk_tensor *tensor, long double value)
{
    if (!holds_integers(tensor))
        text_add_rounded(out, (double)value, FIGURE_DIGITS);
    else if (value < 0)
        text_printf(out, "%" PRId64, (int64_t)value);
    else
        text_printf(out, "%" PRIu64, (uint64_t)value);
}

void json_put_number(struct json *json, const char *key, const tpk_tensor *tensor,
                     long double value)
{
    if (holds_integers(tensor))
        add_number(json_raw_value(json, key), tensor, value);
    else if (isfinite((double)value))
        text_add_double(json_raw_value(json, key), (double)value);
    else
        json_put_string(json, key, isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

void add_element(struct text *out, const tpk_tensor *tensor, const long double parts[2])
{
    if (tensor->dtype->kind != DTYPE_FLOAT) {
        add_number(out, tensor, parts[0]);
        return;
    }
    int digits =
        dtype_component_size(tensor->dtype) == sizeof(double) ? DOUBLE_DIGITS : FLOAT_DIGITS;
    text_add_rounded(out, (double)parts[0], digits);
    if (!tensor->dtype->complex)
        return;
    text_add(out, signbit(parts[1]) && !isnan(parts[1]) ? "" : "+");
    text_add_rounded(out, (double)parts[1], digits);
    text_add(out, "j");
}

void json_put_element(struct json *json, const char *key, const tpk_tensor *tensor,
                      const long double parts[2])
{
    if (!tensor->dtype->complex) {
        json_put_number(json, key, tensor, parts[0]);
        return;
    }
    json_begin_array(json, key);
    json_put_number(json, NULL, tensor, parts[0]);
    json_put_number(json, NULL, tensor, parts[1]);
    json_end_array(json);
}

void add_figure(struct text *out, const tpk_tensor *tensor, const struct tally *tally,
                enum figure figure)
{
    long double value;
    if (tally_figure(tally, figure, &value))
        add_number(out, figure <= FIGURE_MAX ? tensor : NULL, value);
    else
        text_add(out, "-");
}

void add_first_nan(struct text *out, const tpk_tensor *tensor, const struct tally *tally)
{
    if (!tally->nan || !tensor)
        return;
    text_add(out, " (first at ");
    add_index(out, tensor, tally->first_nan);
    text_add(out, ")");
}

void add_tally_line(struct text *out, const tpk_tensor *tensor, const struct tally *tally)
{
    const char *bars = tensor->dtype->complex ? " |z|" : "";
    for (enum figure figure = FIGURE_MIN; figure <= FIGURE_MAX && tally->finite; figure++) {
        text_printf(out, "%s%s%s ", figure == FIGURE_MIN ? "" : ", ", figure_names[figure], bars);
        add_figure(out, tensor, tally, figure);
    }
    text_add(out, tally->finite ? "" : "none finite");
    if (tally->nan)
        text_printf(out, ", %" PRId64 " NaN", tally->nan);
    add_first_nan(out, tensor, tally);
    if (tally->inf)
        text_printf(out, ", %" PRId64 " Inf", tally->inf);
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
        return error_drop_unless_fatal(error);
    }
    text_printf(out, "\nall %" PRId64 ": ", tensor->numel);
    add_tally_line(out, tensor, &tally);
    return NULL;
}
