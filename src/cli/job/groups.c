/* Process groups, from the tables that torch.distributed keeps in Python. */
#include <string.h>

#include "cli/job/distributed.h"
#include "cli/job/ranges.h"
#include "cpython/references.h"
#include "cpython/values.h"
#include "frameworks/torch/tensor/decode.h"

#define C10D "torch.distributed.distributed_c10d"

enum {
    GROUP_HEAD_INTS = 16, /* a ProcessGroup has its rank and its size among its first members */
};

tpk_error *items_if_container(struct python *python, uint64_t object, struct array *items)
{
    struct python_class *class;
    if (!object)
        return NULL;
    TRY(python_class_of(python, object, &class));
    return is_python_container(class->kind) ? python_items(python, object, class, MAX_RANKS, items)
                                            : NULL;
}

/* Each table is a dict whose keys are groups. The default group is the first. */
static tpk_error *read_table(struct python *python, const char *name, struct array *items)
{
    uint64_t dict;
    TRY(python_global(python, C10D, name, &dict));
    return items_if_container(python, dict, items);
}

/* Only the C++ object knows the rank, and no layout has that class. The rank is the int before the
 * size, which Python knows too; this takes it if just one pair of ints fits. */
static tpk_error *find_rank(struct python *python, uint64_t group, struct identity *identity,
                            int64_t size)
{
    uint64_t object;
    int32_t head[GROUP_HEAD_INTS];
    int64_t rank = NO_RANK, matches = 0;
    /* pybind11 keeps the address of the C++ object right after the head of Python's. */
    TRY(target_read_word(python->target, group + python->types.type_offset + sizeof(object),
                         &object));
    TRY(expect_class(python->target, object, "c10d::ProcessGroup", NULL));
    TRY(target_read(python->target, object, head, sizeof(head)));
    for (size_t i = 0; i < COUNT(head); i += 2) {
        if (head[i + 1] == size && head[i] >= 0 && head[i] < size) {
            rank = head[i];
            matches++;
        }
    }
    if (matches == 1)
        *identity = (struct identity){rank, size, true, identity->job};
    return NULL;
}

tpk_error *read_default_group(struct python *python, struct identity *identity)
{
    AUTO_ARRAY groups = {0};
    AUTO_ARRAY members = {0};
    TRY(read_table(python, "_pg_group_ranks", &groups));
    const struct python_reference *first = groups.items;
    if (!groups.count)
        return NULL;
    TRY(items_if_container(python, first->target, &members));
    return find_rank(python, first->key, identity, (int64_t)members.count);
}

/* `ranks` is a list of them, or a dict that has them as keys. */
static tpk_error *describe_ranks(struct python *python, uint64_t ranks, struct arena *arena,
                                 const char **ret)
{
    AUTO_ARRAY items = {0};
    AUTO_ARRAY numbers = {0};
    AUTO_TEXT text = {0};
    TRY(items_if_container(python, ranks, &items));
    FOR_EACH (struct python_reference, item, &items) {
        int64_t rank;
        TRY(python_integer(python, item->kind == BY_KEY ? item->key : item->target, &rank));
        TRY(ARRAY_PUSH(&numbers, uint64_t, (uint64_t)rank));
    }
    ARRAY_SORT(&numbers, uint64_t);
    add_ranges(&text, &numbers, SIZE_MAX);
    *ret = numbers.count ? text_move(&text, arena) : NULL;
    return arena_check(arena);
}

/* Gives 0 if the table lacks the group. */
static tpk_error *look_up(struct python *python, const char *table, uint64_t group, uint64_t *ret)
{
    AUTO_ARRAY groups = {0};
    struct python_class *class = NULL;
    *ret = 0;
    if (group)
        TRY(python_class_of(python, group, &class));
    TRY(read_table(python, table, &groups));
    FOR_EACH (struct python_reference, known, &groups)
        if (!*ret && (known->key == group || !class || strcmp(class->name, "NoneType") == 0))
            *ret = known->target;
    return NULL;
}

tpk_error *group_members(struct python *python, uint64_t group, struct arena *arena,
                         const char **ret)
{
    uint64_t ranks;
    *ret = NULL;
    TRY(look_up(python, "_pg_group_ranks", group, &ranks));
    return describe_ranks(python, ranks, arena, ret);
}

tpk_error *group_name(struct python *python, uint64_t group, struct arena *arena, const char **ret)
{
    uint64_t name;
    *ret = NULL;
    TRY(look_up(python, "_pg_names", group, &name));
    return name ? python_string(python, name, arena, ret) : NULL;
}

static tpk_error *item_of_attribute(struct python *python, uint64_t object, const char *name,
                                    uint64_t index, uint64_t *ret)
{
    AUTO_ARRAY items = {0};
    uint64_t list;
    TRY(python_own_attribute(python, object, name, &list));
    TRY(items_if_container(python, list, &items));
    *ret = index < items.count ? ((struct python_reference *)items.items)[index].target : 0;
    return NULL;
}

/* Older meshes keep a tag and the ranks for each dimension, and newer ones the group's name. */
tpk_error *mesh_members(struct python *python, uint64_t mesh, uint64_t dim, struct arena *arena,
                        const char **ret)
{
    AUTO_ARRAY items = {0};
    uint64_t facts, name_object;
    const char *name;
    *ret = NULL;
    TRY(item_of_attribute(python, mesh, "_dim_group_infos", dim, &facts));
    TRY(items_if_container(python, facts, &items));
    if (items.count >= 2)
        return describe_ranks(python, ((struct python_reference *)items.items)[1].target, arena,
                              ret);
    TRY(item_of_attribute(python, mesh, "_dim_group_names", dim, &name_object));
    if (!name_object)
        return NULL;
    TRY(python_string(python, name_object, arena, &name));
    items.count = 0;
    TRY(read_table(python, "_pg_names", &items));
    FOR_EACH (struct python_reference, group, &items) {
        bool is_it;
        TRY(python_string_is(python, group->target, name, &is_it));
        if (is_it)
            return group_members(python, group->key, arena, ret);
    }
    return NULL;
}
