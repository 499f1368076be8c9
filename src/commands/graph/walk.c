/* Reading all the nodes of a graph, and putting them in order. */
#include <stdlib.h>

#include "commands/graph/graph.h"

enum {
    NODES_BETWEEN_POLLS = 256,
};

static tpk_error *add_vertex(struct graph *graph, uint64_t address)
{
    if (!address || number_of(graph, address))
        return NULL;
    TRY(ARRAY_PUSH(&graph->vertices, struct vertex, .address = address));
    return map_put(&graph->vertex_numbers, address, graph->vertices.count);
}

static int compare(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static uint64_t section_of(const struct vertex *vertex)
{
    return vertex->node.leaf ? 2 : vertex->problem ? 1 : 0;
}

static int latest_first(const void *left, const void *right, void *spans_threads)
{
    const struct vertex *a = left, *b = right;
    int order = compare(section_of(a), section_of(b));
    /* Each thread numbers its nodes by itself. */
    if (!order && *(const bool *)spans_threads)
        order = compare(b->node.height, a->node.height);
    order = order ? order : compare(b->node.order, a->node.order);
    return order ? order : compare(a->address, b->address);
}

/* Leaves have no order of their own, so they take that of their first use. */
static void order_leaves(struct graph *graph)
{
    struct vertex *vertices = graph->vertices.items;
    FOR_EACH (struct vertex, vertex, &graph->vertices)
        if (vertex->node.leaf)
            vertex->node.order = vertex->node.height = 0;
    FOR_EACH (struct vertex, vertex, &graph->vertices) {
        for (size_t i = 0; i < vertex->node.next_count; i++) {
            size_t number = number_of(graph, vertex->node.next[i]);
            struct graph_node *used = number ? &vertices[number - 1].node : NULL;
            if (used && used->leaf && used->order < vertex->node.order)
                used->order = vertex->node.order;
        }
    }
}

static tpk_error *sort_vertices(struct graph *graph)
{
    struct vertex *vertices = graph->vertices.items;
    FOR_EACH (struct vertex, vertex, &graph->vertices) {
        graph->operation_count += !vertex->node.leaf;
        graph->spans_threads |=
            section_of(vertex) == 0 && vertex->node.thread != vertices[0].node.thread;
    }
    if (vertices[0].node.leaf)
        return error_new(TPK_CORRUPT, "its grad_fn is the node of a leaf");
    order_leaves(graph);
    qsort_r(vertices + 1, graph->vertices.count - 1, sizeof(*vertices), latest_first,
            &graph->spans_threads);
    for (size_t i = 0; i < graph->vertices.count; i++)
        TRY(map_put(&graph->vertex_numbers, vertices[i].address, i + 1));
    return NULL;
}

tpk_error *graph_walk(struct graph *graph, const struct graph_source *source,
                      const struct reader *reader)
{
    TRY(add_vertex(graph, graph->start.node));
    /* The array is the queue too. */
    for (size_t i = 0; i < graph->vertices.count; i++) {
        if (i % NODES_BETWEEN_POLLS == 0)
            TRY(target_poll(reader->target, 0, 0));
        struct vertex *vertex = (struct vertex *)graph->vertices.items + i;
        TRY(arena_keep_cause(reader->arena,
                             source->read_node(reader, vertex->address, &vertex->node),
                             &vertex->problem));
        const uint64_t *next = vertex->node.next;
        for (size_t edge = 0, count = vertex->node.next_count; edge < count; edge++)
            TRY(add_vertex(graph, next[edge]));
    }
    TRY(target_confirm_reads(reader->target));
    return graph->vertices.count ? sort_vertices(graph) : NULL;
}
