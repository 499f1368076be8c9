/* Where the search for holders begins. Of two paths of one length, that from the earlier root wins.
 */
#include "holders/holders.h"

/* Gives the __dict__ of a module, or 0. */
static tpk_error *globals_of(struct python *python, uint64_t module, uint64_t *ret)
{
    struct python_class *class;
    *ret = 0;
    TRY(python_class_of(python, module, &class));
    return class->kind == KIND_MODULE ? python_own_attribute(python, module, "__dict__", ret)
                                      : NULL;
}

/* A name such as `_`, which a notebook gives to its last result, comes after the user's own. */
static tpk_error *add_globals(struct holders *holders, uint64_t dict, struct root root)
{
    struct python *python = holders->reader->python;
    AUTO_ARRAY items = {0};
    TRY(holders_exclude(holders, dict));
    TRY(holders_note(holders, python_first_items(python, dict, UINT64_MAX, &items)));
    for (int takes_private = 0; takes_private <= 1; takes_private++) {
        FOR_EACH (struct dict_item, item, &items) {
            AUTO_TEXT first = {0};
            TRY(holders_note_unreadable(
                holders, python_add_characters(python, item->key, 1, &first, &(uint64_t){0})));
            root.name = item->key;
            root.value = item->value;
            if (first.length && (*first.data == '_') == takes_private)
                TRY(holders_add_root(holders, root, item->value));
        }
    }
    return NULL;
}

static tpk_error *find_main(struct holders *holders, uint64_t *ret)
{
    struct python *python = holders->reader->python;
    uint64_t module = 0;
    if (!holders->threads->modules)
        return error_new(TPK_CORRUPT, "sys.modules cannot be found");
    TRY(python_dict_get(python, holders->threads->modules, "__main__", &module));
    return module ? globals_of(python, module, ret) : NULL;
}

/* The outermost frame comes first, since the inner ones are mostly a library's. */
static tpk_error *add_thread(struct holders *holders, const struct python_thread *thread,
                             uint64_t main)
{
    if (thread->problem && !holders->problem)
        holders->problem = thread->problem;
    for (size_t i = thread->frame_count; i-- > 0;) {
        struct python_frame frame = thread->frames[i];
        AUTO_ARRAY variables = {0};
        frame.locals = frame.locals == main ? 0 : frame.locals;
        TRY(holders_note(holders, python_variables(holders->reader->python, &frame, &variables)));
        FOR_EACH (struct python_variable, variable, &variables)
            TRY(holders_add_root(holders,
                                 (struct root){ROOT_LOCAL, variable->name, thread, .frame = i},
                                 variable->value));
    }
    return NULL;
}

tpk_error *add_variable_roots(struct holders *holders)
{
    uint64_t main = 0;
    holders->problem = holders->threads->problem;
    TRY(holders_note(holders, find_main(holders, &main)));
    holders->main_globals = main;
    if (main)
        TRY(add_globals(holders, main, (struct root){.kind = ROOT_GLOBAL}));
    for (size_t i = 0; i < holders->threads->count; i++)
        TRY(add_thread(holders, &holders->threads->items[i], main));
    return NULL;
}

tpk_error *add_module_roots(struct holders *holders)
{
    struct python *python = holders->reader->python;
    const struct python_threads *threads = holders->threads;
    AUTO_ARRAY modules = {0};
    if (threads->modules)
        TRY(holders_note(holders,
                         python_first_items(python, threads->modules, UINT64_MAX, &modules)));
    FOR_EACH (struct dict_item, module, &modules) {
        uint64_t globals = 0;
        TRY(holders_note(holders, globals_of(python, module->value, &globals)));
        if (globals)
            TRY(holders_add_root(
                holders, (struct root){ROOT_MODULE, module->key, .value = module->value}, globals));
    }
    /* Code that exec() or runpy runs has globals that are no module's. */
    for (const struct python_thread *thread = threads->items;
         thread < threads->items + threads->count; thread++)
        for (size_t i = thread->frame_count; i-- > 0;)
            if (thread->frames[i].globals &&
                !holders_have_reached(holders, thread->frames[i].globals))
                TRY(add_globals(holders, thread->frames[i].globals,
                                (struct root){ROOT_LOCAL, .thread = thread, .frame = i}));
    return NULL;
}
