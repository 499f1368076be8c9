/* graph: the autograd graph behind a tensor, with what its nodes have saved. */
#include "commands/graph/graph.h"

#include "commands/numbers.h"
#include "format/describe.h"
#include "holders/paths.h"

enum {
    LISTED_BY_DEFAULT = 40,
    DRAWN_BY_DEFAULT = 2000, /* Graphviz takes minutes for many more */
    MOST_DIMS_IN_TITLE = 8,
};

static tpk_error *parse(tpk_invocation *invocation)
{
    int64_t *limit = invocation->details = ARENA_NEW(&invocation->arena, int64_t, 1);
    if (!limit)
        return error_no_memory();
    if (has_option(invocation, OPTION_FULL) || has_option(invocation, OPTION_JSON))
        *limit = -1;
    else
        *limit = invocation->word ? DRAWN_BY_DEFAULT : LISTED_BY_DEFAULT;
    if (!has_option(invocation, OPTION_LIMIT))
        return NULL;
    TRY(parse_integer(invocation->front_end, invocation->options[OPTION_LIMIT], limit));
    /* In gdb, -1 is the usual way to say "no limit". */
    return *limit < 0 && !invocation->front_end ? usage_mistake(invocation, "the limit is negative")
                                                : NULL;
}

/* Gives each tensor the name that `list` has for it. */
static tpk_error *name_tensors(struct run *run, struct graph *graph)
{
    if (run->request->reader.target->is_distant && !run->took_census)
        return error_new(TPK_INVALID, "the heap of a remote target takes too long to search");
    TRY(run_take_census(run, false));
    TRY(run_find_holders(run, NULL));
    const struct inventory *inventory = &run->census.inventory;
    FOR_EACH (struct graph_tensor, tensor, &graph->tensors) {
        const struct entry *entry = ARRAY_FIND(&inventory->entries, struct entry, tensor->address);
        struct path path = {0};
        if (entry && !entry->names && entry->holder)
            TRY(holder_path(&run->holders, entry->holder, &path));
        tensor->name = entry && entry->names ? entry->names->text
                       : path.is_expression  ? path.text
                                             : NULL;
    }
    graph->names_problem =
        inventory->names_problem ? inventory->names_problem : inventory->incomplete;
    return NULL;
}

static tpk_error *find_start(struct run *run, struct graph *graph, const struct framework **ret)
{
    const tpk_tensor *tensor;
    TRY(run_tensor(run, 0, &tensor));
    const struct framework *framework = tensor->family->framework;
    if (!framework || !framework->graph)
        return error_new(TPK_INVALID, "%s has no autograd graph", tensor->family->name);
    if (tensor->is_slice)
        return error_new(TPK_INVALID, "a slice has no graph of its own; name the whole tensor");
    struct reader reader = reader_for(&run->request->reader, framework);
    TRY(framework->graph->start_of(&reader, tensor, &graph->start));
    if (graph->start.remark)
        run_add_caveat(run, (struct caveat){.text = graph->start.remark, .opens_the_text = true});
    struct text title = {0};
    text_printf(&title, "%s%s", tensor->dtype->name, tensor->rank == NO_SHAPE ? " " : "");
    describe_shape(tensor, MOST_DIMS_IN_TITLE, &title);
    graph->title = text_move(&title, run->arena);
    *ret = framework;
    return NULL;
}

static tpk_error *compute(struct run *run, void *result)
{
    struct graph *graph = result;
    const struct framework *framework = NULL;
    TRY(find_start(run, graph, &framework));
    struct reader reader = reader_for(&run->request->reader, framework);
    TRY(graph_walk(graph, framework->graph, &reader));
    TRY(graph_check(graph, run, framework));
    if (graph->tensors.count)
        TRY(arena_keep_cause(run->arena, name_tensors(run, graph), &graph->names_problem));
    TRY(target_poll(reader.target, READING_IS_OVER, READING_IS_OVER));

    int64_t limit = *(const int64_t *)run->invocation->details;
    bool is_limited = limit >= 0 && (size_t)limit < graph->operation_count;
    graph->shown = is_limited ? (size_t)limit : graph->operation_count;
    run->outcome.is_partial = graph->counts.unreadable_nodes || graph->counts.doubtful_nodes ||
                              graph->counts.unchecked || graph->counts.unchecked_leaves;
    const char *path = run->invocation->word;
    if (path && !graph->start.node)
        return error_new(TPK_INVALID, "the tensor has no grad_fn, so there is no graph to draw");
    return path ? graph_write_dot(graph, run->arena, path) : NULL;
}

static tpk_error *add_text(struct run *run, const void *result, struct text *out)
{
    const struct graph *graph = result;
    if (!graph->start.node) {
        text_printf(out, "This %s has no graph: it %s.", graph->title,
                    graph->start.requires_grad ? "is a leaf" : "does not require a gradient");
        return NULL;
    }
    if (!run->invocation->word)
        TRY(graph_add_listing(graph, has_option(run->invocation, OPTION_FULL), run->arena, out));
    else if (graph->shown < graph->operation_count)
        text_printf(out, "Wrote the last %zu operations to %s; -limit N or -full writes more.",
                    graph->shown, run->invocation->word);
    else
        text_printf(out, "Wrote the graph of %s to %s.", graph->title, run->invocation->word);
    for (const struct caveat *caveat = run->caveats; caveat; caveat = caveat->next)
        if (!caveat->opens_the_text)
            text_printf(out, "\n<%s>", caveat->text);
    graph_add_findings(graph, out);
    return NULL;
}

static tpk_error *add_json(struct run *run, const void *result, struct json *json)
{
    if (run->invocation->word)
        json_put_string(json, "file", run->invocation->word);
    return graph_add_json(result, run->arena, json);
}

static void release(void *result)
{
    struct graph *graph = result;
    array_free(&graph->vertices);
    array_free(&graph->tensors);
    map_free(&graph->vertex_numbers);
    map_free(&graph->tensor_numbers);
}

const struct command graph_command = {
    .gdb_name = "tensor graph",
    .program_name = "graph",
    .summary = "Show the autograd graph behind a tensor, and where its first NaN is.",
    .operands = "EXP [FILE.dot]",
    .help =
        "\nLists the operations from the last to the first, each with its inputs and the"
        "\ntensors that it has saved for backward(). A FILE that ends in .dot or .gv gets"
        "\nthe graph for Graphviz instead. -limit N lists the last N operations, and -full all.",
    .options = WITH(JSON) | WITH(FULL) | WITH(LIMIT),
    .pattern = TENSOR_AND_DRAWING,
    .searches_heap = true,
    .parse = parse,
    .result_size = sizeof(struct graph),
    .compute = compute,
    .add_text = add_text,
    .add_json = add_json,
    .release = release,
};
