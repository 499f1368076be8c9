#include "commands/survey.h"

#include "format/findings.h"

enum {
    MAX_DEPTH = 64,
    MAX_VISITS = 1 << 20,
};

static tpk_error *naming(const char *name, tpk_error *error)
{
    return error ? error_replace(error, tpk_error_code(error), "%s: %s", name,
                                 tpk_error_message(error))
                 : NULL;
}

static tpk_error *add_tensor(struct run *run, const char *name, const tpk_tensor *tensor,
                             struct survey *survey)
{
    if (!tensor || !tensor->dtype)
        return NULL;
    if (tensor_is_several(tensor)) {
        run_add_caveats_of(run, tensor, false);
        for (const struct part *part = tensor_unwrap(tensor)->parts; part; part = part->next)
            TRY(add_tensor(run, object_path(run->arena, name, part->name), part->tensor, survey));
        return NULL;
    }
    struct survey_row row = {.name = name, .tensor = tensor};
    TRY(naming(name, tensor_stats(tensor, run->scan, &row.tally)));
    if (tensor->numel > INT64_MAX - tally_numel(&survey->total))
        return error_new(TPK_INVALID, "the number of elements overflows");
    tally_merge(&survey->total, &row.tally);
    run_add_caveats_of(run, tensor, false);
    return array_append(&survey->rows, &row, 1, sizeof(row));
}

static tpk_error *visit(struct run *run, const char *name, const struct object *object, int depth,
                        struct survey *survey)
{
    if (depth > MAX_DEPTH || ++survey->visits > MAX_VISITS)
        return error_new(TPK_INVALID, "it holds itself, or too much");
    if (object->is_error || object->form == OBJECT_FOREIGN ||
        (depth == 0 && object->form == OBJECT_TEXT))
        return error_new(TPK_INVALID, "%s%s%s is not a tensor", name, *name ? ": " : "",
                         object->text);
    if (object->form == OBJECT_TENSOR) {
        const tpk_tensor *gradient = NULL;
        TRY(add_tensor(run, name, object->tensor, survey));
        if (depth > 0)
            TRY(naming(name,
                       frameworks_gradient(&run->request->reader, object->tensor, &gradient)));
        return add_tensor(run, object_path(run->arena, name, "grad"), gradient, survey);
    }
    for (int64_t i = 0; object->form != OBJECT_TEXT && i < object->items.count; i++) {
        struct object child;
        TRY(object_child(object, i, &child));
        TRY(visit(run, object_path(run->arena, name, child.name), &child, depth + 1, survey));
    }
    return NULL;
}

tpk_error *survey_take(struct run *run, const struct object *object, struct survey *survey)
{
    if (object->form != OBJECT_TENSOR || tensor_is_several(object->tensor))
        return visit(run, "", object, 0, survey);
    survey->only = object->tensor;
    run_add_caveats_of(run, survey->only, true);
    return tensor_stats(survey->only, run->scan, &survey->total);
}

void survey_free(void *survey)
{
    array_free(&((struct survey *)survey)->rows);
}
