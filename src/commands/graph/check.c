/* Looking for NaNs and infinities in the tensors of a graph. */
#include <string.h>

#include "commands/graph/graph.h"
#include "format/describe.h"

static void add_saturating(int64_t *sum, int64_t more)
{
    if (__builtin_add_overflow(*sum, more, sum))
        *sum = INT64_MAX;
}

static tpk_error *scan(const struct run *run, const tpk_tensor *tensor, struct graph_tensor *ret)
{
    tensor = tensor_unwrap(tensor);
    if (tensor_is_several(tensor)) {
        for (const struct part *part = tensor->parts; part; part = part->next)
            TRY(scan(run, part->tensor, ret));
        return NULL;
    }
    /* Integers are always finite. A dtype that we do not know is scanned so that it is refused. */
    struct tally tally = {0};
    if (tensor->dtype->kind == DTYPE_FLOAT || tensor->quantization || !tensor->dtype->size)
        TRY(tensor_stats(tensor, run->scan, &tally));
    add_saturating(&ret->nans, tally.nan);
    add_saturating(&ret->infinities, tally.inf);
    return target_confirm_reads(run->request->reader.target);
}

static tpk_error *examine_tensor(struct run *run, const struct framework *framework,
                                 struct graph_tensor *ret)
{
    AUTO_ARENA scratch = {0};
    struct reader reader = reader_for(&run->request->reader, framework);
    reader.arena = &scratch;
    const tpk_tensor *tensor;
    TRY(framework->arrays->open(&reader, ret->address, &tensor));
    TRY(arena_check(&scratch));
    if (!tensor->dtype)
        return error_new(TPK_CORRUPT, "it is undefined");
    struct text shape = {0};
    describe_shape(tensor, MAX_RANK, &shape);
    ret->shape = text_move(&shape, run->arena);
    ret->has_plain_shape = tensor->rank != NO_SHAPE;
    ret->dtype = arena_copy(run->arena, tensor->dtype->name);
    const char *device = tensor_attribute(tensor, "device");
    ret->device = device && strcmp(device, "cpu") != 0 ? arena_copy(run->arena, device) : NULL;
    TRY(arena_keep_cause(run->arena, scan(run, tensor, ret), &ret->why_unchecked));
    if (ret->why_unchecked)
        ret->nans = ret->infinities = 0;
    else
        run_add_caveats_of(run, tensor, true);
    return NULL;
}

static tpk_error *add_tensor(struct graph *graph, struct run *run,
                             const struct framework *framework, uint64_t address)
{
    if (!address || tensor_at(graph, address))
        return NULL;
    struct graph_tensor tensor = {.address = address};
    TRY(target_poll(run->request->reader.target, 0, 0));
    TRY(arena_keep_cause(run->arena, examine_tensor(run, framework, &tensor), &tensor.problem));
    target_forget_reads(run->request->reader.target);
    TRY(array_append(&graph->tensors, &tensor, 1, sizeof(tensor)));
    return map_put(&graph->tensor_numbers, address, graph->tensors.count);
}

static void count_saved(struct graph *graph, const struct saved_value *value)
{
    const struct graph_tensor *tensor = tensor_at(graph, value->array);
    graph->counts.saved++;
    if (value->is_unreadable || (tensor && (tensor->problem || tensor->why_unchecked)))
        graph->counts.unchecked++;
    else if (value->is_packed)
        graph->counts.packed++;
    else if (!tensor)
        graph->counts.freed++;
    graph->counts.with_nan += tensor && tensor->nans;
    graph->counts.with_infinity += tensor && tensor->infinities;
}

bool vertex_holds_nan(const struct graph *graph, const struct vertex *vertex)
{
    for (size_t i = 0; i < vertex->node.saved_count; i++) {
        const struct graph_tensor *tensor = tensor_at(graph, vertex->node.saved[i].array);
        if (tensor && tensor->nans)
            return true;
    }
    return false;
}

tpk_error *graph_check(struct graph *graph, struct run *run, const struct framework *framework)
{
    FOR_EACH (const struct vertex, vertex, &graph->vertices) {
        const struct graph_node *node = &vertex->node;
        graph->counts.unreadable_nodes += vertex->problem != NULL;
        graph->counts.doubtful_nodes += node->saved_problem != NULL;
        for (size_t i = 0; i < node->saved_count; i++) {
            TRY(add_tensor(graph, run, framework, node->saved[i].array));
            count_saved(graph, &node->saved[i]);
        }
        if (vertex_holds_nan(graph, vertex))
            graph->first_nan = vertex;
        TRY(add_tensor(graph, run, framework, node->leaf));
        const struct graph_tensor *leaf = tensor_at(graph, node->leaf);
        graph->counts.unchecked_leaves += leaf && (leaf->problem || leaf->why_unchecked);
        graph->counts.leaves_with_nan += leaf && leaf->nans;
    }
    return NULL;
}
