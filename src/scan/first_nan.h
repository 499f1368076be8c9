/* Finding where the first NaN of a block is. */
#pragma once

#include "scan/blocks.h"
#include "scan/decode.h"

/* Lowers *position to that of the block's earliest NaN, if the block has one before it. */
void find_first_nan(const struct block *block, const struct walk *walk,
                    const struct value_decoder *decoder, int64_t *position);
