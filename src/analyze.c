/* The private entry points that read all of a tensor's values. */
#include "export/save.h"
#include "format/describe.h"
#include "format/findings.h"
#include "format/plot.h"
#include "frameworks/torch/types/companions.h"
#include "request.h"

enum {
    MAX_DEPTH = 64,
    MAX_VISITS = 1 << 20,
};

static struct scan_options scan_options_of(const struct tpk_scan *scan)
{
    return (struct scan_options){(int)scan->threads, scan->portable != 0};
}

/* A row for each tensor of a module or a list. */
struct survey {
    struct request *request;
    struct scan_options options;
    bool json;
    int64_t visits;
    struct tally total;
    struct text rows;
};

static tpk_error *add_row(struct survey *survey, const char *name, const tpk_tensor *tensor)
{
    struct tally tally;
    tpk_error *error = tensor_stats(tensor, survey->options, &tally);
    if (error)
        return error_replace(error, tpk_error_code(error), "%s: %s", name,
                             tpk_error_message(error));
    int64_t so_far = survey->total.finite + survey->total.nan + survey->total.inf;
    if (tensor->numel > INT64_MAX - so_far)
        return error_new(TPK_INVALID, "the number of elements overflows");
    tally_merge(&survey->total, &tally);
    if (survey->json) {
        text_add(&survey->rows, survey->rows.length ? ", {\"name\": " : "{\"name\": ");
        text_add_quoted(&survey->rows, name);
        text_add(&survey->rows, ", ");
        add_tally_json(&survey->rows, tensor, &tally);
        text_add(&survey->rows, "}");
    } else {
        text_printf(&survey->rows, "\n%s\t", name);
        add_tally_row(&survey->rows, tensor, &tally);
    }
    return NULL;
}

static tpk_error *visit_tensor(struct survey *survey, const char *name, const tpk_tensor *tensor)
{
    if (!tensor->dtype)
        return NULL;
    if (!tensor_is_several(tensor))
        return add_row(survey, name, tensor);
    for (const struct part *part = tensor_unwrap(tensor)->parts; part; part = part->next)
        TRY(visit_tensor(survey, object_path(tensor->arena, name, part->name), part->tensor));
    return NULL;
}

static tpk_error *visit(struct survey *survey, const char *name, const struct object *object,
                        int depth)
{
    struct arena *arena = &survey->request->arena;
    if (depth > MAX_DEPTH || ++survey->visits > MAX_VISITS)
        return error_new(TPK_INVALID, "it holds itself, or too much");
    /* A total that left these out would pass for the whole. */
    if (object->is_error || object->form == OBJECT_FOREIGN)
        return error_new(TPK_INVALID, "%s%s%s is not a tensor", name, *name ? ": " : "",
                         object->text);
    if (object->form == OBJECT_TENSOR) {
        TRY(visit_tensor(survey, name, object->tensor));
        const struct torch_tensor *torch = as_torch(object->tensor);
        struct object grad;
        if (depth == 0 || !torch)
            return NULL;
        if (torch->autograd_problem)
            return error_new(TPK_INVALID, "%s: %s", name, torch->autograd_problem);
        if (!torch->grad)
            return NULL;
        TRY(read_impl(&survey->request->decoder, torch->grad, &grad));
        return visit_tensor(survey, object_path(arena, name, "grad"), grad.tensor);
    }
    for (int64_t i = 0; object->form != OBJECT_TEXT && i < object->items.count; i++) {
        struct object child;
        TRY(object_child(object, i, &child));
        TRY(visit(survey, object_path(arena, name, child.name), &child, depth + 1));
    }
    return NULL;
}

static tpk_error *survey_object(struct survey *survey, const struct object *object,
                                struct text *out)
{
    if (object->form == OBJECT_TEXT)
        return error_new(TPK_INVALID, "%s is not a tensor", object->text);
    TRY(visit(survey, "", object, 0));
    TRY(text_check(&survey->rows));
    if (survey->json) {
        text_add(out, "{");
        add_tally_json(out, NULL, &survey->total);
        text_printf(out, ", \"tensors\": [%s]}", text_string(&survey->rows));
        return NULL;
    }
    AUTO_TEXT table = {0};
    text_add(&table, "name\t");
    add_tally_heading(&table);
    text_printf(&table, "%s\ntotal\t", text_string(&survey->rows));
    add_tally_row(&table, NULL, &survey->total);
    text_add_table(out, text_string(&table));
    return text_check(&table);
}

static tpk_error *add_stats(const tpk_tensor *tensor, const struct tpk_scan *scan, struct text *out)
{
    struct tally tally;
    TRY(tensor_stats(tensor, scan_options_of(scan), &tally));
    if (scan->json) {
        text_add(out, "{");
        add_tally_json(out, tensor, &tally);
        text_add(out, "}");
        return NULL;
    }
    TRY(describe_tensor(tensor, TPK_STYLE_SUMMARY, NULL, out));
    add_tally_lines(out, tensor, &tally);
    describe_device_caveat(tensor, out);
    return NULL;
}

tpk_error *tpk_private_stats(tpk_session *session, const struct tpk_node *node,
                             const struct tpk_scan *scan, char **ret)
{
    REQUEST(request, session);
    struct object object;
    AUTO_TEXT out = {0};
    TRY(request_resolve(&request, node, &object));
    if (object.form == OBJECT_TENSOR && !tensor_is_several(object.tensor)) {
        TRY(add_stats(object.tensor, scan, &out));
    } else {
        struct survey survey = {
            .request = &request, .options = scan_options_of(scan), .json = scan->json != 0};
        tpk_error *error = survey_object(&survey, &object, &out);
        text_free(&survey.rows);
        TRY(error);
    }
    return request_answer(&request, &out, ret);
}

tpk_error *tpk_private_diff(tpk_session *session, const struct tpk_node *a,
                            const struct tpk_node *b, double rtol, double atol, int json,
                            char **ret)
{
    REQUEST(request, session);
    const tpk_tensor *left, *right;
    struct tolerance tolerance = {rtol, atol};
    struct difference difference;
    AUTO_TEXT out = {0};
    if (!(rtol >= 0 && atol >= 0))
        return error_new(TPK_INVALID, "a tolerance must be a number, and not negative");
    TRY(request_tensor(&request, a, &left));
    TRY(request_tensor(&request, b, &right));
    TRY(tensor_diff(left, right, tolerance, &difference));
    add_difference(&out, tensor_unwrap(left), tensor_unwrap(right), tolerance, &difference, json);
    if (!json)
        describe_device_caveat(left->on_device ? left : right, &out);
    return request_answer(&request, &out, ret);
}

tpk_error *tpk_private_save(tpk_session *session, const struct tpk_node *node, const char *path,
                            enum tpk_saved wording, char **ret)
{
    REQUEST(request, session);
    const tpk_tensor *tensor;
    AUTO_TEXT out = {0};
    AUTO_TEXT notes = {0};
    TRY(request_tensor(&request, node, &tensor));
    TRY(tensor_save(tensor, path, &notes));
    describe_device_caveat(tensor, &notes);
    TRY(text_check(&notes));
    if (wording == TPK_SAVED_JSON) {
        text_add(&out, "{\"file\": ");
        text_add_quoted(&out, path);
        text_add(&out, ", \"notes\": ");
        text_add_quoted(&out, text_string(&notes) + (notes.length > 0));
        text_add(&out, ", \"tensor\": ");
        TRY(describe_tensor(tensor, TPK_STYLE_JSON, NULL, &out));
        text_add(&out, "}");
    } else {
        text_add(&out, wording == TPK_SAVED_SENTENCE ? "Saved " : "");
        TRY(describe_tensor(tensor, TPK_STYLE_BRIEF, NULL, &out));
        if (wording == TPK_SAVED_SENTENCE)
            text_printf(&out, " to %s.%s", path, text_string(&notes));
    }
    return request_answer(&request, &out, ret);
}

tpk_error *tpk_private_values(tpk_session *session, const struct tpk_node *node, int *is_partial,
                              char **ret)
{
    REQUEST(request, session);
    const tpk_tensor *tensor;
    const char *cause = NULL;
    AUTO_TEXT out = {0};
    TRY(request_tensor(&request, node, &tensor));
    TRY(describe_tensor(tensor, TPK_STYLE_JSON, NULL, &out));
    TRY(text_check(&out));
    out.length--; /* the closing brace */
    text_add(&out, ", \"values\": ");
    TRY(arena_keep_cause(&request.arena, add_values_json(&out, tensor), &cause));
    text_add(&out, cause ? "null" : "");
    if (cause && (tensor->is_composite || !tensor->why_no_values)) {
        text_add(&out, ", \"no_values\": ");
        text_add_quoted(&out, cause);
    }
    text_add(&out, "}");
    *is_partial = cause != NULL;
    return request_answer(&request, &out, ret);
}

tpk_error *tpk_private_plot(tpk_session *session, const struct tpk_node *node,
                            const struct tpk_scan *scan, const char *path, int64_t width,
                            int colour, char **ret)
{
    REQUEST(request, session);
    const tpk_tensor *tensor;
    AUTO_TEXT out = {0};
    TRY(request_tensor(&request, node, &tensor));
    TRY(describe_tensor(tensor, TPK_STYLE_BRIEF, NULL, &out));
    tensor = tensor_unwrap(tensor);
    TRY(path ? plot_png(tensor, scan_options_of(scan), path)
             : plot_text(tensor, scan_options_of(scan), width, colour, &out));
    if (!path)
        describe_device_caveat(tensor, &out);
    return request_answer(&request, &out, ret);
}
