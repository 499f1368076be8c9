/* The names of tensors in modules: those of torch::nn, of Python's torch.nn and of TorchScript. */
#pragma once

#include "frameworks/inventory.h"
#include "frameworks/torch/tensor/decode.h"

/* Appends the words by which modules are found in the heap. */
tpk_error *add_module_words(const struct decoder *decoder, struct array *words);
/* Gives the inventory's entries their dotted names. `hits` are the places where the search found a
 * word, and must be sorted. */
tpk_error *name_entries(struct decoder *decoder, struct inventory *inventory,
                        const struct array *hits);
