/* The objects that no variable leads to. They are judged as Python's collector does: one with more
 * references than the others among them account for is held from outside, and so is all that it
 * leads to. The rest is garbage. A reference that we cannot see can only make us say "outside". */
#include "cpython/collector.h"
#include "holders/holders.h"

struct stray {
    uint64_t address;
    int64_t unexplained; /* references */
    bool is_array, is_instance;
};

static tpk_error *find_tracked(struct holders *holders, struct map *tracked)
{
    struct python *python = holders->reader->python;
    FOR_EACH (struct entry, entry, &holders->inventory->entries)
        if (entry->python && !entry->holder)
            TRY(python_add_generation(python, entry->python, tracked));
    FOR_EACH (struct holder, holder, &holders->all)
        if (holder->sort == HOLDER_OBJECT && holder->address)
            TRY(python_add_generation(python, holder->address, tracked));
    return NULL;
}

static tpk_error *add_stray(struct python *python, uint64_t object, struct array *strays)
{
    struct python_class *class;
    struct role role;
    uint64_t references;
    TRY(role_of_object(python, object, &class, &role));
    TRY(python_refcount(python, object, &references));
    return references ? ARRAY_PUSH(strays, struct stray, object, (int64_t)(references & INT64_MAX),
                                   role.array_of, class->kind == KIND_OTHER && !role.array_of)
                      : NULL;
}

static tpk_error *find_strays(struct holders *holders, struct array *strays)
{
    AUTO_MAP tracked = {0};
    TRY(holders_note(holders, find_tracked(holders, &tracked)));
    for (size_t i = 0; i < tracked.capacity; i++)
        if (tracked.slots[i].key && !holders_have_reached(holders, tracked.slots[i].key))
            TRY(error_drop_unless_fatal(
                add_stray(holders->reader->python, tracked.slots[i].key, strays)));
    ARRAY_SORT(strays, struct stray);
    return NULL;
}

static tpk_error *explain_references(struct python *python, uint64_t object, struct array *strays)
{
    struct python_class *class;
    AUTO_ARRAY references = {0};
    TRY(python_class_of(python, object, &class));
    TRY(python_references(python, object, class, &references));
    FOR_EACH (struct python_reference, reference, &references) {
        struct stray *target = ARRAY_FIND(strays, struct stray, reference->target);
        if (target)
            target->unexplained--;
    }
    return NULL;
}

static tpk_error *go_on_from(struct holders *holders, const struct stray *stray,
                             enum root_kind kind)
{
    if (holders_have_reached(holders, stray->address))
        return NULL;
    TRY(holders_add_root(holders, (struct root){.kind = kind}, stray->address));
    return holders_go_on(holders);
}

tpk_error *holders_search_unreached(struct holders *holders)
{
    AUTO_ARRAY strays = {0};
    if (!holders->missing && !holders->watched)
        return NULL;
    TRY(find_strays(holders, &strays));
    FOR_EACH (struct stray, stray, &strays)
        TRY(error_drop_unless_fatal(
            explain_references(holders->reader->python, stray->address, &strays)));
    /* A path that begins with an array says nothing, and one that begins with an instance most. */
    for (int takes_arrays = 0; takes_arrays <= 1; takes_arrays++)
        FOR_EACH (struct stray, stray, &strays)
            if (stray->unexplained != 0 && stray->is_array == takes_arrays)
                TRY(go_on_from(holders, stray, ROOT_OUTSIDE));
    for (int round = 0; round < 3; round++)
        FOR_EACH (struct stray, stray, &strays)
            if (round == (stray->is_instance ? 0 : stray->is_array ? 2 : 1))
                TRY(go_on_from(holders, stray, ROOT_GARBAGE));
    return NULL;
}
