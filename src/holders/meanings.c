/* What each bare name would mean as an EXP. A path may begin with a global's name, or a module's,
 * only if no frame and no model gives that name another meaning. */
#include <string.h>
#include <zlib.h>

#include "holders/holders.h"

enum {
    SOMETHING_ELSE = 1, /* in the place of an object, for a name that no global can go by */
};

/* Only the part before the first dot counts. Two names with one hash hide each other, which only
 * makes their paths longer. */
static uint64_t hash_of(const char *name)
{
    return (uint64_t)crc32_z(0, (const unsigned char *)name, strcspn(name, ".")) + 1;
}

static tpk_error *add_meaning(struct holders *holders, const char *name, uint64_t object)
{
    uint64_t known = map_get(&holders->meanings, hash_of(name));
    return map_put(&holders->meanings, hash_of(name),
                   known && known != object ? SOMETHING_ELSE : object);
}

/* `name` is a str. */
static tpk_error *add_variable(struct holders *holders, uint64_t name, uint64_t object)
{
    AUTO_ARENA scratch = {0};
    const char *text = NULL;
    TRY(holders_note_unreadable(holders,
                                python_string(holders->reader->python, name, &scratch, &text)));
    return text ? add_meaning(holders, text, object) : NULL;
}

static tpk_error *add_dict(struct holders *holders, uint64_t dict, struct map *seen)
{
    AUTO_ARRAY items = {0};
    if (!dict || map_get(seen, dict))
        return NULL;
    TRY(map_put(seen, dict, true));
    TRY(holders_note_unreadable(
        holders, python_first_items(holders->reader->python, dict, UINT64_MAX, &items)));
    FOR_EACH (struct dict_item, item, &items)
        TRY(add_variable(holders, item->key, item->value));
    return NULL;
}

static tpk_error *add_frame(struct holders *holders, const struct python_frame *frame,
                            struct map *seen)
{
    AUTO_ARRAY variables = {0};
    TRY(add_dict(holders, frame->globals, seen));
    for (size_t i = 0; i < frame->code->slot_count; i++)
        TRY(add_variable(holders, frame->code->slots[i].name, SOMETHING_ELSE));
    /* The body of a class, and code in exec(), have variables that are in no slot. */
    if (!frame->code->is_function && frame->locals != frame->globals)
        TRY(holders_note_unreadable(holders,
                                    python_variables(holders->reader->python, frame, &variables)));
    FOR_EACH (struct python_variable, variable, &variables)
        TRY(add_variable(holders, variable->name, SOMETHING_ELSE));
    return NULL;
}

static tpk_error *collect_meanings(struct holders *holders)
{
    AUTO_MAP seen = {0};
    TRY(add_dict(holders, holders->main_globals, &seen));
    for (size_t i = 0; i < holders->threads->count; i++)
        for (size_t j = 0; j < holders->threads->items[i].frame_count; j++)
            TRY(add_frame(holders, &holders->threads->items[i].frames[j], &seen));
    FOR_EACH (struct entry, entry, &holders->inventory->entries)
        for (const struct name *name = entry->names; name; name = name->next)
            TRY(add_meaning(holders, name->text, SOMETHING_ELSE));
    return NULL;
}

tpk_error *name_is_hidden(struct holders *holders, const char *name, uint64_t object, bool *ret)
{
    if (!holders->meanings.count)
        TRY(collect_meanings(holders));
    uint64_t meaning = map_get(&holders->meanings, hash_of(name));
    *ret = meaning && meaning != object;
    return NULL;
}

tpk_error *module_is_hidden(struct holders *holders, const char *name, uint64_t module, bool *ret)
{
    struct python *python = holders->reader->python;
    AUTO_ARENA scratch = {0};
    char *rest = ARENA_NEW(&scratch, char, strlen(name) + 1);
    uint64_t object = 0;
    bool is_hidden = true;
    *ret = true;
    if (!rest)
        return error_no_memory();
    memcpy(rest, name, strlen(name) + 1);
    TRY(python_dict_get(python, holders->threads->modules, strsep(&rest, "."), &object));
    TRY(name_is_hidden(holders, name, object, &is_hidden));
    /* After `from .b import b` in a package, `a.b` is no longer the module of that name. */
    while (rest && object)
        TRY(python_own_attribute(python, object, strsep(&rest, "."), &object));
    *ret = is_hidden || object != module;
    return NULL;
}
