/* The names of a named tensor's dimensions. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

/* Gives the text of a Dimname's symbol, which is "*" for a dimension with no name. The layout must
 * have PART_NAMED. Fails with TPK_NOT_FOUND or TPK_CORRUPT if the symbol is no dimension's name. */
tpk_error *torch_dim_name(struct decoder *decoder, uint64_t symbol, const char **ret);

/* Adds the attribute "names" if the tensor has any. Only fatal errors are returned. */
tpk_error *torch_read_names(struct decoder *decoder, struct torch_tensor *tensor);
