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
    const struct scope_choice *choice;
    const char *name;
    uint64_t found;
    size_t frames_chosen;
};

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
            break;
        }
    }
    return NULL;
}

static bool is_chosen(const struct scope_choice *choice, const struct python_thread *thread,
                      size_t number)
{
    const struct python_frame *frame = &thread->frames[number];
    if (choice->frame || choice->function)
        return (!choice->frame || is_number(choice->frame, number)) &&
               (!choice->function || frame_is_called(frame, choice->function));
    return thread->id != choice->selected_thread || !frame->c_stack ||
           frame->c_stack >= choice->selected_sp;
}

static tpk_error *look_in_thread(struct search *search, const struct python_thread *thread)
{
    AUTO_MAP seen = {0};
    for (size_t i = 0; i < thread->frame_count && !search->found; i++) {
        if (!is_chosen(search->choice, thread, i))
            continue;
        search->frames_chosen++;
        TRY(look_in_frame(search, &thread->frames[i]));
    }
    if (!search->found && thread->problem && !search->frames_chosen)
        return error_new(TPK_CORRUPT, "Python's frames cannot be read: %s", thread->problem);
    for (size_t i = 0; i < thread->frame_count && !search->found && !thread->problem; i++) {
        uint64_t globals = thread->frames[i].globals;
        if (!is_chosen(search->choice, thread, i) || !globals || map_get(&seen, globals))
            continue;
        TRY(map_put(&seen, globals, true));
        TRY(python_dict_get(search->python, globals, search->name, &search->found));
    }
    return NULL;
}

static tpk_error *look_in_main(struct search *search, uint64_t modules)
{
    uint64_t main = 0;
    if (modules && !search->found)
        TRY(python_dict_get(search->python, modules, "__main__", &main));
    return main ? python_own_attribute(search->python, main, search->name, &search->found) : NULL;
}

/* Gives the chosen thread, or else the selected one, or else the main one. */
static tpk_error *first_thread(const struct python_threads *threads,
                               const struct scope_choice *choice, size_t *ret)
{
    for (*ret = 0; *ret < threads->count; ++*ret) {
        const struct python_thread *thread = &threads->items[*ret];
        if (choice->thread ? thread_is_called(thread, choice->thread)
                           : thread->id && thread->id == choice->selected_thread)
            return NULL;
    }
    *ret = 0;
    return choice->thread ? no_such_thread(choice->thread) : NULL;
}

tpk_error *scope_find(struct python *python, const struct python_threads *threads,
                      const struct scope_choice *choice, const char *name, uint64_t *ret)
{
    struct search search = {python, choice, name, .found = 0};
    bool names_frame = choice->frame || choice->function;
    size_t first;
    TRY(first_thread(threads, choice, &first));
    if (threads->count)
        TRY(look_in_thread(&search, &threads->items[first]));
    if (!names_frame && threads->count && !threads->items[first].problem)
        TRY(look_in_main(&search, threads->modules));
    /* A frame's number is within one thread. */
    bool stays = choice->thread || (choice->frame && search.frames_chosen);
    for (size_t i = 0; i < threads->count && !search.found && !stays; i++)
        if (i != first)
            TRY(look_in_thread(&search, &threads->items[i]));
    if (names_frame && !search.frames_chosen)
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
