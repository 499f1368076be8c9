/* stats: counts and figures for a tensor, or a table of them for many. */
#include <inttypes.h>

#include "commands/survey.h"
#include "format/describe.h"
#include "format/findings.h"

static tpk_error *compute(struct run *run, void *result)
{
    struct object object;
    TRY(run_object(run, 0, &object));
    return survey_take(run, &object, result);
}

static tpk_error *add_lines(const tpk_tensor *tensor, const struct tally *tally, struct text *out)
{
    TRY(describe_tensor(tensor, TPK_STYLE_SUMMARY, NULL, out));
    text_printf(out, "\nnumel: %" PRId64 "\nnan:   %" PRId64, tensor->numel, tally->nan);
    add_first_nan(out, tensor, tally);
    text_printf(out, "\ninf:   %" PRId64 "\nzeros: %" PRId64, tally->inf, tally->zeros);
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        text_printf(out, "\n%s:  %s", figure_names[figure], figure == FIGURE_MEAN ? "" : " ");
        add_figure(out, tensor, tally, figure);
    }
    if (tensor->dtype->complex)
        text_add(out, "\nThe last four are of the magnitudes.");
    describe_device_caveat(tensor, out);
    return NULL;
}

/* `tensor` is NULL for the total. */
static void add_row(struct text *cells, const char *name, const tpk_tensor *tensor,
                    const struct tally *tally)
{
    text_printf(cells, "\n%s\t", name);
    if (tensor)
        describe_shape(tensor, MAX_RANK, cells);
    else
        text_printf(cells, "%" PRId64, tally_numel(tally));
    text_printf(cells, "\t%s\t%" PRId64, tensor ? tensor->dtype->name : "", tally->nan);
    add_first_nan(cells, tensor, tally);
    text_printf(cells, "\t%" PRId64 "\t%" PRId64, tally->inf, tally->zeros);
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        text_add(cells, "\t");
        add_figure(cells, tensor, tally, figure);
    }
    if (tensor && tensor->values_from)
        text_printf(cells, "\tfrom %s", tensor->values_from);
}

static tpk_error *add_text(struct run *run, const void *result, struct text *out)
{
    (void)run;
    const struct survey *survey = result;
    if (survey->only)
        return add_lines(survey->only, &survey->total, out);
    AUTO_TEXT cells = {0};
    const tpk_tensor *on_device = NULL;
    text_add(&cells, "name\tshape\tdtype\tnan\tinf\tzeros\tmin\tmax\tmean\tstd");
    FOR_EACH (struct survey_row, row, &survey->rows) {
        add_row(&cells, row->name, row->tensor, &row->tally);
        on_device = row->tensor->on_device ? row->tensor : on_device;
    }
    add_row(&cells, "total", NULL, &survey->total);
    /* A caveat before the table would push its heading out of line. */
    text_add(out, out->length ? "\n" : "");
    text_add_table(out, text_string(&cells));
    if (on_device)
        describe_device_caveat(on_device, out);
    return text_check(&cells);
}

/* `tensor` is NULL for the total. */
static void add_members(struct json *json, const tpk_tensor *tensor, const struct tally *tally)
{
    if (tensor) {
        describe_shape_json(tensor, json);
        json_put_string(json, "dtype", tensor->dtype->name);
    }
    json_put_integer(json, "numel", tally_numel(tally));
    json_put_integer(json, "nan", tally->nan);
    json_put_integer(json, "inf", tally->inf);
    json_put_integer(json, "zeros", tally->zeros);
    if (tensor && tally->nan)
        add_index(json_raw_value(json, "first_nan"), tensor, tally->first_nan);
    else
        json_put_null(json, "first_nan");
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        long double value;
        if (tally_figure(tally, figure, &value))
            json_put_number(json, figure_names[figure], figure <= FIGURE_MAX ? tensor : NULL,
                            value);
        else
            json_put_null(json, figure_names[figure]);
    }
    if (tensor)
        describe_source_json(tensor, json);
}

static tpk_error *add_json(struct run *run, const void *result, struct json *json)
{
    (void)run;
    const struct survey *survey = result;
    add_members(json, survey->only, &survey->total);
    if (survey->only)
        return NULL;
    json_begin_array(json, "tensors");
    FOR_EACH (struct survey_row, row, &survey->rows) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", row->name);
        add_members(json, row->tensor, &row->tally);
        json_end_object(json);
    }
    json_end_array(json);
    return NULL;
}

const struct command stats_command = {
    .gdb_name = "tensor stats",
    .program_name = "stats",
    .summary = "Count NaNs, infinities and zeros, and give min, max, mean and std.",
    .operands = "EXP",
    .help = "\nThe last four are of the finite values. A module, a dict, a list or a glob such as"
            "\n'h.0.*' gives a row for each tensor and gradient in it.",
    .options = WITH(JSON) | WITH_RAW_VIEW,
    .pattern = ONE_TENSOR,
    .result_size = sizeof(struct survey),
    .compute = compute,
    .add_text = add_text,
    .add_json = add_json,
    .release = survey_free,
};
