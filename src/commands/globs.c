#include "commands/globs.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "commands/flatten.h"
#include "commands/python_names.h"

struct matcher {
    struct run *run;
    const char *pattern; /* for fnmatch */
    bool takes_gradients;
    struct array found; /* of struct object */
};

static void matcher_free(struct matcher *matcher)
{
    array_free(&matcher->found);
}

static const char *first_wildcard(const char *text)
{
    int depth = 0;
    for (; *text && (depth > 0 || !strchr("*?", *text)); text++)
        depth += (*text == '[') - (*text == ']');
    return *text ? text : NULL;
}

bool is_glob(const char *text)
{
    return first_wildcard(text) != NULL;
}

/* Brackets are subscripts here, and no sets of characters. */
static struct matcher matcher_for(struct run *run, const char *pattern)
{
    struct text escaped = {0};
    for (const char *at = pattern; *at; at++)
        text_printf(&escaped, "%s%c", strchr("[]\\", *at) ? "\\" : "", *at);
    return (struct matcher){run, text_move(&escaped, run->arena),
                            .takes_gradients = ends_with(pattern, "grad")};
}

static tpk_error *keep(struct matcher *matcher, const char *name, const tpk_tensor *tensor)
{
    struct object object = tensor_object(tensor);
    object.name = name;
    return array_append(&matcher->found, &object, 1, sizeof(object));
}

static int by_name(const void *left, const void *right)
{
    return strverscmp(((const struct object *)left)->name, ((const struct object *)right)->name);
}

/* Two processes number their models differently, so a number is of no use for both. */
static tpk_error *several_models(const struct run *run, int first, int second)
{
    return run->invocation->other_session
               ? error_new(TPK_INVALID, "it has several models; name one by its variable")
               : error_new(TPK_INVALID,
                           "several models have such tensors; begin with a variable, or "
                           "end with \"in module %d\" or \"in module %d\"",
                           first, second);
}

/* `module` is 0 for any. The found names lose their first `skipped` bytes. */
static tpk_error *match_census(struct matcher *matcher, int module, size_t skipped)
{
    struct run *run = matcher->run;
    int found_in = module;
    for (int is_scripted = 0; is_scripted <= 1 && !matcher->found.count; is_scripted++) {
        FOR_EACH (struct entry, entry, &run->census.inventory.entries) {
            for (const struct name *name = entry->names; name; name = name->next) {
                const tpk_tensor *tensor;
                if (name->is_scripted != is_scripted || (module && name->module != module) ||
                    entry->part_of || (entry->grad_of != 0) != matcher->takes_gradients ||
                    fnmatch(matcher->pattern, name->text, 0) != 0)
                    continue;
                if (found_in && name->module != found_in)
                    return several_models(run, found_in, name->module);
                found_in = name->module;
                TRY(census_open(&run->census, entry, run->arena, &tensor));
                TRY(keep(matcher, name->text + skipped, tensor));
            }
        }
    }
    if (matcher->found.count)
        qsort(matcher->found.items, matcher->found.count, sizeof(struct object), by_name);
    return NULL;
}

static tpk_error *match_members(struct matcher *matcher, const struct object *object)
{
    struct run *run = matcher->run;
    CLEANUP(members_free) struct members members = {0};
    size_t operand = run->invocation->tensors[0].source == FROM_NAME ? 0 : 1;
    TRY(flatten(run, operand, object, AS_KEYS, &members));
    FOR_EACH (struct member, member, &members.all) {
        const tpk_tensor *tensor = member->tensor;
        const char *name = member->name;
        if (matcher->takes_gradients) {
            TRY(frameworks_gradient(&run->request->reader, member->tensor, &tensor));
            name = object_path(run->arena, name, "grad");
        }
        if (tensor && fnmatch(matcher->pattern, name, 0) == 0)
            TRY(keep(matcher, name, tensor));
    }
    return NULL;
}

/* Follows the pattern's plain start from a variable, as far as it leads, and matches the rest. */
static tpk_error *match_variable(struct matcher *matcher, const struct scope_choice *choice,
                                 const char *pattern)
{
    struct run *run = matcher->run;
    const char *dot = memrchr(pattern, '.', (size_t)(first_wildcard(pattern) - pattern));
    if (!dot)
        return NULL;
    struct python_path path = parse_python_path(
        run->arena, arena_printf(run->arena, "%.*s", (int)(dot - pattern), pattern));
    struct object object;
    uint64_t value = 0;
    tpk_error *error =
        path.variable ? find_python_variable(run, choice, path.variable, &value) : NULL;
    if (error || !value)
        return error && tpk_error_code(error) == TPK_NOT_FOUND ? error_drop_unless_fatal(error)
                                                               : error;
    TRY(follow_python_path(run, choice, &path, value, NULL, &object));
    *matcher = matcher_for(run, dot + 1);
    return match_members(matcher, &object);
}

static tpk_error *make_record(const struct matcher *matcher, const char *pattern,
                              struct object *ret)
{
    struct arena *arena = matcher->run->arena;
    size_t count = matcher->found.count;
    if (!count)
        return error_mark_missing_object(error_new(TPK_NOT_FOUND, "no tensor matches %s", pattern));
    *ret = record_of(arena, arena_printf(arena, "%zu tensor%s", count, count == 1 ? "" : "s"),
                     ARRAY_KEEP(&matcher->found, struct object, arena), (int64_t)count);
    ret->is_outline = true;
    return arena_check(arena);
}

/* Takes " in module N" off the end, and gives N or 0. */
static const char *without_module(struct arena *arena, const char *text, int *number)
{
    static const char words[] = " in module ";
    const char *found = strstr(text, words);
    *number = found ? (int)strtol(found + strlen(words), NULL, 10) : 0;
    return found ? without_quotes(arena, arena_printf(arena, "%.*s", (int)(found - text), text))
                 : text;
}

tpk_error *read_glob(struct run *run, const struct scope_choice *choice, const char *pattern,
                     struct object *ret)
{
    int module;
    pattern = without_module(run->arena, pattern, &module);
    CLEANUP(matcher_free) struct matcher matcher = matcher_for(run, pattern);
    bool is_chosen = choice->function || choice->frame || choice->thread;
    tpk_error *no_census = is_chosen ? NULL : run_take_census(run, false);
    if (no_census && !error_is_missing_object(no_census))
        return no_census;
    tpk_error_free(no_census);
    if (!is_chosen && !no_census)
        TRY(match_census(&matcher, module, 0));
    if (!matcher.found.count && !module && is_glob(pattern))
        TRY(match_variable(&matcher, choice, pattern));
    return make_record(&matcher, pattern, ret);
}

tpk_error *read_layer(struct run *run, const char *name, struct object *ret)
{
    int module;
    name = without_module(run->arena, name, &module);
    CLEANUP(matcher_free)
    struct matcher matcher = matcher_for(run, arena_printf(run->arena, "%s.*", name));
    if (!strpbrk(name, "*?"))
        TRY(match_census(&matcher, module, strlen(name) + strlen(".")));
    return make_record(&matcher, name, ret);
}
