/* Objects as the lazy trees that IDEs unfold. No node has more than 1000 children, since some
 * clients never ask for more; a longer run of items is split into ranges. */
#pragma once

#include "object/object.h"

/* The items that a node such as "[0..999]" stands for. A count of 0 means the whole object. */
struct tree_range {
    int64_t first, count;
};

/* Replaces *object with one of its children. A step of 0 or more is the number of an item. The
 * steps -1, -2 and so on are a tensor's first part, its second part and so on. */
tpk_error *tree_step(struct object *object, int64_t step);
/* Turns an index that the user typed, where -1 is the last item, into a step for tree_step. Fails
 * if the index is out of range. */
tpk_error *tree_index(const struct object *object, int64_t index, int64_t *step);

/* Returns how many children an IDE sees: the items or ranges, and then the lines of metadata. */
int64_t tree_child_count(const struct object *object, struct tree_range range);

/* Adds a line for each of some children. Its fields are separated by tabs: the name, then one of
 *   text TEXT              step STEP              range FIRST COUNT      impl ADDRESS
 *   lvalue PLACE           rvalue CTYPE HEXBYTES  foreign TYPE ADDRESS
 * A PLACE is CTYPE ADDRESS, and then, while threads are running, the HEXBYTES that were confirmed
 * to be there. An rvalue is followed by a PLACE if only newer debuggers know its real type.
 * A tensor's statistics draw on `scan_budget`, which is as in struct tpk_print_options. */
tpk_error *tree_list_children(const struct object *object, struct tree_range range, int64_t first,
                              int64_t count, int64_t *scan_budget, struct text *out);
/* Adds lines as tree_list_children does, but for the items alone, with neither metadata nor
 * ranges. */
tpk_error *tree_list_items(const struct object *object, int64_t first, int64_t count,
                           struct text *out);

/* Adds the long text of a tensor's row: its summary, and its values if they fit on one line. */
tpk_error *tree_describe_row(const tpk_tensor *row, const struct tpk_print_options *options,
                             struct text *out);
