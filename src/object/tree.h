/* Objects as the lazy trees that IDEs unfold. No node has more than 1000 children, since some
 * clients never ask for more; a longer run of items is split into ranges. */
#pragma once

#include "object/object.h"

/* The items of an object that a range node stands for; a count of 0 is the object itself. */
struct tree_range {
    int64_t first, count;
};

/* Goes to a child: item `step`, or for a negative step a tensor's part number -1 - step. */
tpk_error *tree_step(struct object *object, int64_t step);
/* The same for an index that the user typed, where -1 is the last item. Gives the step taken. */
tpk_error *tree_index(const struct object *object, int64_t index, int64_t *step);

int64_t tree_child_count(const struct object *object, struct tree_range range);

/* Adds a line for each of some children. Its fields are separated by tabs: the name, then one of
 *   text TEXT              step STEP              range FIRST COUNT      impl ADDRESS
 *   lvalue CTYPE ADDRESS   rvalue CTYPE HEXBYTES  foreign TYPE ADDRESS */
tpk_error *tree_list_children(const struct object *object, struct tree_range range, int64_t first,
                              int64_t count, struct text *out);
/* The same for items alone, with neither metadata nor ranges. */
tpk_error *tree_list_items(const struct object *object, int64_t first, int64_t count,
                           struct text *out);

/* The text of a tensor's row: its summary, and the values if they make one line. */
tpk_error *tree_describe_row(const tpk_tensor *row, const struct tpk_print_options *options,
                             struct text *out);
