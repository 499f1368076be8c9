#include "commands/flatten.h"

#include <stdlib.h>
#include <string.h>

#include "commands/key_names.h"

enum {
    MAX_DEPTH = 64,
    MAX_CHILDREN = 1 << 20,
    MAX_REPEATS = 1 << 13, /* a few lists that share their items can have 2^40 paths */
    MAX_NAME_BYTES = 1 << 27,
    LONGEST_WHOLE_KEY = 200, /* the readers cut a longer one, and end it in three dots */
    CHILDREN_BETWEEN_POLLS = 1024,
};

struct walker {
    struct run *run;
    enum flattening how;
    bool is_cxx;
    struct members *members;
    uint64_t ancestors[MAX_DEPTH];
    struct map *entered; /* Python's containers, by address */
    struct key_names *key_names;
    int64_t children, repeats, visits;
    size_t name_bytes;
};

bool holds_many(const struct object *object)
{
    return (object->form == OBJECT_LIST || object->form == OBJECT_RECORD) && !object->is_plain;
}

tpk_error *expect_tensor(const struct object *object)
{
    return object->form == OBJECT_TENSOR ? NULL
                                         : error_new(TPK_INVALID, "%s is not a tensor",
                                                     object->is_plain ? "a list" : object->text);
}

static tpk_error *too_much(void)
{
    return error_new(TPK_INVALID, "it holds itself, or too much");
}

static bool is_index(const char *name)
{
    size_t digits = *name == '[' ? strspn(name + 1, "0123456789") : 0;
    return digits && strcmp(name + 1 + digits, "]") == 0;
}

/* `parent` is NULL for a gradient or a part. */
static tpk_error *name_child(struct walker *walker, const struct member *outer,
                             const struct object *parent, const char *name, struct member *ret)
{
    struct arena *arena = walker->run->arena;
    ret->name = ret->path = object_path(arena, outer->path, name);
    walker->name_bytes += strlen(ret->path);
    if (walker->name_bytes > MAX_NAME_BYTES)
        return too_much();
    if (walker->is_cxx && walker->how == AS_ROWS)
        return arena_check(arena);
    /* A module's names have no quotes or brackets but their own. */
    bool is_bare = parent && parent->is_outline;
    bool is_wrapped = !is_bare && (is_quoted(name, "\"") || is_index(name));
    const char *key =
        is_wrapped ? arena_printf(arena, "%.*s", (int)strlen(name) - 2, name + 1) : name;
    bool needs_dot = *outer->path && (is_bare || is_wrapped || *key != '[');
    ret->name =
        printable(arena, arena_printf(arena, "%s%s%s", outer->name, needs_dot ? "." : "", key));
    return arena_check(arena);
}

static tpk_error *add_tensor(struct walker *walker, struct member member)
{
    const tpk_tensor *tensor = member.tensor;
    if (!tensor || !tensor->dtype)
        return NULL;
    if (walker->how == AS_KEYS || !tensor_is_several(tensor))
        return array_append(&walker->members->all, &member, 1, sizeof(member));
    run_add_caveats_of(walker->run, tensor, false);
    for (const struct part *part = tensor_unwrap(tensor)->parts; part; part = part->next) {
        struct member inner = {.tensor = part->tensor};
        TRY(name_child(walker, &member, NULL, part->name, &inner));
        TRY(add_tensor(walker, inner));
    }
    return NULL;
}

static tpk_error *add_gradient(struct walker *walker, const struct member *owner)
{
    struct member gradient = {0};
    tpk_error *error =
        frameworks_gradient(&walker->run->request->reader, owner->tensor, &gradient.tensor);
    if (error)
        return error_about(owner->name, error);
    TRY(name_child(walker, owner, NULL, "grad", &gradient));
    return add_tensor(walker, gradient);
}

/* Sets *is_ancestor if the walk is inside this container already. Only Python's containers are
 * known by their address, since one in C++ may share that with its first item. */
static tpk_error *enter(struct walker *walker, const struct object *object, int depth,
                        bool *is_ancestor)
{
    uint64_t address = walker->is_cxx ? 0 : object->items.data;
    /* A container that is then skipped counts too, because reading it has cost as much. */
    if (depth == MAX_DEPTH || object->items.count > MAX_CHILDREN - walker->children)
        return too_much();
    walker->children += object->items.count;
    walker->ancestors[depth] = address;
    if (!address)
        return NULL;
    for (int i = 0; i < depth; i++)
        *is_ancestor |= walker->ancestors[i] == address;
    if (map_get(walker->entered, address) && ++walker->repeats > MAX_REPEATS)
        return too_much();
    return map_put(walker->entered, address, 1);
}

static tpk_error *visit(struct walker *walker, struct member member, const struct object *object,
                        int depth)
{
    if (object->is_error || object->form == OBJECT_FOREIGN || object->form == OBJECT_TEXT)
        return error_new(TPK_INVALID, "%s%s%s is not a tensor", member.name,
                         *member.name ? ": " : "", object->text);
    if (object->form == OBJECT_TENSOR) {
        member.tensor = object->tensor;
        TRY(add_tensor(walker, member));
        return depth > 0 && walker->how == AS_ROWS ? add_gradient(walker, &member) : NULL;
    }
    bool is_ancestor = false;
    TRY(enter(walker, object, depth, &is_ancestor));
    for (int64_t i = 0; i < object->items.count && !is_ancestor; i++) {
        struct object child;
        struct member inner = {0};
        if (++walker->visits % CHILDREN_BETWEEN_POLLS == 0)
            TRY(target_poll(walker->run->request->reader.target, 0, 0));
        TRY(object_child(object, i, &child));
        if (child.form == OBJECT_TEXT && !child.is_error) {
            walker->members->others += strcmp(child.text, "None") != 0;
            continue;
        }
        if (child.key)
            TRY(name_key(walker->run, walker->key_names, child.key, &child.name));
        TRY(name_child(walker, &member, object, child.name, &inner));
        TRY(visit(walker, inner, &child, depth + 1));
    }
    return NULL;
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(struct member *const *)left)->name, (*(struct member *const *)right)->name);
}

/* Rows that would have one name go by their paths instead. */
static tpk_error *tell_apart(struct walker *walker)
{
    size_t count = walker->members->all.count;
    struct member **sorted = ARENA_NEW(walker->run->arena, struct member *, count);
    TRY(arena_check(walker->run->arena));
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct member *)walker->members->all.items + i;
    if (count)
        qsort(sorted, count, sizeof(struct member *), by_name);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && by_name(&sorted[first], &sorted[end]) == 0;)
            end++;
        if (end - first > 1 && walker->how == AS_KEYS)
            return error_new(TPK_INVALID, "%s and %s would both be named %s", sorted[first]->path,
                             sorted[first + 1]->path, sorted[first]->name);
        for (size_t i = first; end - first > 1 && i < end; i++)
            sorted[i]->name = sorted[i]->path;
    }
    return NULL;
}

/* Names are read in order to be shown, so they may have lost something that a key needs. */
static tpk_error *check_keys(struct run *run, const struct members *members)
{
    FOR_EACH (struct member, member, &members->all) {
        if (strlen(member->name) > LONGEST_WHOLE_KEY && strstr(member->name, "..."))
            return error_new(TPK_INVALID, "the name %.40s... is too long to be read whole",
                             member->name);
        if (strchr(member->name, '?'))
            run_add_caveat(
                run, (struct caveat){.text = "a ? in a name may stand for an unprintable byte",
                                     .opens_the_text = true});
    }
    return NULL;
}

tpk_error *flatten(struct run *run, size_t nth, const struct object *object, enum flattening how,
                   struct members *ret)
{
    AUTO_MAP entered = {0};
    CLEANUP(key_names_free) struct key_names key_names = {0};
    struct walker walker = {run,
                            how,
                            run->invocation->tensors[nth].source == FROM_NODE,
                            .members = ret,
                            .entered = &entered,
                            .key_names = &key_names};
    TRY(visit(&walker, (struct member){.name = "", .path = ""}, object, 0));
    if (how == AS_KEYS && !ret->all.count)
        return error_new(TPK_INVALID, "%s is not a tensor, and holds none", object->text);
    if (how == AS_KEYS)
        TRY(check_keys(run, ret));
    return tell_apart(&walker);
}

void members_free(struct members *members)
{
    array_free(&members->all);
}

const tpk_tensor *local_values(struct run *run, const tpk_tensor *tensor, bool *is_shard)
{
    const tpk_tensor *shard = tensor_part(tensor, LOCAL_PART);
    run_add_caveats_of(run, tensor, false);
    if (!shard)
        return tensor;
    *is_shard = true;
    run_add_caveats_of(run, shard, false);
    return shard;
}
