/* The graph as JSON. A node's "id" is its number in the text. */
#include "commands/graph/graph.h"

static void put_id(struct json *json, const char *key, size_t number)
{
    if (number)
        json_put_unsigned(json, key, number);
    else
        json_put_null(json, key);
}

static void put_tensor(struct json *json, const char *key, const struct graph_tensor *tensor)
{
    if (!tensor) {
        json_put_null(json, key);
        return;
    }
    json_begin_object(json, key);
    json_put_address(json, "address", tensor->address);
    json_put_string(json, "name", tensor->name);
    text_add(json_raw_value(json, "shape"), tensor->has_plain_shape ? tensor->shape : "null");
    json_put_string(json, "dtype", tensor->dtype);
    json_put_string(json, "device", tensor->device || tensor->problem ? tensor->device : "cpu");
    if (tensor->problem || tensor->why_unchecked) {
        json_put_null(json, "nan");
        json_put_null(json, "inf");
        json_put_string(json, "cause", tensor->problem ? tensor->problem : tensor->why_unchecked);
    } else {
        json_put_integer(json, "nan", tensor->nans);
        json_put_integer(json, "inf", tensor->infinities);
    }
    json_end_object(json);
}

static void put_saved(struct json *json, const struct graph *graph, const struct saved_value *value)
{
    json_begin_object(json, NULL);
    json_put_string(json, "name", value->name);
    json_put_string(json, "state",
                    value->array           ? "kept"
                    : value->is_unreadable ? "unreadable"
                    : value->is_packed     ? "packed"
                                           : "freed");
    put_tensor(json, "tensor", tensor_at(graph, value->array));
    if (value->array)
        json_put_bool(json, "changed_since_saved", value->is_changed);
    if (value->python) {
        json_put_address(json, "python_object", value->python);
        json_put_string(json, "python_class", value->python_class);
    }
    if (value->is_unreadable)
        json_put_string(json, "cause", value->why_absent);
    json_end_object(json);
}

static void put_node_members(struct json *json, const struct graph *graph,
                             const struct graph_node *node)
{
    json_put_string(json, "name", node->name);
    if (node->leaf) {
        put_tensor(json, "leaf", tensor_at(graph, node->leaf));
    } else {
        json_put_unsigned(json, "sequence_nr", node->order);
        json_put_unsigned(json, "thread", node->thread);
    }
    if (node->wrapped)
        json_put_string(json, "wraps", node->wrapped);
    if (node->python)
        json_put_address(json, "python_object", node->python);
    json_begin_array(json, "next");
    for (size_t i = 0; i < node->next_count; i++) {
        json_begin_array(json, NULL);
        put_id(json, NULL, number_of(graph, node->next[i]));
        json_put_unsigned(json, NULL, node->next_outputs[i]);
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json, "saved");
    for (size_t i = 0; i < node->saved_count; i++)
        put_saved(json, graph, &node->saved[i]);
    json_end_array(json);
    if (node->saved_problem)
        json_put_string(json, "saved_incomplete", node->saved_problem);
}

static void put_counts(struct json *json, const struct graph *graph)
{
    json_begin_object(json, "counts");
    json_put_unsigned(json, "operations", graph->operation_count);
    json_put_unsigned(json, "unreadable_nodes", graph->counts.unreadable_nodes);
    json_put_unsigned(json, "leaves", graph->vertices.count - graph->operation_count);
    json_put_unsigned(json, "saved", graph->counts.saved);
    json_put_unsigned(json, "with_nan", graph->counts.with_nan);
    json_put_unsigned(json, "with_inf", graph->counts.with_infinity);
    json_put_unsigned(json, "freed", graph->counts.freed);
    json_put_unsigned(json, "packed", graph->counts.packed);
    json_put_unsigned(json, "unchecked", graph->counts.unchecked);
    json_end_object(json);
}

tpk_error *graph_add_json(const struct graph *graph, struct arena *arena, struct json *json)
{
    const bool *is_shown_leaf;
    TRY(find_shown_leaves(graph, arena, &is_shown_leaf));
    json_put_address(json, "address", graph->start.array);
    json_put_bool(json, "requires_grad", graph->start.requires_grad);
    json_begin_array(json, "nodes");
    for (size_t number = 1; number <= graph->vertices.count; number++) {
        const struct vertex *vertex = vertex_numbered(graph, number);
        if (number > graph->shown && !is_shown_leaf[number] && vertex != graph->first_nan)
            continue;
        json_begin_object(json, NULL);
        put_id(json, "id", number);
        json_put_address(json, "address", vertex->address);
        if (vertex->problem)
            json_put_string(json, "error", vertex->problem);
        else
            put_node_members(json, graph, &vertex->node);
        json_end_object(json);
    }
    json_end_array(json);
    put_counts(json, graph);
    put_id(json, "first_nan", graph->first_nan ? number_of(graph, graph->first_nan->address) : 0);
    json_put_string(json, "names_incomplete", graph->names_problem);
    return NULL;
}
