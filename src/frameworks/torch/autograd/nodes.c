#include "frameworks/torch/autograd/nodes.h"

#include <inttypes.h>
#include <string.h>

#include "frameworks/torch/autograd/saved.h"
#include "frameworks/torch/tensor/autograd.h"
#include "frameworks/torch/tensor/python.h"

enum {
    MAX_EDGES = 1 << 24,
};

static tpk_error *read_edges(struct decoder *decoder, uint64_t node, struct graph_node *ret)
{
    uint64_t size = layout_size(decoder->layout, EDGE);
    struct span edges;
    struct record edge;
    TRY(vector_read(decoder->target, member_address(decoder, NODE_EDGES, node), size, &edges));
    size_t count = (size_t)edges.count;
    if (count > MAX_EDGES)
        return error_new(TPK_CORRUPT, "the node at 0x%" PRIx64 " has %zu edges", node, count);
    if (count == 0)
        return NULL;
    /* A false count seldom survives a read of the last edge, and then nothing is allocated. */
    if (count * size > PAGE)
        TRY(record_read(&edge, decoder->target, decoder->layout, EDGE,
                        edges.data + (count - 1) * size));
    uint64_t *next = ARENA_NEW(decoder->arena, uint64_t, count);
    uint32_t *outputs = ARENA_NEW(decoder->arena, uint32_t, count);
    if (!next || !outputs)
        return error_no_memory();
    for (size_t i = 0; i < count; i++) {
        TRY(record_read(&edge, decoder->target, decoder->layout, EDGE, edges.data + i * size));
        next[i] = record_unsigned(&edge, EDGE_NODE);
        outputs[i] = (uint32_t)record_unsigned(&edge, EDGE_OUTPUT);
    }
    ret->next = next;
    ret->next_outputs = outputs;
    ret->next_count = count;
    return NULL;
}

/* A node gets a height only from one that it leads to. So if it has a height and leads nowhere, its
 * edges were zeroed, and the graph does not really end there. */
static tpk_error *expect_onward_edge(const struct graph_node *node, uint64_t address)
{
    for (size_t i = 0; i < node->next_count; i++)
        if (node->next[i])
            return NULL;
    return node->height
               ? error_new(TPK_CORRUPT, "the node at 0x%" PRIx64 " has lost its edges", address)
               : NULL;
}

/* A function that is written in Python is named by the class of its ctx. */
static tpk_error *read_python_context(struct decoder *decoder, uint64_t node, uint64_t *context,
                                      const char **name)
{
    uint64_t object;
    TRY(torch_need(decoder->build, PART_PYTHON));
    TRY(read_member(decoder, PYNODE_OBJECT, node, &object));
    TRY(torch_python_class_name(decoder, object, name));
    *context = object;
    return NULL;
}

/* `name` is replaced if the node has a better one than that of its class. */
static tpk_error *add_saved(struct decoder *decoder, uint64_t node, const struct node_class *class,
                            const char **name, struct graph_node *ret, struct array *saved)
{
    if (class->kind == NODE_PYTHON_FUNCTION)
        TRY(read_python_context(decoder, node, &ret->python, name));
    if (class->problem)
        return error_new(TPK_NO_LAYOUT, "%s", class->problem);
    switch (class->kind) {
    case NODE_GENERATED:
        return add_saved_by_operator(decoder, node, class, saved);
    case NODE_CPP_FUNCTION:
        return add_saved_by_cpp_function(decoder, node, saved);
    case NODE_PYTHON_FUNCTION:
        return add_saved_by_python_function(decoder, ret->python, saved);
    case NODE_COPY_SLICES:
        return error_new(TPK_CORRUPT, "one CopySlices wraps another");
    default:
        return NULL;
    }
}

static tpk_error *add_saved_by_wrapped(struct decoder *decoder, uint64_t wrapper,
                                       struct graph_node *ret, struct array *saved)
{
    uint64_t node;
    TRY(read_member(decoder, COPY_SLICES_NODE, wrapper, &node));
    if (!node)
        return ARRAY_PUSH(saved, struct saved_value, .name = "fn", .why_absent = FREED_BY_BACKWARD);
    struct node_class class;
    TRY(node_class_of(decoder, node, &class));
    ret->wrapped = class.name;
    ret->bytes += class.size;
    return add_saved(decoder, node, &class, &ret->wrapped, ret, saved);
}

static tpk_error *read_saved(struct decoder *decoder, uint64_t node, const struct node_class *class,
                             struct graph_node *ret)
{
    AUTO_ARRAY saved = {0};
    tpk_error *error = class->kind == NODE_COPY_SLICES && !class->problem
                           ? add_saved_by_wrapped(decoder, node, ret, &saved)
                           : add_saved(decoder, node, class, &ret->name, ret, &saved);
    TRY(arena_keep_cause(decoder->arena, error, &ret->saved_problem));
    if (saved.count == 0)
        return NULL;
    struct saved_value *kept = ARENA_NEW(decoder->arena, struct saved_value, saved.count);
    if (!kept)
        return error_no_memory();
    ret->saved = memcpy(kept, saved.items, saved.count * sizeof(*kept));
    ret->saved_count = saved.count;
    return NULL;
}

static tpk_error *read_node(const struct reader *reader, uint64_t address, struct graph_node *ret)
{
    struct decoder *decoder;
    struct node_class class;
    TRY(torch_decoder(reader, &decoder));
    TRY(node_class_of(decoder, address, &class));
    struct graph_node node = {.name = class.name, .bytes = class.size};
    /* These are read one by one, since other bytes of a node change while threads run. */
    TRY(read_member(decoder, NODE_SEQUENCE, address, &node.order));
    TRY(read_member(decoder, NODE_HEIGHT, address, &node.height));
    TRY(read_member(decoder, NODE_THREAD, address, &node.thread));
    TRY(read_edges(decoder, address, &node));
    TRY(expect_onward_edge(&node, address));
    if (class.kind == NODE_ACCUMULATOR && !class.problem)
        TRY(read_member(decoder, ACCUMULATOR_LEAF, address, &node.leaf));
    if (node.leaf == decoder->build->witness.address)
        node.leaf = 0;
    TRY(read_saved(decoder, address, &class, &node));
    TRY(arena_check(decoder->arena));
    *ret = node;
    return NULL;
}

static tpk_error *node_of(const struct reader *reader, uint64_t array, uint64_t *ret)
{
    struct decoder *decoder;
    TRY(torch_decoder(reader, &decoder));
    return torch_held_grad_fn(decoder, array, ret);
}

static tpk_error *start_of(const struct reader *reader, const tpk_tensor *tensor,
                           struct graph_start *ret)
{
    const struct torch_tensor *torch = as_torch(tensor);
    if (!torch || !tensor->dtype)
        return error_new(TPK_INVALID, "the tensor is undefined");
    if (torch->autograd_problem)
        return error_new(TPK_INVALID, "%s", torch->autograd_problem);
    struct decoder *decoder;
    uint64_t base;
    TRY(torch_decoder(reader, &decoder));
    TRY(torch_base_if_stale(decoder, torch, &base));
    *ret = (struct graph_start){.array = torch->impl, .requires_grad = torch->requires_grad};
    if (base)
        ret->remark = "the base of this view has changed, so this is the graph of the base";
    TRY(torch_held_grad_fn(decoder, base ? base : torch->impl, &ret->node));
    if (!ret->node)
        return NULL;
    /* These are asked for together, so that an unknown build is probed only once. */
    TRY(error_drop_unless_fatal(torch_need(decoder->build, PART_CONTEXT)));
    TRY(error_drop_unless_fatal(torch_need(decoder->build, PART_NODES)));
    return torch_need(decoder->build, PART_GRAPH);
}

const struct graph_source torch_graph = {
    .node_of = node_of,
    .read_node = read_node,
    .start_of = start_of,
};
