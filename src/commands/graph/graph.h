/* The graph behind one tensor, as the `graph` command has read it. */
#pragma once

#include "base/map.h"
#include "commands/command.h"

/* A leaf, or a tensor that a node has saved. */
struct graph_tensor {
    uint64_t address;
    const char *name;    /* or NULL */
    const char *problem; /* set if it cannot be decoded; nothing below is known then */
    const char *dtype, *shape;
    const char *device; /* NULL for the CPU */
    bool has_plain_shape;
    const char *why_unchecked; /* set if its values were not scanned */
    int64_t nans, infinities;
};

struct vertex {
    uint64_t address;
    const char *problem; /* set if the node cannot be read; `node` is empty then */
    struct graph_node node;
};

struct graph {
    struct graph_start start;
    const char *title; /* the dtype and shape of the tensor that was asked about */

    /* The start, then the other operations from the latest to the earliest, then the nodes that
     * could not be read, and last those that accumulate a leaf's gradient. */
    struct array vertices;
    size_t operation_count; /* all but the last kind */
    bool spans_threads;     /* so that only their edges tell which of two nodes is earlier */
    struct array tensors;
    struct map vertex_numbers, tensor_numbers; /* from an address to a place, counted from 1 */

    size_t shown; /* how many of the operations */
    const struct vertex *first_nan;
    const char *names_problem;
    struct {
        size_t unreadable_nodes, doubtful_nodes; /* the second have a saved_problem */
        size_t saved, freed, packed, unchecked, with_nan, with_infinity; /* of the saved values */
        size_t unchecked_leaves, leaves_with_nan;
    } counts;
};

static inline const struct vertex *vertex_numbered(const struct graph *graph, size_t number)
{
    return (const struct vertex *)graph->vertices.items + number - 1;
}

/* Gives 0 for the address 0. */
static inline size_t number_of(const struct graph *graph, uint64_t node)
{
    return node ? map_get(&graph->vertex_numbers, node) : 0;
}

/* Gives NULL for the address 0. */
static inline const struct graph_tensor *tensor_at(const struct graph *graph, uint64_t array)
{
    uint64_t number = array ? map_get(&graph->tensor_numbers, array) : 0;
    return number ? (const struct graph_tensor *)graph->tensors.items + number - 1 : NULL;
}

/* ---- walk.c ---- */

/* Reads every node that graph->start leads to. `reader` is the framework's own. */
tpk_error *graph_walk(struct graph *graph, const struct graph_source *source,
                      const struct reader *reader);

/* ---- check.c ---- */

/* Describes and scans the leaves and the saved tensors, and fills in the counts and first_nan. */
tpk_error *graph_check(struct graph *graph, struct run *run, const struct framework *framework);
bool vertex_holds_nan(const struct graph *graph, const struct vertex *vertex);

/* ---- labels.c: the phrases that the text and the drawing share ---- */

/* Adds "#3 MulBackward0". */
void add_vertex_label(struct text *out, const struct graph *graph, const struct vertex *vertex);
/* Adds its name, or else its address. */
void add_tensor_name(struct text *out, const struct graph_tensor *tensor);
/* Adds "float32[2, 3]  2 NaN", or a cause. */
void add_tensor_state(struct text *out, const struct graph_tensor *tensor);
/* Adds the same for a saved value, which may be absent. */
void add_saved_state(struct text *out, const struct graph *graph, const struct saved_value *value);

/* Gives a flag for each vertex number, which is set for a leaf that a shown operation uses or that
 * holds a NaN. */
tpk_error *find_shown_leaves(const struct graph *graph, struct arena *arena, const bool **ret);

/* ---- text.c, json.c and dot.c ---- */

/* `is_full` lifts the bound on the inputs and saved tensors of one node. */
tpk_error *graph_add_listing(const struct graph *graph, bool is_full, struct arena *arena,
                             struct text *out);
/* Adds the totals, the gaps, and the earliest node with a NaN, each after a newline. */
void graph_add_findings(const struct graph *graph, struct text *out);
tpk_error *graph_add_json(const struct graph *graph, struct arena *arena, struct json *json);
tpk_error *graph_write_dot(const struct graph *graph, struct arena *arena, const char *path);
