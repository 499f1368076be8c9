#include "commands/pairing.h"

#include <stdlib.h>
#include <string.h>

#include "commands/flatten.h"
#include "commands/globs.h"
#include "import/tensor_file.h"

struct item {
    const char *name;
    size_t index; /* among its side's members, or its file's entries */
    struct item *partner;
};

struct side {
    bool is_file, is_glob;
    struct tensor_file file;
    struct members members;
    size_t count;
    struct item *items, **sorted;
};

static void side_close(struct side *side)
{
    tensor_file_close(&side->file);
    members_free(&side->members);
}

bool is_whole_file(const struct operand *operand)
{
    return operand->source == FROM_FILE && !operand->key && !operand->subscripts &&
           tensor_file_has_keys(operand->path);
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(struct item *const *)left)->name, (*(struct item *const *)right)->name);
}

static tpk_error *index_names(struct arena *arena, struct side *side)
{
    const struct file_entry *entries = side->file.entries.items;
    const struct member *members = side->members.all.items;
    side->count = side->is_file ? side->file.entries.count : side->members.all.count;
    side->items = ARENA_NEW(arena, struct item, side->count);
    side->sorted = ARENA_NEW(arena, struct item *, side->count);
    TRY(arena_check(arena));
    for (size_t i = 0; i < side->count; i++) {
        side->items[i] = (struct item){side->is_file ? entries[i].key : members[i].name, i, NULL};
        side->sorted[i] = &side->items[i];
    }
    qsort(side->sorted, side->count, sizeof(struct item *), by_name);
    /* A zip archive can have one name twice. */
    for (size_t i = 1; i < side->count; i++)
        if (by_name(&side->sorted[i - 1], &side->sorted[i]) == 0)
            return error_new(TPK_INVALID, "%s: it has several tensors named '%.200s'",
                             side->file.path, side->sorted[i]->name);
    return NULL;
}

static tpk_error *side_open(struct run *run, size_t nth, const struct object *object,
                            struct side *side)
{
    const struct operand *operand = &run->invocation->tensors[nth];
    side->is_file = operand->source == FROM_FILE;
    side->is_glob = operand->source == FROM_NAME && is_glob(operand->whole_name);
    if (side->is_file && operand->caveat)
        run_add_caveat(run, (struct caveat){.text = operand->caveat, .opens_the_text = true});
    if (side->is_file)
        TRY(tensor_file_open(operand->path, run->arena, run->request->reader.target, &side->file));
    else
        TRY(flatten(run, nth, object, AS_KEYS, &side->members));
    return index_names(run->arena, side);
}

static tpk_error *read_item(struct run *run, struct side *side, const struct item *item,
                            struct pairing *pairing, const tpk_tensor **ret)
{
    if (side->is_file)
        return tensor_file_get(&side->file, item->index, ret);
    const struct member *members = side->members.all.items;
    *ret = tensor_unwrap(local_values(run, members[item->index].tensor, &pairing->has_shard));
    pairing->on_device = (*ret)->on_device ? *ret : pairing->on_device;
    pairing->from_mapped_file = (*ret)->values_from ? *ret : pairing->from_mapped_file;
    return NULL;
}

/* `save` writes complex numbers as pairs of reals. This views those as what they were. */
static tpk_error *undo_pairs(const tpk_tensor *other, const tpk_tensor **stored)
{
    const tpk_tensor *reals = *stored;
    const struct dtype *dtype = other->dtype;
    const char *component = dtype->size == 16                       ? "float64"
                            : dtype->size == 8                      ? "float32"
                            : strcmp(dtype->name, "complex32") == 0 ? "float16"
                                                                    : "bfloat16";
    if (!dtype->complex || reals->space != SPACE_FILE || reals->byte_swapped || other->rank < 0 ||
        reals->dtype != dtype_named(component) || reals->rank != other->rank + 1 ||
        reals->shape[other->rank] != 2 ||
        (reals->numel && reals->byte_strides[other->rank] != reals->dtype->size))
        return NULL;
    tpk_tensor *view = ARENA_NEW(reals->arena, tpk_tensor, 1);
    if (!view)
        return error_no_memory();
    *view = *reals;
    view->dtype = dtype;
    *stored = view;
    return tensor_set_shape(view, other->rank, reals->shape);
}

static bool shapes_differ(const tpk_tensor *a, const tpk_tensor *b)
{
    if (a->rank == NO_SHAPE || b->rank == NO_SHAPE)
        return false;
    return a->rank != b->rank ||
           (a->rank && memcmp(a->shape, b->shape, (size_t)a->rank * sizeof(*a->shape)) != 0);
}

static tpk_error *compare(struct run *run, struct pair pair, struct tolerance tolerance,
                          struct pairing *pairing)
{
    TRY(undo_pairs(pair.a, &pair.b));
    TRY(undo_pairs(pair.b, &pair.a));
    if (shapes_differ(pair.a, pair.b))
        return array_append(&pairing->reshaped, &pair, 1, sizeof(pair));
    TRY(error_about(pair.name,
                    tensor_diff(pair.a, pair.b, tolerance, &pair.difference, run->scan)));
    if (__builtin_add_overflow(pairing->numel, pair.a->numel, &pairing->numel))
        return error_new(TPK_INVALID, "the number of elements overflows");
    pairing->compared++;
    pairing->differ += pair.difference.count;
    return pair.difference.count ? array_append(&pairing->differing, &pair, 1, sizeof(pair)) : NULL;
}

/* A glob asks about some tensors only, so what else the other side has is no finding. */
static tpk_error *list_unpaired(const struct side *side, const struct side *other,
                                struct array *names)
{
    for (size_t i = 0; i < side->count && (side->is_glob || !other->is_glob); i++)
        if (!side->items[i].partner)
            TRY(ARRAY_PUSH(names, const char *, side->items[i].name));
    return NULL;
}

tpk_error *pairing_take(struct run *run, const struct object objects[2], struct tolerance tolerance,
                        struct pairing *ret)
{
    CLEANUP(side_close) struct side a = {.file = TENSOR_FILE_CLOSED};
    CLEANUP(side_close) struct side b = {.file = TENSOR_FILE_CLOSED};
    TRY(side_open(run, 0, &objects[0], &a));
    TRY(side_open(run_for(run, 1), 1, &objects[1], &b));
    for (struct item *item = a.items; item < a.items + a.count; item++) {
        struct item **found = bsearch(&item, b.sorted, b.count, sizeof(struct item *), by_name);
        struct pair pair = {.name = item->name};
        if (!found)
            continue;
        item->partner = *found;
        item->partner->partner = item;
        TRY(read_item(run, &a, item, ret, &pair.a));
        TRY(read_item(run, &b, item->partner, ret, &pair.b));
        TRY(compare(run, pair, tolerance, ret));
    }
    TRY(list_unpaired(&a, &b, &ret->only_in[0]));
    return list_unpaired(&b, &a, &ret->only_in[1]);
}

void pairing_free(struct pairing *pairing)
{
    array_free(&pairing->differing);
    array_free(&pairing->reshaped);
    array_free(&pairing->only_in[0]);
    array_free(&pairing->only_in[1]);
}
