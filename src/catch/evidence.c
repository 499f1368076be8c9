/* The table of a finding: each argument and the output, with the elements behind the trouble. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "catch/call.h"
#include "format/describe.h"
#include "format/findings.h"
#include "object/show.h"
#include "tensor/slice.h"

enum {
    MOST_DIMS = 12,
    MOST_ITEMS = 8,          /* of a list, beyond which only those with trouble are shown */
    MOST_SEARCHED = 1 << 22, /* elements, for the place of an infinity */
    NO_POSITION = -1,
};

struct evidence {
    struct hearing *hearing;
    struct arena *arena;
    const struct operand_array *output;
    int64_t position; /* of the output's first NaN or infinity */
    struct array exhibits;
};

static void evidence_free(struct evidence *evidence)
{
    array_free(&evidence->exhibits);
}

bool bears_on(const struct hearing *hearing, const struct operand_array *input,
              const struct operand_array *output)
{
    return !hearing->call->info->pairs_lists || input->item == NO_ITEM ||
           input->item == output->item;
}

static tpk_error *find_infinity(const tpk_tensor *tensor, int64_t *ret)
{
    AUTO_FREE struct element *elements = NULL;
    int64_t count = tensor->numel < MOST_SEARCHED ? tensor->numel : MOST_SEARCHED;
    TRY(tensor_read_first(tensor, count, &elements));
    for (int64_t i = count; i-- > 0;)
        if (isinf(elements[i].value[0]) || (tensor->dtype->complex && isinf(elements[i].value[1])))
            *ret = i;
    return NULL;
}

/* Writes the index that an input has for the output's position, as broadcasting pairs them, with
 * ":" for the dimension `whole`. Returns NULL if the shapes do not fit. */
static const char *index_for(const struct evidence *evidence, const tpk_tensor *input, int whole)
{
    const tpk_tensor *output = evidence->output->tensor;
    const char *index = "";
    int64_t position = evidence->position;
    if (input->rank > output->rank || position == NO_POSITION)
        return NULL;
    for (int dim = input->rank - 1, own = output->rank - 1; dim >= 0; dim--, own--) {
        if (input->shape[dim] != 1 && input->shape[dim] != output->shape[own])
            return NULL;
        const char *one = dim == whole
                              ? ":"
                              : arena_printf(evidence->arena, "%" PRId64,
                                             position % output->shape[own] % input->shape[dim]);
        index = arena_printf(evidence->arena, "%s%s%s", one, *index ? ", " : "", index);
        position /= output->shape[own];
    }
    return index;
}

static tpk_error *take_slice(const struct evidence *evidence, const tpk_tensor *tensor,
                             const char *index, const tpk_tensor **ret)
{
    struct text slice = {0};
    for (; *index; index++)
        text_repeat(&slice, *index, *index != ' ');
    return tensor_slice(tensor, text_move(&slice, evidence->arena), ret);
}

static tpk_error *add_element_note(const struct evidence *evidence, const tpk_tensor *values,
                                   struct text *out)
{
    const char *index = values->rank ? index_for(evidence, values, -1) : "";
    AUTO_FREE struct element *element = NULL;
    if (!index)
        return NULL;
    if (*index)
        TRY(take_slice(evidence, values, index, &values));
    TRY(tensor_read_first(values, 1, &element));
    if (*index)
        text_printf(out, "[%s] is ", index);
    add_element(out, values, (long double[2]){element->value[0], element->value[1]});
    return NULL;
}

static tpk_error *read_dim(const struct evidence *evidence, int rank, int *ret)
{
    const struct operator_info *info = evidence->hearing->call->info;
    for (size_t i = 0; i < info->count; i++) {
        struct object object;
        char *end;
        if (strcmp(info->parameters[i].name, "dim") != 0)
            continue;
        TRY(read_operator_argument(evidence->hearing, i, &object));
        long dim = strtol(object.text, &end, 10);
        if (!*end && dim >= -rank && dim < rank)
            *ret = (int)(dim < 0 ? dim + rank : dim);
    }
    return NULL;
}

static tpk_error *add_row_note(const struct evidence *evidence, const tpk_tensor *values,
                               struct text *out)
{
    AUTO_FREE struct element *elements = NULL;
    const tpk_tensor *row;
    int dim = -1;
    int64_t below = 0, above = 0;
    TRY(read_dim(evidence, values->rank, &dim));
    const char *index = dim >= 0 ? index_for(evidence, values, dim) : NULL;
    if (!index || values->shape[dim] > MOST_SEARCHED)
        return NULL;
    TRY(take_slice(evidence, values, index, &row));
    TRY(tensor_read_first(row, row->numel, &elements));
    for (int64_t i = 0; i < row->numel; i++) {
        below += elements[i].value[0] == -INFINITY;
        above += elements[i].value[0] == INFINITY;
    }
    if (!above && below < row->numel)
        return NULL;
    if (values->rank == 2 && dim == 1)
        text_printf(out, "row %.*s", (int)strcspn(index, ","), index);
    else
        text_printf(out, values->rank == 1 ? "it" : "[%s]", index);
    text_add(out, above ? " holds inf" : " is all -inf");
    return NULL;
}

static void add_counts(const struct operand_array *array, struct text *out)
{
    const struct tally *tally = &array->tally;
    if (tally->nan) {
        text_printf(out, "%" PRId64 " NaN", tally->nan);
        text_add(out, array->tensor->rank ? ", first at " : "");
        if (array->tensor->rank)
            add_index(out, array->tensor, tally->first_nan);
    }
    if (tally->inf)
        text_printf(out, "%s%" PRId64 " Inf", tally->nan ? "; " : "", tally->inf);
}

static void add_range(const struct operand_array *array, struct text *out)
{
    const struct tally *tally = &array->tally;
    if (!array->tensor->numel)
        text_add(out, "no elements");
    if (!tally->finite)
        return;
    text_add(out, out->length ? "; the rest " : "");
    text_add(out, array->tensor->dtype->complex ? "|z| " : "");
    text_add(out, tally->min == tally->max && tally->finite > 1 ? "all " : "");
    add_figure(out, array->tensor, tally, FIGURE_MIN);
    if (tally->min != tally->max) {
        text_add(out, "..");
        add_figure(out, array->tensor, tally, FIGURE_MAX);
    }
}

static tpk_error *add_input_note(const struct evidence *evidence, const struct operand_array *input,
                                 struct text *out)
{
    enum operator_reach reach = evidence->hearing->call->info->reach;
    if (input->problem) {
        text_printf(out, "<%s>", input->problem);
        return NULL;
    }
    if (input->values && !input->tally.nan && (reach == REACH_ELEMENT || input->tensor->rank == 0))
        TRY(error_drop_unless_fatal(add_element_note(evidence, input->values, out)));
    else if (input->values && !input->tally.nan && reach == REACH_ROW)
        TRY(error_drop_unless_fatal(add_row_note(evidence, input->values, out)));
    if (out->length)
        return NULL;
    add_counts(input, out);
    add_range(input, out);
    return NULL;
}

static tpk_error *add_exhibit(struct evidence *evidence, const struct operand_array *array,
                              bool is_output, struct text *note)
{
    const struct operator_info *info = evidence->hearing->call->info;
    const char *name =
        array->parameter == RESULT ? "result" : info->parameters[array->parameter].name;
    struct text type = {0};
    if (array->item != NO_ITEM)
        name = arena_printf(evidence->arena, "%s[%" PRId64 "]", name, array->item);
    if (is_output && array->parameter != RESULT && info->parameters[array->parameter].is_read)
        name = arena_printf(evidence->arena, "%s after", name);
    text_add(&type, array->tensor->dtype->name);
    describe_shape(array->tensor, MOST_DIMS, &type);
    uint64_t origin = !is_output && array->tally.inf
                          ? map_get(&evidence->hearing->ledger->infinities, array->identity.storage)
                          : 0;
    return ARRAY_PUSH(&evidence->exhibits, struct exhibit, name, text_move(&type, evidence->arena),
                      text_move(note, evidence->arena), is_output,
                      array->values ? array->values : array->tensor, !array->values,
                      array->identity.address, array->tally.nan, array->tally.inf,
                      (const struct infinity_origin *)(uintptr_t)origin);
}

static tpk_error *add_arrays(struct evidence *evidence, struct array *inputs, size_t parameter)
{
    size_t shown = 0;
    FOR_EACH (struct operand_array, input, inputs) {
        AUTO_TEXT note = {0};
        bool has_trouble = input->tally.nan || input->tally.inf;
        if (input->parameter != (int)parameter ||
            !bears_on(evidence->hearing, input, evidence->output) ||
            shown >= (has_trouble ? 2 * MOST_ITEMS : MOST_ITEMS))
            continue;
        shown++;
        TRY(add_input_note(evidence, input, &note));
        TRY(add_exhibit(evidence, input, false, &note));
    }
    return NULL;
}

/* An argument that was left out, or that cannot be read, gets no line. */
static tpk_error *add_plain_argument(struct evidence *evidence, size_t index)
{
    const struct operator_info *info = evidence->hearing->call->info;
    const char *name = info->parameters[index].name;
    struct tpk_print_options options;
    struct object object, list;
    AUTO_TEXT text = {0};
    TRY(print_options_settle(NULL, &options));
    TRY(read_operator_argument(evidence->hearing, index, &object));
    if (info->pairs_lists && object.form == OBJECT_LIST && evidence->output->item != NO_ITEM &&
        evidence->output->item < object.items.count) {
        list = object;
        TRY(object_child(&list, evidence->output->item, &object));
        name = arena_printf(evidence->arena, "%s[%" PRId64 "]", name, evidence->output->item);
    }
    if (object.json && strcmp(object.json, "null") == 0)
        return NULL;
    TRY(show_object(&object, TPK_STYLE_BRIEF, &options, &text, NULL));
    const char *value = text_move(&text, evidence->arena);
    /* A number in a wrapper, as in "Scalar(0.5)", is only a number to the user. */
    if (info->parameters[index].has_reals && strchr(value, '(') && ends_with(value, ")")) {
        value = strchr(value, '(') + 1;
        value = arena_printf(evidence->arena, "%.*s", (int)strlen(value) - 1, value);
    }
    return ARRAY_PUSH(&evidence->exhibits, struct exhibit, name, value, .note = "");
}

tpk_error *gather_evidence(struct hearing *hearing, struct array *inputs,
                           const struct operand_array *output, struct finding *finding)
{
    const struct operator_info *info = hearing->call->info;
    CLEANUP(evidence_free)
    struct evidence evidence = {hearing, hearing->reader.arena, output,
                                .position = output->tally.nan && finding->kind != INFINITY_MADE
                                                ? output->tally.first_nan
                                                : NO_POSITION};
    AUTO_TEXT note = {0};
    if (finding->kind == INFINITY_MADE)
        TRY(error_drop_unless_fatal(find_infinity(output->tensor, &evidence.position)));
    for (size_t i = 0; i < info->count; i++)
        TRY(info->parameters[i].has_arrays
                ? add_arrays(&evidence, inputs, i)
                : error_drop_unless_fatal(add_plain_argument(&evidence, i)));
    add_counts(output, &note);
    if (finding->kind == INFINITY_MADE && evidence.position != NO_POSITION &&
        output->tensor->rank) {
        text_add(&note, ", first at ");
        add_index(&note, output->tensor, evidence.position);
    }
    TRY(add_exhibit(&evidence, output, true, &note));
    finding->exhibits = ARRAY_KEEP(&evidence.exhibits, struct exhibit, evidence.arena);
    finding->count = evidence.exhibits.count;
    return arena_check(evidence.arena);
}
