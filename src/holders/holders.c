#include "holders/holders.h"

#include <string.h>

enum {
    LONG_CONTAINER = 1024,
    ITEMS_SAMPLED = 16,
    MOST_IN_A_LOOK = 10000,
    MAX_HOLDERS = 1 << 28,
    MAX_NESTING = 64, /* of modules, beyond which they wait for their turn */
    HOLDERS_BETWEEN_POLLS = 1 << 14,
};

void holders_free(struct holders *holders)
{
    array_free(&holders->all);
    array_free(&holders->roots);
    array_free(&holders->sightings);
    array_free(&holders->members);
    map_free(&holders->reached);
    map_free(&holders->entries);
    map_free(&holders->meanings);
}

struct root *root_of(const struct holders *holders, uint32_t index)
{
    index = holder_at(holders, index)->group ? holder_at(holders, index)->group : index;
    while (holder_at(holders, index)->parent)
        index = holder_at(holders, index)->parent;
    return (struct root *)holders->roots.items + holder_at(holders, index)->key;
}

tpk_error *holders_note(struct holders *holders, tpk_error *error)
{
    return holders->problem ? error_drop_unless_fatal(error)
                            : arena_keep_cause(holders->reader->arena, error, &holders->problem);
}

tpk_error *holders_note_unreadable(struct holders *holders, tpk_error *error)
{
    return error && tpk_error_code(error) == TPK_UNREADABLE ? holders_note(holders, error)
                                                            : error_drop_unless_fatal(error);
}

static struct entry *entry_at(const struct holders *holders, uint64_t address)
{
    return (struct entry *)(uintptr_t)map_get(&holders->entries, address);
}

bool holders_have_reached(const struct holders *holders, uint64_t object)
{
    const struct entry *entry = entry_at(holders, object);
    return entry ? entry->holder : map_get(&holders->reached, object);
}

/* Completes a holder from its parent, and gives its index. */
static tpk_error *append(struct holders *holders, struct holder holder, bool forms_group,
                         uint32_t *ret)
{
    const struct holder *parent = holder_at(holders, holder.parent);
    if (holders->all.count == MAX_HOLDERS)
        return error_new(TPK_INVALID, "there are over %d objects", MAX_HOLDERS);
    *ret = (uint32_t)holders->all.count;
    holder.group = parent->group ? parent->group : forms_group ? *ret : 0;
    holder.anchor = holder.sort == HOLDER_NODE && parent->sort == HOLDER_ARRAY && !parent->anchor
                        ? holder.parent
                        : parent->anchor;
    return array_append(&holders->all, &holder, 1, sizeof(holder));
}

static tpk_error *reach_array(struct holders *holders, struct holder holder, struct entry *entry)
{
    uint32_t index;
    bool is_watched = entry && entry == holders->watched;
    if (!entry || (entry->holder && !is_watched))
        return NULL;
    holder.entry = entry;
    holder.sort = HOLDER_ARRAY;
    holder.is_expanded = entry->holder != 0;
    TRY(append(holders, holder, true, &index));
    if (!entry->holder) {
        entry->holder = index;
        holders->missing -= entry->is_held_by_python;
    }
    return is_watched ? ARRAY_PUSH(&holders->sightings, uint32_t, index) : NULL;
}

static tpk_error *reach_node(struct holders *holders, uint32_t parent, uint64_t node)
{
    uint32_t index;
    if (!node || map_get(&holders->reached, node))
        return NULL;
    TRY(append(holders,
               (struct holder){{node}, .parent = parent, .link = AS_NODE, .sort = HOLDER_NODE},
               false, &index));
    return map_put(&holders->reached, node, index);
}

/* Whether a holder is one of the dicts in which a module keeps its members. */
static tpk_error *is_module_table(struct holders *holders, const struct holder *holder, bool *ret)
{
    struct python *python = holders->reader->python;
    const struct holder *owner = holder_at(holders, holder->parent);
    struct python_class *class;
    struct role role;
    if (holder->link == BY_KEY && owner->link == AS_DICT)
        owner = holder_at(holders, owner->parent);
    else if (holder->link != BY_ATTRIBUTE)
        return NULL;
    if (!owner->is_module)
        return NULL;
    TRY(role_of_object(python, owner->address, &class, &role));
    for (const char *const *name = role.module_of->arrays->module_tables; *name && !*ret; name++)
        TRY(python_string_is(python, holder->key, *name, ret));
    return NULL;
}

/* As in `tensor.numpy()`, which alone may keep that tensor alive. */
static tpk_error *find_lender(struct holders *holders, uint64_t object, struct python_class *class,
                              uint64_t *ret)
{
    struct role role;
    *ret = 0;
    TRY(role_of_class(holders->reader->python, class, &role));
    if (!role.array_of || !role.array_of->arrays->lender_of)
        return NULL;
    struct reader own = reader_for(holders->reader, role.array_of);
    return holders_note_unreadable(holders, role.array_of->arrays->lender_of(&own, object, ret));
}

static tpk_error *add_lender(struct holders *holders, uint64_t object, struct python_class *class,
                             struct array *references)
{
    uint64_t lender;
    TRY(find_lender(holders, object, class, &lender));
    return lender ? ARRAY_PUSH(references, struct python_reference, lender, 0, UNNAMED) : NULL;
}

static tpk_error *expand(struct holders *holders, uint32_t index, int depth);
static tpk_error *claim_children(struct holders *holders, uint32_t index, int depth);

/* `holder` has the address of a Python object, and the way to it. */
static tpk_error *reach_object(struct holders *holders, struct holder holder, int depth)
{
    struct python_class *class;
    struct role role;
    uint32_t index;
    TRY(python_class_of(holders->reader->python, holder.address, &class));
    TRY(role_of_class(holders->reader->python, class, &role));
    if (role.array_of && entry_at(holders, holder.address))
        return reach_array(holders, holder, entry_at(holders, holder.address));
    uint64_t lender = 0;
    if (role.array_of)
        TRY(find_lender(holders, holder.address, class, &lender));
    if ((class->is_leaf && !lender) || map_get(&holders->reached, holder.address))
        return NULL;
    bool holds_attributes = holder.holds_attributes || holder.link == AS_DICT;
    if (class->kind == KIND_DICT && !holds_attributes)
        TRY(is_module_table(holders, &holder, &holds_attributes));
    holder.holds_attributes = holds_attributes && class->kind == KIND_DICT;
    holder.is_module = role.module_of != NULL;
    TRY(append(holders, holder,
               holder.is_module || (is_python_container(class->kind) && !holder.holds_attributes),
               &index));
    TRY(map_put(&holders->reached, holder.address, index));
    if (depth >= MAX_NESTING)
        return NULL;
    /* Such a dict is no step in a path, so its items do not wait for another turn. */
    if (holder.holds_attributes && holder.parent)
        return expand(holders, index, depth + 1);
    return holder.is_module ? claim_children(holders, index, depth + 1) : NULL;
}

/* A model's layers belong to it, although each is also the `self` of some frame further in. So they
 * are reached at once, and straight from the module, as its attributes. */
static tpk_error *claim_children(struct holders *holders, uint32_t index, int depth)
{
    struct python *python = holders->reader->python;
    struct python_class *class;
    struct role role;
    AUTO_ARRAY members = {0};
    uint64_t module = holder_at(holders, index)->address;
    TRY(role_of_object(python, module, &class, &role));
    TRY(holders_note_unreadable(holders, module_members(python, role.module_of, module, &members)));
    FOR_EACH (struct python_reference, member, &members) {
        TRY(role_of_object(python, member->target, &class, &role));
        if (role.module_of)
            TRY(reach_object(
                holders,
                (struct holder){{member->target}, member->key, index, .link = BY_ATTRIBUTE},
                depth));
    }
    return NULL;
}

static tpk_error *reach_all(struct holders *holders, uint32_t parent,
                            const struct array *references, int depth)
{
    FOR_EACH (struct python_reference, reference, references) {
        struct holder way = {
            {reference->target}, reference->key, parent, .link = (uint8_t)reference->kind};
        if (way.link == AS_MEMBER && entry_at(holders, way.address))
            TRY(array_append(&holders->members, &way, 1, sizeof(way)));
        else
            TRY(holders_note(holders, reach_object(holders, way, depth)));
    }
    return NULL;
}

static tpk_error *is_bulk(struct holders *holders, uint64_t object,
                          const struct python_class *class, bool *ret)
{
    struct python *python = holders->reader->python;
    AUTO_ARRAY sample = {0};
    uint64_t length = 0;
    if (is_python_container(class->kind))
        TRY(python_length(python, object, class, &length));
    if ((*ret = length > LONG_CONTAINER) && holders->inventory)
        TRY(python_items(python, object, class, ITEMS_SAMPLED, &sample));
    FOR_EACH (struct python_reference, item, &sample)
        *ret &= !entry_at(holders, item->target);
    return NULL;
}

static tpk_error *expand_object(struct holders *holders, uint32_t index, int depth)
{
    struct python *python = holders->reader->python;
    struct holder *holder = holder_at(holders, index);
    struct python_class *class;
    AUTO_ARRAY references = {0};
    bool waits = false;
    TRY(python_class_of(python, holder->address, &class));
    if (holders->stage < STAGE_MODULES)
        waits =
            class->kind == KIND_MODULE || class->kind == KIND_TYPE || class->kind == KIND_FUNCTION;
    if (holders->stage < STAGE_BULK && !waits && !holder->holds_attributes)
        TRY(is_bulk(holders, holder->address, class, &waits));
    holder->is_expanded = !waits;
    if (waits)
        return NULL;
    TRY(holders_note(holders,
                     holder->holds_attributes
                         ? python_items(python, holder->address, class, UINT64_MAX, &references)
                         : python_references(python, holder->address, class, &references)));
    TRY(add_lender(holders, holder->address, class, &references));
    return reach_all(holders, index, &references, depth);
}

/* A base that Python refers to waits for the last stage, since it may have a path of its own. */
static tpk_error *reach_base(struct holders *holders, uint32_t index, bool takes_held)
{
    struct entry *base = entry_at(holders, holder_at(holders, index)->entry->base);
    return base && base->is_held_by_python == takes_held
               ? reach_array(holders, (struct holder){.parent = index, .link = AS_BASE}, base)
               : NULL;
}

static tpk_error *expand_array(struct holders *holders, uint32_t index)
{
    struct python *python = holders->reader->python;
    const struct entry *entry = holder_at(holders, index)->entry;
    const struct array *links = &holders->inventory->links;
    const struct link *link =
        last_at_most(links->items, links->count, sizeof(*link), entry->address);
    for (; link && link->owner == entry->address; link = link == links->items ? NULL : link - 1)
        TRY(reach_array(holders,
                        (struct holder){.key = (uintptr_t)link->part,
                                        .parent = index,
                                        .link = link->part ? AS_PART : AS_GRADIENT},
                        entry_at(holders, link->target)));
    TRY(reach_base(holders, index, false));
    if (!entry->python)
        return NULL;
    struct python_class *class;
    AUTO_ARRAY references = {0};
    TRY(python_class_of(python, entry->python, &class));
    TRY(python_holdings(python, entry->python, class, &references));
    TRY(add_lender(holders, entry->python, class, &references));
    return reach_all(holders, index, &references, 0);
}

static tpk_error *reach_graph(struct holders *holders, uint32_t index)
{
    const struct entry *entry = holder_at(holders, index)->entry;
    uint64_t node = 0;
    TRY(reach_base(holders, index, true));
    if (!entry->requires_grad || !entry->framework->graph)
        return NULL;
    AUTO_ARENA scratch = {0};
    struct reader reader = reader_for(holders->reader, entry->framework);
    reader.arena = &scratch;
    TRY(entry->framework->graph->node_of(&reader, entry->address, &node));
    return reach_node(holders, index, node);
}

static tpk_error *expand_node(struct holders *holders, uint32_t index)
{
    struct holder *holder = holder_at(holders, index);
    const struct framework *framework = holder_at(holders, holder->anchor)->entry->framework;
    AUTO_ARENA scratch = {0};
    struct reader reader = reader_for(holders->reader, framework);
    struct graph_node node;
    reader.arena = &scratch;
    TRY(framework->graph->read_node(&reader, holder->address, &node));
    holder->key = node.bytes;
    if (node.saved_problem && !holders->problem)
        holders->problem = arena_copy(holders->reader->arena, node.saved_problem);
    for (size_t i = 0; i < node.saved_count; i++) {
        const struct saved_value *saved = &node.saved[i];
        if (!saved->array && !saved->python)
            continue;
        struct holder way = {{saved->python},
                             (uintptr_t)inventory_keep(holders->inventory, saved->name),
                             index,
                             .link = AS_SAVED};
        TRY(saved->array ? reach_array(holders, way, entry_at(holders, saved->array))
                         : holders_note(holders, reach_object(holders, way, 0)));
    }
    TRY(reach_array(holders, (struct holder){.parent = index, .link = AS_LEAF},
                    entry_at(holders, node.leaf)));
    for (size_t i = 0; i < node.next_count; i++)
        TRY(reach_node(holders, index, node.next[i]));
    if (!node.python)
        return NULL;
    return reach_object(holders,
                        (struct holder){{node.python}, .parent = index, .link = AS_CONTEXT}, 0);
}

static tpk_error *expand(struct holders *holders, uint32_t index, int depth)
{
    struct holder *holder = holder_at(holders, index);
    holder->is_expanded = true;
    return holder->sort == HOLDER_OBJECT  ? expand_object(holders, index, depth)
           : holder->sort == HOLDER_ARRAY ? expand_array(holders, index)
                                          : expand_node(holders, index);
}

static bool wants_more_objects(const struct holders *holders)
{
    return holders->inventory ? holders->missing > 0 || holders->watched
                              : holders->all.count < MOST_IN_A_LOOK;
}

static tpk_error *expand_waiting(struct holders *holders)
{
    for (; holders->next < holders->all.count; holders->next++) {
        uint32_t index = (uint32_t)holders->next;
        struct holder holder = *holder_at(holders, index);
        if (index % HOLDERS_BETWEEN_POLLS == 0)
            TRY(target_poll(holders->reader->target, 0, 0));
        if (!holder.is_expanded && (holder.sort != HOLDER_OBJECT || wants_more_objects(holders)))
            TRY(holders_note(holders, expand(holders, index, 0)));
        if (holder.sort == HOLDER_ARRAY && holders->stage == STAGE_GRAPH)
            TRY(holders_note(holders, reach_graph(holders, index)));
    }
    return NULL;
}

tpk_error *holders_go_on(struct holders *holders)
{
    do {
        TRY(expand_waiting(holders));
        FOR_EACH (struct holder, way, &holders->members)
            TRY(reach_array(holders, *way, entry_at(holders, way->address)));
        holders->members.count = 0;
    } while (holders->next < holders->all.count);
    return NULL;
}

tpk_error *holders_add_root(struct holders *holders, struct root root, uint64_t object)
{
    size_t before = holders->all.count;
    TRY(array_append(&holders->roots, &root, 1, sizeof(root)));
    tpk_error *error = reach_object(holders,
                                    (struct holder){{object},
                                                    holders->roots.count - 1,
                                                    .link = AS_ROOT,
                                                    .holds_attributes = root.kind == ROOT_MODULE},
                                    0);
    holders->roots.count -= holders->all.count == before;
    return holders_note(holders, error);
}

tpk_error *holders_exclude(struct holders *holders, uint64_t object)
{
    return map_put(&holders->reached, object, UINT32_MAX);
}

static tpk_error *index_entries(struct holders *holders)
{
    FOR_EACH (struct entry, entry, &holders->inventory->entries) {
        entry->holder = 0;
        holders->missing += entry->is_held_by_python;
        TRY(map_put(&holders->entries, entry->address, (uintptr_t)entry));
        if (entry->python)
            TRY(map_put(&holders->entries, entry->python, (uintptr_t)entry));
    }
    return NULL;
}

tpk_error *holders_search(struct holders *holders)
{
    TRY(ARRAY_PUSH(&holders->all, struct holder, .is_expanded = true));
    if (holders->inventory)
        TRY(index_entries(holders));
    TRY(add_variable_roots(holders));
    TRY(holders_go_on(holders));
    while (holders->inventory && holders->stage < STAGE_GRAPH) {
        holders->stage++;
        holders->next = 0;
        if (holders->stage == STAGE_MODULES && wants_more_objects(holders))
            TRY(add_module_roots(holders));
        if (holders->stage == STAGE_GRAPH || wants_more_objects(holders))
            TRY(holders_go_on(holders));
    }
    return arena_check(holders->reader->arena);
}
