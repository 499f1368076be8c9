/* gdb's convenience functions, such as $tensor_nans(x), which give one number for a condition. */
#include <math.h>

#include "commands/survey.h"
#include "format/findings.h"
#include "tensor/slice.h"

static tpk_error *give_integer(struct run *run, int64_t value)
{
    run->outcome.kind = TPK_VALUE_SIGNED;
    run->outcome.word = (uint64_t)value;
    return NULL;
}

static tpk_error *survey_operand(struct run *run, struct survey *survey)
{
    struct object object;
    TRY(run_object(run, 0, &object));
    return survey_take(run, &object, survey);
}

static tpk_error *count_nans(struct run *run, void *result)
{
    struct survey *survey = result;
    TRY(survey_operand(run, survey));
    return give_integer(run, survey->total.nan);
}

static tpk_error *is_finite(struct run *run, void *result)
{
    struct survey *survey = result;
    TRY(survey_operand(run, survey));
    return give_integer(run, survey->total.nan == 0 && survey->total.inf == 0);
}

static tpk_error *give_extreme(struct run *run, struct survey *survey, enum figure figure)
{
    long double value = NAN;
    TRY(survey_operand(run, survey));
    if (!tally_figure(&survey->total, figure, &value) || !holds_integers(survey->only)) {
        run->outcome.kind = TPK_VALUE_REAL;
        run->outcome.real = (double)value;
    } else if (value > (long double)INT64_MAX) {
        run->outcome.kind = TPK_VALUE_UNSIGNED;
        run->outcome.word = (uint64_t)value;
    } else {
        return give_integer(run, (int64_t)value);
    }
    return NULL;
}

static tpk_error *find_min(struct run *run, void *result)
{
    return give_extreme(run, result, FIGURE_MIN);
}

static tpk_error *find_max(struct run *run, void *result)
{
    return give_extreme(run, result, FIGURE_MAX);
}

/* A tensor with a plain shape needs no scan for this. */
static tpk_error *count_elements(struct run *run, void *result)
{
    struct survey *survey = result;
    struct object object;
    TRY(run_object(run, 0, &object));
    if (object.form == OBJECT_TENSOR && (object.tensor->rank != NO_SHAPE || !object.tensor->dtype))
        return give_integer(run, object.tensor->numel);
    TRY(survey_take(run, &object, survey));
    return give_integer(run, tally_numel(&survey->total));
}

static tpk_error *find_size(struct run *run, void *result)
{
    (void)result;
    struct object object;
    uint64_t size[2];
    TRY(run_object(run, 0, &object));
    TRY(frameworks_call_method(&run->request->reader, &object, "size", &run->invocation->integer,
                               size));
    return give_integer(run, (int64_t)size[0]);
}

/* The debugger makes the value, from its own node for the tensor and this slice in plain numbers.
 */
static tpk_error *check_slice(struct run *run, void *result)
{
    (void)result;
    const tpk_tensor *tensor;
    TRY(run_tensor(run, 0, &tensor));
    TRY(tensor_slice(tensor, run->invocation->word, &tensor));
    give_integer(run, tensor->rank);
    AUTO_TEXT slice = {0};
    text_add(&slice, run->invocation->word);
    return text_take(&slice, &run->outcome.text);
}

#define FUNCTION(name, function, what)                                            \
    const struct command name##_function = {.gdb_name = "$tensor_" #name,         \
                                            .summary = (what),                    \
                                            .operands = "X",                      \
                                            .pattern = FUNCTION_OF_TENSOR,        \
                                            .result_size = sizeof(struct survey), \
                                            .compute = (function),                \
                                            .release = survey_free}

FUNCTION(nans, count_nans, "the number of NaNs.");
FUNCTION(isfinite, is_finite, "1 if there is no NaN and no infinity.");
FUNCTION(min, find_min, "the least finite value, or NaN if there is none.");
FUNCTION(max, find_max, "the greatest finite value, or NaN if there is none.");
FUNCTION(numel, count_elements, "the number of elements.");

const struct command size_function = {
    .gdb_name = "$tensor_size",
    .summary = "the size of a tensor's dimension.",
    .operands = "X, DIM",
    .pattern = FUNCTION_OF_TENSOR_AND_INTEGER,
    .compute = find_size,
};

const struct command slice_function = {
    .gdb_name = "$tensor_slice",
    .summary = "a slice of a tensor, for a watch.",
    .operands = "X, \"SLICE\"",
    .help = "\nSLICE is Python's, and may use variables: $tensor_slice(x, \"i, 2:5, ::-1\").",
    .pattern = FUNCTION_OF_TENSOR_AND_SLICE,
    .compute = check_slice,
};
