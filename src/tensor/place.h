/* Deciding from where a tensor's values are read: the host, a device, a core or a mapped file. */
#pragma once

#include "target/device.h"
#include "tensor/tensor.h"

/* For a tensor with its data and strides set. `device` is as its library names it ("cpu",
 * "cuda:0"), or NULL if that does not say. Sets its values, or the reason why it has none; only
 * fatal errors are returned. */
tpk_error *tensor_place(tpk_tensor *tensor, const char *device);

/* These attributes hold for its slices too. */
void tensor_add_device(tpk_tensor *tensor, const char *device);
void tensor_add_memory(tpk_tensor *tensor, const char *kind);
/* Says that nothing keeps its memory alive, so that its values may be those of freed memory. */
void tensor_mark_borrowed(tpk_tensor *tensor);

#define DEVICE_CAVEAT "queued kernels may not have written these values yet"
