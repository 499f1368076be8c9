#include "commands/names.h"

#include <string.h>

#include "commands/globs.h"
#include "commands/python_names.h"
#include "target/core.h"

static tpk_error *read_from_census(struct run *run, const struct operand *operand,
                                   struct object *ret)
{
    const struct entry *entry = NULL;
    const struct subscript *subscripts = NULL;
    tpk_error *error = census_find_name(&run->census, operand->whole_name, &entry);
    if (error && error_is_missing_object(error) &&
        strcmp(operand->whole_name, operand->name) != 0) {
        tpk_error_free(error);
        subscripts = operand->name_subscripts;
        error = census_find_name(&run->census, operand->name, &entry);
        if (!error && operand->bad_subscripts)
            return error_new(TPK_INVALID, "%s", operand->bad_subscripts);
    }
    TRY(error);
    *ret = tensor_object(NULL);
    TRY(census_open(&run->census, entry, run->arena, &ret->tensor));
    return apply_subscripts(run, subscripts, ret);
}

/* Sets *is_found unless no model has the name, or none can be searched. */
static tpk_error *try_census(struct run *run, const struct operand *operand, struct object *ret,
                             bool *is_found)
{
    tpk_error *error = run_take_census(run, false);
    *is_found = false;
    if (error)
        return error_drop_unless_fatal(error);
    error = read_from_census(run, operand, ret);
    *is_found = !error || !error_is_missing_object(error);
    return *is_found ? error : error_drop_unless_fatal(error);
}

static struct scope_choice scope_of(const struct run *run)
{
    struct scope_choice choice = run->invocation->scope;
    const struct core *core = run->request->reader.target->core;
    choice.selected_thread = run->settings.selected_thread;
    choice.selected_sp = run->settings.selected_sp;
    if (!choice.selected_thread && core)
        choice.selected_thread = core->first_thread;
    return choice;
}

/* A name in a model comes before a variable, unless the user has chosen a frame or a thread. Only a
 * search of the heap finds all models, so it is made only if there is a reason to. */
static tpk_error *read_variable(struct run *run, const struct operand *operand,
                                const struct scope_choice *choice, const struct python_path *path,
                                uint64_t value, struct object *ret)
{
    bool is_chosen = choice->function || choice->frame || choice->thread, is_member = false,
         is_found = false;
    if (!is_chosen)
        TRY(error_drop_unless_fatal(is_member_of_a_model(run, path->variable, &is_member)));
    if (is_member)
        TRY(try_census(run, operand, ret, &is_found));
    if (is_found)
        return NULL;
    tpk_error *error = follow_python_path(run, choice, path, value, operand->name_subscripts, ret);
    if (!error || error_is_fatal(error) || is_chosen || is_member)
        return error;
    tpk_error *of_census = try_census(run, operand, ret, &is_found);
    if (!of_census && !is_found)
        return error;
    tpk_error_free(error);
    return of_census;
}

/* `python_problem` says why the variables could not be searched, if they could not. */
static tpk_error *read_other(struct run *run, const struct operand *operand,
                             const char *python_problem, struct object *ret, bool *searched)
{
    tpk_error *error = run_take_census(run, false);
    *searched = !error || run->searched_python;
    if (error && run->searched_python && error_is_missing_object(error) && python_problem)
        return error_replace(error, TPK_NOT_FOUND, "%s cannot be looked up: %s", operand->name,
                             python_problem);
    if (error && run->searched_python && error_is_missing_object(error))
        return error_mark_missing_object(
            error_replace(error, TPK_NOT_FOUND, "no Python variable is named %s", operand->name));
    TRY(error);
    error = read_from_census(run, operand, ret);
    if (!error || !error_is_missing_object(error) || tpk_error_code(error) != TPK_NOT_FOUND)
        return error;
    /* The name of a layer stands for all that is in it. */
    tpk_error *no_layer = read_layer(run, operand->whole_name, ret);
    if (!no_layer || !error_is_missing_object(no_layer)) {
        tpk_error_free(error);
        return no_layer;
    }
    tpk_error_free(no_layer);
    if (python_problem)
        error = error_replace(error, TPK_NOT_FOUND, "%s; Python's variables cannot be searched: %s",
                              tpk_error_message(error), python_problem);
    else if (run->searched_python)
        error = error_replace(error, TPK_NOT_FOUND, "%s; nor is a Python variable",
                              tpk_error_message(error));
    return error_is_fatal(error) ? error : error_mark_missing_object(error);
}

tpk_error *read_named(struct run *run, const struct operand *operand, struct object *ret,
                      bool *searched)
{
    struct scope_choice choice = scope_of(run);
    const char *text = without_frame(run->arena, operand->whole_name, &choice), *problem = NULL;
    bool is_chosen = choice.function || choice.frame || choice.thread;
    text = without_quotes(run->arena, text);
    *searched = true;
    if (is_glob(text))
        return read_glob(run, &choice, text, ret);
    struct python_path path = parse_python_path(run->arena, text);
    uint64_t value = 0;
    tpk_error *error =
        path.variable ? find_python_variable(run, &choice, path.variable, &value) : NULL;
    if (error && is_chosen)
        return error;
    /* Without Python there are no variables, which needs no remark. */
    TRY(error && tpk_error_code(error) == TPK_NOT_FOUND
            ? error_drop_unless_fatal(error)
            : arena_keep_cause(run->arena, error, &problem));
    if (value)
        return read_variable(run, operand, &choice, &path, value, ret);
    if (is_chosen)
        return error_new(TPK_INVALID,
                         "Python has no variable %s there; `stack -locals` has them all",
                         path.variable ? path.variable : text);
    return read_other(run, operand, problem, ret, searched);
}

tpk_error *read_variable_instead(struct run *run, const struct operand *operand, tpk_error *of_c,
                                 struct object *ret)
{
    struct scope_choice choice = scope_of(run);
    struct python_path path = parse_python_path(run->arena, operand->text);
    uint64_t value = 0;
    if (error_is_fatal(of_c) || !path.variable || run->request->reader.target->is_distant)
        return of_c;
    tpk_error *error =
        error_drop_unless_fatal(find_python_variable(run, &choice, path.variable, &value));
    if (!error && !value)
        return of_c;
    error = error ? error : follow_python_path(run, &choice, &path, value, NULL, ret);
    if (error && !error_is_fatal(error))
        error = error_replace(error, tpk_error_code(error), "%s\nIn Python, %s",
                              tpk_error_message(of_c), tpk_error_message(error));
    tpk_error_free(of_c);
    TRY(error);
    const char *remark = arena_printf(run->arena, "Python's %s, not C's", path.variable);
    run_add_caveat(run, (struct caveat){.text = remark, .opens_the_text = true});
    return arena_check(run->arena);
}
