#include "commands/python_names.h"

#include <inttypes.h>
#include <string.h>

#include "commands/numbers.h"
#include "cpython/values.h"
#include "holders/holders.h"
#include "scope/access.h"
#include "scope/values.h"

enum {
    MAX_NESTING = 8, /* of paths within subscripts */
};

struct follower {
    struct run *run;
    struct python *python;
    const struct scope_choice *choice;
    const struct subscript *known;
    int depth;
};

tpk_error *find_python_variable(struct run *run, const struct scope_choice *choice,
                                const char *name, uint64_t *ret)
{
    struct python *python = run->request->reader.python;
    if (!run->searched_python) {
        TRY(run_need_debuggee(run));
        TRY(python_list_threads(python, run->arena, &run->searched_threads));
        TRY(python_name_threads(python, run->arena, &run->searched_threads));
        run->searched_python = true;
    }
    return scope_find(python, run->arena, &run->searched_threads, choice, name, ret);
}

static tpk_error *follow_objects(struct follower *follower, const struct step **step,
                                 uint64_t *object);

/* Gives the Python object that the text names, or 0 if it does not begin with a variable. */
static tpk_error *evaluate_path(const struct follower *outer, const char *text, uint64_t *ret)
{
    struct follower follower = *outer;
    struct python_path path = parse_python_path(follower.run->arena, text);
    const struct step *step = path.steps;
    *ret = 0;
    if (++follower.depth > MAX_NESTING)
        return error_new(TPK_INVALID, "the subscripts nest too deep");
    if (path.variable)
        TRY(find_python_variable(follower.run, follower.choice, path.variable, ret));
    if (*ret)
        TRY(follow_objects(&follower, &step, ret));
    return *ret && step ? error_new(TPK_INVALID, "%s cannot be an index", text) : NULL;
}

/* Undoes the escapes of a Python string. Gives NULL for one that has a numbered character, which is
 * then compared as it is written. */
static const char *string_value(struct arena *arena, const char *quoted)
{
    static const char letters[] = "nrt\\'\"", plain[] = "\n\r\t\\'\"";
    struct text value = {0};
    bool is_plain = true;
    for (const char *at = without_quotes(arena, quoted); *at && is_plain; at++) {
        const char *letter = *at == '\\' && at[1] ? strchr(letters, at[1]) : NULL;
        is_plain = *at != '\\' || letter;
        text_add_bytes(&value, letter ? plain + (letter - letters) : at, 1);
        at += letter != NULL;
    }
    const char *text = text_move(&value, arena);
    return is_plain ? text : NULL;
}

/* Spaces a literal as repr() does, so that `a,"b"` finds the key ('a', 'b'). */
static const char *as_repr(struct arena *arena, const char *text, int depth)
{
    struct pieces items = split_at(arena, without_brackets(arena, text, "("), ',');
    if (items.count == 1 || depth > MAX_NESTING)
        return is_quoted(text, "\"") && !strchr(text, '\'')
                   ? arena_printf(arena, "'%s'", without_quotes(arena, text))
                   : text;
    struct text tuple = {0};
    items.count -= !*items.items[items.count - 1];
    for (size_t i = 0; i < items.count; i++)
        text_printf(&tuple, "%s%s", i ? ", " : "(", as_repr(arena, items.items[i], depth + 1));
    text_add(&tuple, items.count == 1 ? ",)" : ")");
    return text_move(&tuple, arena);
}

static const char *known_slice(const struct follower *follower, const char *text)
{
    for (const struct subscript *known = follower->known; known; known = known->next)
        if (strcmp(known->text, text) == 0)
            return known->slice;
    return NULL;
}

/* Gives what the debugger made of a subscript, if it made anything. It has taken each name for C's,
 * which is wrong where Python has that name too. */
static tpk_error *take_known_slice(const struct follower *follower, const char *text,
                                   const char **ret)
{
    const char *known = known_slice(follower, text);
    for (const char *word = text, *end; known && *word; word = *end ? end + 1 : end) {
        uint64_t object = 0;
        for (end = word; is_identifier_character(*end);)
            end++;
        if (end == word || strchr("0123456789", *word) || (word > text && strchr("$.", word[-1])))
            continue;
        const char *name = arena_printf(follower->run->arena, "%.*s", (int)(end - word), word);
        TRY(find_python_variable(follower->run, follower->choice, name, &object));
        if (object)
            return error_new(TPK_INVALID,
                             "%s is a Python variable, which can be an index only by itself", name);
    }
    *ret = known ? known : *ret;
    return NULL;
}

static tpk_error *read_key(const struct follower *follower, const char *text, struct key *ret)
{
    struct arena *arena = follower->run->arena;
    *ret = (struct key){0};
    TRY(evaluate_path(follower, text, &ret->object));
    if (ret->object) {
        AUTO_TEXT literal = {0};
        bool is_literal;
        TRY(python_add_literal(follower->python, ret->object, &literal, &is_literal));
        if (!is_literal)
            return NULL;
        text = text_move(&literal, arena);
    } else if (starts_with(text, "0x")) {
        parse_address(text, &ret->object);
    } else {
        TRY(take_known_slice(follower, text, &text));
    }
    tpk_error *error = parse_integer(NULL, text, &ret->integer);
    ret->is_integer = !error;
    ret->literal = ret->is_integer && !ret->object ? arena_printf(arena, "%" PRId64, ret->integer)
                                                   : as_repr(arena, text, 0);
    ret->string = is_quoted(ret->literal, "\"'") ? string_value(arena, text) : NULL;
    return error_drop_unless_fatal(error);
}

static void say_bypassed(struct run *run, const char *class, const struct step *step)
{
    const char *text = arena_printf(run->arena, "as stored: %s.%s was not run", class,
                                    step->is_subscript ? "__getitem__" : "__getattribute__");
    run_add_caveat(run, (struct caveat){.text = text, .opens_the_text = true});
}

static tpk_error *take_step(struct follower *follower, const struct step *step, uint64_t *object)
{
    struct run *run = follower->run;
    struct key key;
    const char *bypassed = NULL;
    if (!step->is_subscript && strchr(step->text, '('))
        return error_new(TPK_INVALID, "%s.%s is a call, and no code is run", step->before,
                         step->text);
    if (step->is_subscript)
        TRY(read_key(follower, step->text, &key));
    tpk_error *error =
        step->is_subscript
            ? access_item(follower->python, *object, &key, object, &bypassed)
            : access_attribute(follower->python, *object, step->text, object, &bypassed);
    if (error)
        return error_replace(
            error, TPK_INVALID, "%s%s %s", step->before,
            tpk_error_code(error) == TPK_INVALID || tpk_error_code(error) == TPK_NOT_FOUND ? ""
                                                                                           : ":",
            tpk_error_message(error));
    if (bypassed)
        say_bypassed(run, bypassed, step);
    return NULL;
}

/* Follows steps for as long as they lead from one Python object to another. Those that are left go
 * on from an array. */
static tpk_error *follow_objects(struct follower *follower, const struct step **step,
                                 uint64_t *object)
{
    for (; *step; *step = (*step)->next) {
        struct python_class *class;
        struct role role;
        uint64_t stored = 0;
        const char *computed_by = NULL;
        TRY(role_of_object(follower->python, *object, &class, &role));
        if (role.array_of)
            TRY(python_attribute(follower->python, *object,
                                 (*step)->is_subscript ? "__getitem__" : (*step)->text, &stored,
                                 &computed_by));
        /* A subclass of an array may give another meaning to its subscripts, or to `grad`. */
        if ((*step)->is_subscript && computed_by && strcmp(computed_by, "function") == 0)
            say_bypassed(follower->run, class->name, *step);
        bool is_property = computed_by && strcmp(computed_by, "property") == 0;
        if (role.array_of && ((*step)->is_subscript || !(stored || is_property)))
            return NULL;
        TRY(take_step(follower, *step, object));
    }
    return NULL;
}

/* Puts the values of Python's variables in the place of their names. */
static tpk_error *read_slice(const struct follower *follower, const char *text, const char **ret)
{
    struct arena *arena = follower->run->arena;
    struct pieces items = split_at(arena, text, ',');
    AUTO_TEXT plain = {0};
    for (size_t i = 0; i < items.count; i++) {
        struct pieces bounds = split_at(arena, items.items[i], ':');
        for (size_t j = 0; j < bounds.count; j++) {
            uint64_t object;
            int64_t value = 0;
            TRY(evaluate_path(follower, bounds.items[j], &object));
            tpk_error *error = object ? python_integer(follower->python, object, &value) : NULL;
            if (error)
                return error_replace(error, TPK_INVALID, "%s cannot be an index: %s",
                                     bounds.items[j], tpk_error_message(error));
            text_printf(&plain, "%s%s",
                        j   ? ":"
                        : i ? ","
                            : "",
                        object ? arena_printf(arena, "%" PRId64, value) : bounds.items[j]);
        }
    }
    tpk_error *error = parse_slice(NULL, arena, text_string(&plain), ret);
    if (!error || error_is_fatal(error) || !known_slice(follower, text))
        return error;
    tpk_error_free(error);
    return take_known_slice(follower, text, ret);
}

static tpk_error *step_into_array(const struct follower *follower, const struct step *step,
                                  struct object *object)
{
    struct subscript subscript = {.name = step->text};
    const tpk_tensor *gradient = NULL;
    if (step->is_subscript && is_quoted(step->text, "\"'")) {
        subscript.name = without_quotes(follower->run->arena, step->text);
    } else if (step->is_subscript) {
        subscript.name = NULL;
        TRY(read_slice(follower, step->text, &subscript.slice));
    } else if (object->form == OBJECT_TENSOR && !tensor_part(object->tensor, step->text)) {
        bool is_torch_like = object->tensor->family->framework != NULL;
        if (is_torch_like && strcmp(step->text, "data") == 0)
            return NULL;
        if (tensor_part(object->tensor, LOCAL_PART) &&
            (strcmp(step->text, "to_local()") == 0 || strcmp(step->text, "_local_tensor") == 0))
            return apply_subscripts(follower->run, &(struct subscript){.name = LOCAL_PART}, object);
        if (!is_torch_like || strcmp(step->text, "grad") != 0)
            return error_new(TPK_INVALID,
                             "%s stores no %s, and no property or method is run; `info` has its "
                             "shape and the like",
                             step->before, step->text);
        TRY(frameworks_gradient(&follower->run->request->reader, object->tensor, &gradient));
        if (!gradient)
            return error_new(TPK_INVALID, "%s.grad is None", step->before);
    }
    return apply_subscripts(follower->run, &subscript, object);
}

tpk_error *follow_python_path(struct run *run, const struct scope_choice *choice,
                              const struct python_path *path, uint64_t value,
                              const struct subscript *known, struct object *ret)
{
    struct follower follower = {run, run->request->reader.python, choice, known, 0};
    const struct step *step = path->steps;
    TRY(follow_objects(&follower, &step, &value));
    TRY(object_from_python(&run->request->reader, value, ret));
    for (; step; step = step->next)
        TRY(step_into_array(&follower, step, ret));
    return NULL;
}

static tpk_error *search_models(struct run *run, const char *name, bool are_running, bool *ret)
{
    struct python *python = run->request->reader.python;
    struct python_threads threads = run->searched_threads;
    *ret = false;
    /* Sampled frames may have returned, so they get a list in which no variable is looked up. */
    if (are_running)
        TRY(python_list_threads(python, run->arena, &threads));
    for (size_t i = 0; i < threads.count; i++) {
        struct python_thread *thread = &threads.items[i];
        TRY((are_running ? python_sample_frames : python_read_frames)(python, run->arena, thread));
        /* A frame that cannot be read may hold such a model. */
        if ((*ret = thread->problem != NULL))
            return NULL;
    }
    AUTO_HOLDERS holders = {&run->request->reader, .threads = &threads};
    TRY(holders_search(&holders));
    FOR_EACH (struct holder, holder, &holders.all) {
        struct python_class *class;
        struct role role;
        AUTO_ARRAY members = {0};
        if (!holder->is_module ||
            (holder->link == BY_ATTRIBUTE && holder_at(&holders, holder->parent)->is_module))
            continue;
        TRY(role_of_object(python, holder->address, &class, &role));
        tpk_error *error = module_members(python, role.module_of, holder->address, &members);
        /* Only a census can tell what a scripted module has. */
        *ret |= error != NULL;
        TRY(error_drop_unless_fatal(error));
        FOR_EACH (struct python_reference, member, &members)
            if (!*ret)
                TRY(python_string_is(python, member->key, name, ret));
    }
    return NULL;
}

/* A running thread is bound to change some of the many objects that this reads. So the reads are
 * not confirmed, and in doubt the answer is yes, which the caller's search of the heap then
 * settles. */
tpk_error *is_member_of_a_model(struct run *run, const char *name, bool *ret)
{
    struct target *target = run->request->reader.target;
    struct journal *journal = target->journal;
    target->journal = NULL;
    tpk_error *error = search_models(run, name, journal != NULL, ret);
    target->journal = journal;
    return error;
}
