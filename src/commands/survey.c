#include "commands/survey.h"

#include "commands/flatten.h"
#include "format/findings.h"

static tpk_error *add_rows(struct run *run, const struct object *object, struct survey *survey)
{
    CLEANUP(members_free) struct members members = {0};
    TRY(flatten(run, 0, object, AS_ROWS, &members));
    FOR_EACH (struct member, member, &members.all) {
        struct survey_row row = {.name = member->name, .tensor = member->tensor};
        TRY(error_about(row.name, tensor_stats(row.tensor, run->scan, &row.tally)));
        if (row.tensor->numel > INT64_MAX - tally_numel(&survey->total))
            return error_new(TPK_INVALID, "the number of elements overflows");
        tally_merge(&survey->total, &row.tally);
        run_add_caveats_of(run, row.tensor, false);
        TRY(array_append(&survey->rows, &row, 1, sizeof(row)));
    }
    return NULL;
}

tpk_error *survey_take(struct run *run, const struct object *object, struct survey *survey)
{
    if (object->form != OBJECT_TENSOR || tensor_is_several(object->tensor))
        return add_rows(run, object, survey);
    survey->only = object->tensor;
    run_add_caveats_of(run, survey->only, true);
    return tensor_stats(survey->only, run->scan, &survey->total);
}

void survey_free(void *survey)
{
    array_free(&((struct survey *)survey)->rows);
}
