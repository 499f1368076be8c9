/* Where the values of a strided tensor are, if they are anywhere that can be read. */
#pragma once

#include "frameworks/torch/tensor/decode.h"

/* Reads a live StorageImpl, and notes its facts in `tensor` unless that is NULL. */
tpk_error *torch_read_storage(struct decoder *decoder, uint64_t address, tpk_tensor *tensor,
                              struct record *storage);

/* These set where the values of a tensor are, or the reason why they cannot be read. Its shape and
 * strides must be set. The first uses the TensorImpl's own storage and offset, and the second those
 * that are given. Only fatal errors are returned. */
tpk_error *torch_locate_values(struct decoder *decoder, const struct record *impl,
                               struct torch_tensor *tensor);
tpk_error *torch_locate_in(struct decoder *decoder, const struct record *storage, int64_t offset,
                           struct torch_tensor *tensor);
