/* print: a tensor with its values, or any other object that we can read. */
#include <stdlib.h>

#include "commands/command.h"
#include "commands/numbers.h"
#include "format/describe.h"
#include "format/findings.h"
#include "object/show.h"

enum {
    MAX_JSON_VALUES = 1 << 22,
    MAX_JSON_ITEMS = 4 * MAX_JSON_VALUES, /* of values and lists together */
};

struct printed {
    struct object object;
    struct tpk_print_options options;
    /* For JSON: every element, or else the reason why not. */
    struct element *elements;
    const char *why_no_values;
};

static tpk_error *parse_precision(tpk_invocation *invocation)
{
    const char *text = invocation->options[OPTION_PRECISION];
    int64_t *precision = invocation->details = ARENA_NEW(&invocation->arena, int64_t, 1);
    TRY(arena_check(&invocation->arena));
    return text ? parse_integer(invocation->front_end, text, precision) : NULL;
}

static tpk_error *read_all_elements(const tpk_tensor *tensor, struct element **ret)
{
    if (tensor->values == VALUES_UNKNOWN)
        return error_new(TPK_UNREADABLE, "%s", tensor->why_no_values);
    if (tensor->dtype->kind == DTYPE_OPAQUE)
        return error_new(TPK_UNREADABLE, "%s values are not decoded", tensor->dtype->name);
    /* A shape such as [1 << 40, 0] has no values, but very many empty lists. */
    int64_t items = 1, count = 1;
    for (int dim = 0; dim < tensor->rank; dim++)
        if (__builtin_mul_overflow(count, tensor->shape[dim], &count) || count > MAX_JSON_VALUES ||
            (items += count) > MAX_JSON_ITEMS)
            return error_new(TPK_INVALID, "it has over %d values; take a slice, or save it",
                             MAX_JSON_VALUES);
    return tensor_read_first(tensor, tensor->numel, ret);
}

static tpk_error *choose_options(const struct run *run, struct tpk_print_options *ret)
{
    const tpk_invocation *invocation = run->invocation;
    struct tpk_print_options options = run->settings.print;
    options.bits_format = has_option(invocation, OPTION_BITS) ? 'z' : invocation->bits_format;
    if (has_option(invocation, OPTION_FULL))
        options.threshold = options.max_elements = INT64_MAX;
    if (has_option(invocation, OPTION_PRECISION))
        options.precision = *(const int64_t *)invocation->details;
    return print_options_settle(&options, ret);
}

static tpk_error *compute_print(struct run *run, void *result)
{
    struct printed *printed = result;
    TRY(choose_options(run, &printed->options));
    if (!has_option(run->invocation, OPTION_JSON))
        return run_object(run, 0, &printed->object);
    printed->object = tensor_object(NULL);
    TRY(run_tensor(run, 0, &printed->object.tensor));
    run_add_caveats_of(run, printed->object.tensor, true);
    TRY(arena_keep_cause(
        run->arena, read_all_elements(tensor_unwrap(printed->object.tensor), &printed->elements),
        &printed->why_no_values));
    run->outcome.is_partial = printed->why_no_values != NULL;
    return NULL;
}

/* The text shows only some of the values, so they are read as it is written. */
static tpk_error *add_print_text(struct run *run, const void *result, struct text *out)
{
    const struct printed *printed = result;
    if (printed->object.form == OBJECT_TENSOR)
        return describe_in_full(printed->object.tensor, &printed->options, out,
                                &run->outcome.is_partial);
    return show_object(&printed->object, TPK_STYLE_FULL, &printed->options, out, NULL);
}

/* Adds the nested lists from dimension `dim` on, and moves *next past their elements. */
static void add_values(struct json *json, const char *key, const tpk_tensor *tensor, int dim,
                       const struct element **next)
{
    if (dim < tensor->rank) {
        json_begin_array(json, key);
        for (int64_t i = 0; i < tensor->shape[dim]; i++)
            add_values(json, NULL, tensor, dim + 1, next);
        json_end_array(json);
        return;
    }
    const struct element *element = (*next)++;
    long double parts[2] = {element->value[0], element->value[1]};
    /* A double would round a large integer. */
    if (holds_integers(tensor))
        parts[0] = tensor->dtype->kind == DTYPE_SIGNED
                       ? (long double)dtype_to_signed(tensor->dtype, element->bits[0])
                       : (long double)element->bits[0];
    if (tensor->dtype->kind == DTYPE_BOOL)
        json_put_bool(json, key, element->bits[0]);
    else
        json_put_element(json, key, tensor, parts);
}

static tpk_error *add_print_json(struct run *run, const void *result, struct json *json)
{
    (void)run;
    const struct printed *printed = result;
    const tpk_tensor *tensor = printed->object.tensor;
    describe_json_members(tensor, json);
    if (!printed->why_no_values) {
        add_values(json, "values", tensor_unwrap(tensor), 0,
                   &(const struct element *){printed->elements});
        return NULL;
    }
    json_put_null(json, "values");
    /* Otherwise the description has given the cause already. */
    if (tensor->is_composite || !tensor->why_no_values)
        json_put_string(json, "no_values", printed->why_no_values);
    return NULL;
}

static void release_print(void *result)
{
    free(((struct printed *)result)->elements);
}

const struct command print_command = {
    .gdb_name = "tensor print",
    .program_name = "print",
    .summary = "Print a tensor's shape, dtype and values.",
    .operands = "EXP",
    .options = WITH(JSON) | WITH(FULL) | WITH(PRECISION) | WITH(BITS) | WITH_RAW_VIEW,
    .pattern = ONE_TENSOR,
    .parse = parse_precision,
    .result_size = sizeof(struct printed),
    .compute = compute_print,
    .add_text = add_print_text,
    .add_json = add_print_json,
    .release = release_print,
};
