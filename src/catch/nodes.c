/* Which forward call made each node of the graph of gradients. */
#include "catch/call.h"

enum {
    MOST_NODES_OF_A_CALL = 4096,
};

static tpk_error *add_node(const struct hearing *hearing, uint64_t array, struct array *nodes)
{
    uint64_t node = 0;
    if (array)
        TRY(error_drop_unless_fatal(
            hearing->framework->graph->node_of(&hearing->reader, array, &node)));
    return node ? ARRAY_PUSH(nodes, uint64_t, node) : NULL;
}

tpk_error *add_nodes_of(const struct hearing *hearing, const struct operand_array *array,
                        struct array *nodes)
{
    if (!array->identity.requires_grad)
        return NULL;
    TRY(add_node(hearing, array->identity.address, nodes));
    return add_node(hearing, array->identity.base, nodes);
}

static tpk_error *find_place(const struct hearing *hearing, const struct place **ret)
{
    return ledger_place(hearing->ledger, &hearing->reader,
                        hearing->framework->operators->python_package, hearing->call->entry.thread,
                        ret);
}

/* Gives the nodes that were there before the call, sorted. */
static tpk_error *find_earlier_nodes(struct hearing *hearing, struct array *ret)
{
    AUTO_ARRAY inputs = {0};
    const struct traced_call *call = hearing->call;
    TRY(read_inputs(hearing, &inputs));
    TRY(array_append(ret, call->earlier_nodes.items, call->earlier_nodes.count, sizeof(uint64_t)));
    FOR_EACH (struct operand_array, input, &inputs)
        if (!call->info->parameters[input->parameter].is_written)
            TRY(add_nodes_of(hearing, input, ret));
    ARRAY_SORT(ret, uint64_t);
    return NULL;
}

/* An operator such as `linear` makes several nodes. They are those between its results and its
 * inputs. */
tpk_error *note_new_nodes(struct hearing *hearing, const struct array *outputs)
{
    AUTO_ARRAY nodes = {0};
    AUTO_ARRAY earlier = {0};
    const struct place *place = NULL;
    FOR_EACH (struct operand_array, output, outputs)
        TRY(add_nodes_of(hearing, output, &nodes));
    if (nodes.count)
        TRY(find_earlier_nodes(hearing, &earlier));
    for (size_t i = 0; i < nodes.count && i < MOST_NODES_OF_A_CALL; i++) {
        uint64_t address = ((const uint64_t *)nodes.items)[i];
        struct graph_node node;
        if (!address || ARRAY_FIND(&earlier, uint64_t, address))
            continue;
        TRY(hearing->framework->graph->read_node(&hearing->reader, address, &node));
        if (node.leaf || node.python || ledger_node_place(hearing->ledger, address, node.order))
            continue;
        if (!place)
            TRY(find_place(hearing, &place));
        TRY(ledger_note_node(hearing->ledger, address, node.order, place));
        TRY(array_append(&nodes, node.next, node.next_count, sizeof(uint64_t)));
    }
    return NULL;
}

tpk_error *identify_culprit(const struct hearing *hearing, struct culprit *ret)
{
    uint64_t address = hearing->call->node;
    struct graph_node node = {0};
    *ret = (struct culprit){.name = hearing->call->info->name};
    if (address)
        TRY(error_drop_unless_fatal(
            hearing->framework->graph->read_node(&hearing->reader, address, &node)));
    ret->node = node.name;
    ret->forward = node.name ? ledger_node_place(hearing->ledger, address, node.order) : NULL;
    return find_place(hearing, &ret->place);
}
