/* The graph in Graphviz's language, with arrows that point the way the forward pass went. */
#include "base/file.h"
#include "commands/graph/graph.h"

enum {
    MOST_SAVED = 12, /* in one box */
};

#define PLAIN "white"
#define LEAF "#dcebfa"
#define WITH_NAN "#f9c9c4"
#define GAP "#e4e4e4"

/* Graphviz gives meanings to quotes, backslashes and HTML's entities. */
static void add_label(struct text *out, const struct text *lines)
{
    text_add(out, "label=\"");
    for (const char *at = text_string(lines); *at; at++) {
        if (*at == '\n')
            text_add(out, "\\l");
        else if (*at == '&')
            text_add(out, "&amp;");
        else
            text_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    }
    text_add(out, "\\l\"");
    out->failed |= lines->failed;
}

static void add_box(struct text *out, const struct graph *graph, const struct vertex *vertex)
{
    const struct graph_node *node = &vertex->node;
    const struct graph_tensor *leaf = tensor_at(graph, node->leaf);
    AUTO_TEXT lines = {0};
    if (leaf) {
        add_tensor_name(&lines, leaf);
        text_add(&lines, "\n");
        add_tensor_state(&lines, leaf);
    } else {
        add_vertex_label(&lines, graph, vertex);
    }
    for (size_t i = 0; i < node->saved_count && i < MOST_SAVED; i++) {
        text_printf(&lines, "\n  %s: ", node->saved[i].name);
        add_saved_state(&lines, graph, &node->saved[i]);
    }
    if (node->saved_count > MOST_SAVED)
        text_printf(&lines, "\n  and %zu more", node->saved_count - MOST_SAVED);
    if (node->saved_problem)
        text_printf(&lines, "\n  <saved tensors may be missing: %s>", node->saved_problem);
    if (vertex == graph->first_nan)
        text_add(&lines, "\nthe earliest NaN that was found");
    bool holds_nan = leaf ? leaf->nans > 0 : vertex_holds_nan(graph, vertex);
    text_printf(out, "  n%zu [", number_of(graph, vertex->address));
    add_label(out, &lines);
    text_printf(out, ", fillcolor=\"%s\"%s];\n",
                holds_nan         ? WITH_NAN
                : leaf            ? LEAF
                : vertex->problem ? GAP
                                  : PLAIN,
                vertex == graph->first_nan ? ", penwidth=3" : "");
}

/* One box stands for all the operations that the limit leaves out. */
static void add_arrows(struct text *out, const struct graph *graph, size_t number)
{
    const struct graph_node *node = &vertex_numbered(graph, number)->node;
    for (size_t i = 0; i < node->next_count; i++) {
        size_t input = number_of(graph, node->next[i]);
        if (input > graph->shown && input <= graph->operation_count)
            text_printf(out, "  more -> n%zu;\n", number);
        else if (input)
            text_printf(out, "  n%zu -> n%zu;\n", input, number);
    }
}

tpk_error *graph_write_dot(const struct graph *graph, struct arena *arena, const char *path)
{
    const bool *is_shown_leaf;
    TRY(find_shown_leaves(graph, arena, &is_shown_leaf));
    AUTO_TEXT out = {0};
    text_add(&out, "digraph autograd {\n"
                   "  node [shape=box, style=filled, fontname=monospace, fontsize=10];\n");
    if (graph->shown < graph->operation_count)
        text_printf(&out, "  more [label=\"%zu earlier operations\", fillcolor=\"" GAP "\"];\n",
                    graph->operation_count - graph->shown);
    for (size_t number = 1; number <= graph->vertices.count; number++) {
        const struct vertex *vertex = vertex_numbered(graph, number);
        if (number <= graph->shown || is_shown_leaf[number] || vertex == graph->first_nan)
            add_box(&out, graph, vertex);
        if (number <= graph->shown)
            add_arrows(&out, graph, number);
    }
    text_add(&out, "}\n");
    TRY(text_check(&out));
    TRY(arena_check(arena));
    return file_write(path, out.data, out.length);
}
