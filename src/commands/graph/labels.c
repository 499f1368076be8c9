/* How nodes and tensors are called, and which are shown, in every form of the graph. */
#include <inttypes.h>

#include "commands/graph/graph.h"

void add_vertex_label(struct text *out, const struct graph *graph, const struct vertex *vertex)
{
    text_printf(out, "#%zu ", number_of(graph, vertex->address));
    if (vertex->problem)
        text_printf(out, "<%s>", vertex->problem);
    else
        text_add(out, vertex->node.name);
    if (vertex->node.wrapped)
        text_printf(out, " of %s", vertex->node.wrapped);
}

void add_tensor_name(struct text *out, const struct graph_tensor *tensor)
{
    if (tensor->name)
        text_add(out, tensor->name);
    else
        text_printf(out, "0x%" PRIx64, tensor->address);
}

void add_tensor_state(struct text *out, const struct graph_tensor *tensor)
{
    if (tensor->problem) {
        text_printf(out, "<%s>", tensor->problem);
        return;
    }
    text_printf(out, "%s%s%s", tensor->dtype, tensor->has_plain_shape ? "" : " ", tensor->shape);
    if (tensor->device)
        text_printf(out, " on %s", tensor->device);
    if (tensor->why_unchecked)
        text_add(out, "  unchecked");
    if (tensor->nans)
        text_printf(out, "  %" PRId64 " NaN", tensor->nans);
    if (tensor->infinities)
        text_printf(out, "%s%" PRId64 " Inf", tensor->nans ? ", " : "  ", tensor->infinities);
}

void add_saved_state(struct text *out, const struct graph *graph, const struct saved_value *value)
{
    if (value->array)
        add_tensor_state(out, tensor_at(graph, value->array));
    else if (value->python_class)
        text_printf(out, "<packed by a hook, as a Python %s>", value->python_class);
    else
        text_printf(out, "<%s>", value->why_absent ? value->why_absent : "packed by a hook");
    text_add(out, value->is_changed ? "  changed since it was saved" : "");
}

tpk_error *find_shown_leaves(const struct graph *graph, struct arena *arena, const bool **ret)
{
    bool *is_shown = ARENA_NEW(arena, bool, graph->vertices.count + 1);
    if (!is_shown)
        return error_no_memory();
    for (size_t number = 1; number <= graph->shown; number++) {
        const struct graph_node *node = &vertex_numbered(graph, number)->node;
        for (size_t i = 0; i < node->next_count; i++)
            if (number_of(graph, node->next[i]) > graph->operation_count)
                is_shown[number_of(graph, node->next[i])] = true;
    }
    for (size_t number = graph->operation_count + 1; number <= graph->vertices.count; number++)
        is_shown[number] |= tensor_at(graph, vertex_numbered(graph, number)->node.leaf)->nans > 0;
    *ret = is_shown;
    return NULL;
}
