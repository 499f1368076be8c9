/* The names of a named tensor's dimensions. */
#pragma once

#include "torch/decode.h"

/* Adds the attribute "names" if the tensor has any. Only fatal errors are returned. */
tpk_error *torch_read_names(struct decoder *decoder, struct torch_tensor *tensor);
