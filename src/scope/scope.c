#include "scope/scope.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cpython/references.h"

/* Where the kernel's number is unknown, the thread goes by what threading.get_ident() gives. */
static uint64_t id_of(const struct python_thread *thread)
{
    return thread->id ? thread->id : thread->ident;
}

void add_thread_id(struct text *out, const struct python_thread *thread)
{
    text_printf(out, "%" PRIu64, id_of(thread));
}

static bool is_number(const char *word, uint64_t number)
{
    char *end;
    return strtoull(word, &end, 10) == number && end > word && !*end;
}

bool thread_is_called(const struct python_thread *thread, const char *word)
{
    return is_number(word, id_of(thread)) || (thread->name && strcmp(thread->name, word) == 0);
}

tpk_error *no_such_thread(const char *word)
{
    return error_new(TPK_INVALID, "Python has no thread %.80s; `stack` has their numbers and names",
                     word);
}

bool frame_is_called(const struct python_frame *frame, const char *function)
{
    return strcmp(frame->code->qualified_name, function) == 0 ||
           strcmp(frame->code->name, function) == 0;
}

struct search {
    struct python *python;
    struct arena *arena;
    const struct scope_choice *choice;
    const char *name;
    uint64_t found;
    size_t frames_chosen;
    bool is_unbound; /* a frame that the user chose has such a variable, without a value */
};

static bool names_frame(const struct scope_choice *choice)
{
    return choice->frame || choice->function;
}

static tpk_error *look_in_frame(struct search *search, const struct python_frame *frame)
{
    AUTO_ARRAY variables = {0};
    tpk_error *error = python_variables(search->python, frame, &variables);
    /* A variable of that name further out may not be the one that is meant. */
    if (error)
        return error_replace(error, tpk_error_code(error), "the variables of %s cannot be read: %s",
                             frame->code->qualified_name, tpk_error_message(error));
    FOR_EACH (struct python_variable, variable, &variables) {
        bool is_it;
        TRY(python_string_is(search->python, variable->name, search->name, &is_it));
        if (is_it) {
            search->found = variable->value;
            return NULL;
        }
    }
    const struct python_code *code = frame->code;
    if (names_frame(search->choice) && code->is_function)
        for (size_t i = 0; i < code->slot_count && !search->is_unbound; i++)
            TRY(python_string_is(search->python, code->slots[i].name, search->name,
                                 &search->is_unbound));
    return NULL;
}

static bool is_chosen(const struct scope_choice *choice, const struct python_thread *thread,
                      size_t number)
{
    const struct python_frame *frame = &thread->frames[number];
    if (names_frame(choice))
        return (!choice->frame || is_number(choice->frame, number)) &&
               (!choice->function || frame_is_called(frame, choice->function));
    return thread->id != choice->selected_thread || !frame->c_stack ||
           frame->c_stack >= choice->selected_sp;
}

static tpk_error *look_in_thread(struct search *search, struct python_thread *thread)
{
    AUTO_MAP seen = {0};
    size_t chosen_before = search->frames_chosen;
    TRY(python_read_frames(search->python, search->arena, thread));
    for (size_t i = 0; i < thread->frame_count && !search->found; i++) {
        if (!is_chosen(search->choice, thread, i))
            continue;
        search->frames_chosen++;
        TRY(look_in_frame(search, &thread->frames[i]));
    }
    /* A frame that cannot be read may have the variable, and would hide any other of that name. */
    if (!search->found && thread->problem &&
        (!names_frame(search->choice) || search->frames_chosen == chosen_before))
        return error_new(TPK_CORRUPT, "Python's frames cannot be read: %s", thread->problem);
    for (size_t i = 0; i < thread->frame_count && !search->found && !search->is_unbound; i++) {
        uint64_t globals = thread->frames[i].globals;
        if (!is_chosen(search->choice, thread, i) || !globals || map_get(&seen, globals))
            continue;
        TRY(map_put(&seen, globals, true));
        TRY(python_dict_get(search->python, globals, search->name, &search->found));
    }
    return NULL;
}

static tpk_error *look_in_main(struct search *search, const struct python_threads *threads)
{
    uint64_t main = 0;
    if (search->found)
        return NULL;
    if (!threads->modules)
        return error_new(TPK_CORRUPT, "Python's modules cannot be read: %s", threads->gap);
    TRY(python_dict_get(search->python, threads->modules, "__main__", &main));
    return main ? python_own_attribute(search->python, main, search->name, &search->found) : NULL;
}

static bool is_asked_for(const struct python_thread *thread, const struct scope_choice *choice)
{
    return choice->thread ? thread_is_called(thread, choice->thread)
                          : thread->id && thread->id == choice->selected_thread;
}

/* Gives the chosen thread, or else the selected one, or else the main one. */
static tpk_error *first_thread(const struct python_threads *threads,
                               const struct scope_choice *choice, size_t *ret)
{
    const struct python_thread *found = NULL;
    for (const struct python_thread *thread = threads->items;
         thread < threads->items + threads->count; thread++) {
        if (!is_asked_for(thread, choice))
            continue;
        if (found && id_of(found) != id_of(thread))
            return error_new(TPK_INVALID,
                             "several threads are named %.80s; give a number, such as %" PRIu64
                             " or %" PRIu64,
                             choice->thread, id_of(found), id_of(thread));
        found = found ? found : thread;
    }
    *ret = found ? (size_t)(found - threads->items) : 0;
    if (!found && threads->problem)
        return error_new(TPK_CORRUPT, "Python's threads cannot be read: %s", threads->problem);
    return !found && choice->thread ? no_such_thread(choice->thread) : NULL;
}

/* One of these that cannot be read matters only if none has the variable. */
static tpk_error *look_in_other_threads(struct search *search, struct python_threads *threads,
                                        size_t first)
{
    tpk_error *gap = NULL;
    for (size_t i = 0; i < threads->count && !search->found && !error_is_fatal(gap); i++) {
        tpk_error *error = i == first ? NULL : look_in_thread(search, &threads->items[i]);
        if (error) {
            tpk_error_free(gap);
            gap = error;
        }
    }
    return search->found ? error_drop_unless_fatal(gap) : gap;
}

tpk_error *scope_find(struct python *python, struct arena *arena, struct python_threads *threads,
                      const struct scope_choice *choice, const char *name, uint64_t *ret)
{
    struct search search = {python, arena, choice, name, .found = 0};
    size_t first = 0;
    TRY(first_thread(threads, choice, &first));
    if (threads->count)
        TRY(look_in_thread(&search, &threads->items[first]));
    if (!names_frame(choice))
        TRY(look_in_main(&search, threads));
    /* A frame's number is within one thread. */
    if (!choice->thread && !(choice->frame && search.frames_chosen) && !search.is_unbound)
        TRY(look_in_other_threads(&search, threads, first));
    if (!search.found && search.is_unbound)
        return error_new(TPK_INVALID, "%s has no value in that frame yet, or has been deleted",
                         name);
    if (names_frame(choice) && !search.frames_chosen)
        return error_new(TPK_INVALID, "Python has no frame %.80s%s%.20s; see `stack`",
                         choice->function ? choice->function : "",
                         !choice->frame     ? ""
                         : choice->function ? " #"
                                            : "#",
                         choice->frame ? choice->frame : "");
    if (!search.found && threads->modules)
        TRY(python_dict_get(python, threads->modules, name, &search.found));
    *ret = search.found;
    return NULL;
}
