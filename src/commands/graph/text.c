/* The graph as text: a line for each operation, which names its inputs as a call would. */
#include "commands/graph/graph.h"

enum {
    MOST_OF_ONE_NODE = 12, /* inputs, or saved tensors */
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void add_inputs(struct text *out, const struct graph *graph, const struct graph_node *node,
                       size_t most)
{
    text_add(out, "(");
    for (size_t i = 0; i < node->next_count && i < most; i++) {
        size_t number = number_of(graph, node->next[i]);
        text_add(out, i ? ", " : "");
        if (number > graph->operation_count)
            add_tensor_name(out, tensor_at(graph, vertex_numbered(graph, number)->node.leaf));
        else if (number)
            text_printf(out, "#%zu", number);
        else
            text_add(out, "-");
    }
    if (node->next_count > most)
        text_printf(out, ", and %zu more", node->next_count - most);
    text_add(out, ")");
}

/* Beyond `most`, only the first that holds a NaN is shown. */
static void add_saved(struct text *out, const struct graph *graph, const struct graph_node *node,
                      size_t most)
{
    size_t left_out = 0;
    bool has_shown_nan = false;
    for (size_t i = 0; i < node->saved_count; i++) {
        const struct graph_tensor *tensor = tensor_at(graph, node->saved[i].array);
        bool holds_nan = tensor && tensor->nans;
        if (i >= most && (!holds_nan || has_shown_nan)) {
            left_out++;
            continue;
        }
        has_shown_nan |= holds_nan;
        text_printf(out, "\n      %s = ", node->saved[i].name);
        if (tensor) {
            add_tensor_name(out, tensor);
            text_add(out, "  ");
        }
        add_saved_state(out, graph, &node->saved[i]);
    }
    if (left_out)
        text_printf(out, "\n      and %zu more", left_out);
    if (node->saved_problem)
        text_printf(out, "\n      <saved tensors may be missing: %s>", node->saved_problem);
}

static void add_operation(struct text *out, const struct graph *graph, const struct vertex *vertex,
                          size_t most)
{
    text_add(out, "\n");
    add_vertex_label(out, graph, vertex);
    if (!vertex->problem)
        add_inputs(out, graph, &vertex->node, most);
    add_saved(out, graph, &vertex->node, most);
}

static tpk_error *add_leaves(struct text *out, const struct graph *graph, size_t most,
                             struct arena *arena)
{
    const bool *is_shown;
    TRY(find_shown_leaves(graph, arena, &is_shown));
    AUTO_TEXT cells = {0};
    size_t count = 0;
    for (size_t number = graph->operation_count + 1; number <= graph->vertices.count; number++) {
        if (!is_shown[number] || ++count > most)
            continue;
        const struct graph_tensor *leaf =
            tensor_at(graph, vertex_numbered(graph, number)->node.leaf);
        text_add(&cells, cells.length ? "\n      " : "      ");
        add_tensor_name(&cells, leaf);
        text_add(&cells, "\t");
        add_tensor_state(&cells, leaf);
    }
    text_add(out, cells.length ? "\nLeaves:\n" : "");
    text_add_table(out, text_string(&cells));
    if (count > most)
        text_printf(out, "\n      and %zu more", count - most);
    return text_check(&cells);
}

tpk_error *graph_add_listing(const struct graph *graph, bool is_full, struct arena *arena,
                             struct text *out)
{
    size_t most = is_full ? SIZE_MAX : MOST_OF_ONE_NODE;
    text_printf(out, "The graph of %s, from the last operation to the first:", graph->title);
    for (size_t number = 1; number <= graph->shown; number++)
        add_operation(out, graph, vertex_numbered(graph, number), most);
    if (graph->shown < graph->operation_count)
        text_printf(out, "\n... and %zu more; -limit N or -full shows them.",
                    graph->operation_count - graph->shown);
    return add_leaves(out, graph, is_full ? SIZE_MAX : 2 * graph->shown + most, arena);
}

static void add_count(struct text *out, size_t count, const char *what)
{
    if (count)
        text_printf(out, ", %zu %s", count, what);
}

static void add_totals(struct text *out, const struct graph *graph)
{
    size_t leaves = graph->vertices.count - graph->operation_count;
    text_printf(out, "\n%zu operation%s; %zu %s", graph->operation_count,
                plural(graph->operation_count), leaves, leaves == 1 ? "leaf" : "leaves");
    add_count(out, graph->counts.leaves_with_nan, "with NaN");
    add_count(out, graph->counts.unchecked_leaves, "unchecked");
    text_printf(out, "; %zu saved tensor%s", graph->counts.saved, plural(graph->counts.saved));
    add_count(out, graph->counts.with_nan, "with NaN");
    add_count(out, graph->counts.with_infinity, "with Inf");
    add_count(out, graph->counts.freed, "freed by backward()");
    add_count(out, graph->counts.packed, "packed by hooks");
    add_count(out, graph->counts.unchecked, "unchecked");
    text_add(out, ".");
}

/* Each kind of gap is named by its first case, since the listing may not reach that far. */
static void add_gaps(struct text *out, const struct graph *graph)
{
    const char *unreadable = NULL, *doubtful = NULL, *unchecked = NULL;
    FOR_EACH (const struct vertex, vertex, &graph->vertices) {
        unreadable = unreadable ? unreadable : vertex->problem;
        doubtful = doubtful ? doubtful : vertex->node.saved_problem;
        for (size_t i = 0; i < vertex->node.saved_count && !unchecked; i++)
            if (vertex->node.saved[i].is_unreadable)
                unchecked = vertex->node.saved[i].why_absent;
    }
    FOR_EACH (const struct graph_tensor, tensor, &graph->tensors)
        if (!unchecked)
            unchecked = tensor->problem ? tensor->problem : tensor->why_unchecked;
    if (unreadable)
        text_printf(out, "\nThe graph is cut at %zu node%s that cannot be read: %s.",
                    graph->counts.unreadable_nodes, plural(graph->counts.unreadable_nodes),
                    unreadable);
    if (doubtful)
        text_printf(out, "\nSaved tensors may be missing from %zu node%s: %s.",
                    graph->counts.doubtful_nodes, plural(graph->counts.doubtful_nodes), doubtful);
    if (unchecked)
        text_printf(out, "\nSome values were not checked: %s.", unchecked);
    if (graph->names_problem)
        text_printf(out, "\nNames may be missing: %s.", graph->names_problem);
}

static void add_verdict(struct text *out, const struct graph *graph)
{
    size_t unseen = graph->counts.freed + graph->counts.packed + graph->counts.unchecked;
    bool saw_all = !unseen && !graph->counts.unreadable_nodes && !graph->counts.doubtful_nodes;
    if (graph->first_nan) {
        text_printf(out, "\nThe earliest node whose saved tensors hold a NaN%s%s:",
                    saw_all ? "" : ", of those that were checked",
                    graph->spans_threads ? " (by depth, since several threads made the graph)"
                                         : "");
        add_operation(out, graph, graph->first_nan, MOST_OF_ONE_NODE);
    } else if (saw_all) {
        text_add(out, "\nNo saved tensor holds a NaN.");
    } else if (unseen < graph->counts.saved) {
        text_add(out, "\nNo saved tensor that was checked holds a NaN.");
    } else {
        text_add(out, "\nNo saved tensor could be checked for NaNs.");
    }
}

void graph_add_findings(const struct graph *graph, struct text *out)
{
    add_totals(out, graph);
    add_gaps(out, graph);
    add_verdict(out, graph);
}
