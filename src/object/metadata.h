/* The children that follow a tensor's rows in an IDE: its parts and gradient, its attributes, and
 * its statistics. A row has none of them. */
#pragma once

#include "tensor/tensor.h"

static inline bool has_rows(const tpk_tensor *tensor)
{
    return tensor->values != VALUES_UNKNOWN && tensor->dtype->kind != DTYPE_OPAQUE;
}

/* Whether its parts are numbered, as a nested tensor's are. They then take the place of rows. */
static inline bool parts_are_items(const tpk_tensor *tensor)
{
    return tensor->parts && tensor->parts->name[0] == '[';
}

int64_t metadata_count(const tpk_tensor *tensor);
/* Adds the lines of those in [first, end), as tree_list_children does. */
tpk_error *metadata_list(const tpk_tensor *tensor, int64_t first, int64_t end, int64_t *scan_budget,
                         struct text *out);
