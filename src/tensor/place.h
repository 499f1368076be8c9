/* Deciding from where a tensor's values are read: the host, a device, a core or a mapped file. */
#pragma once

#include "target/device.h"
#include "tensor/tensor.h"

/* Sets where the tensor's values are read from, or the reason why they cannot be read. Its data and
 * strides must be set. `device` is as its library names it ("cpu", "cuda:0"), or NULL if the
 * library does not say. Only fatal errors are returned. */
tpk_error *tensor_place(tpk_tensor *tensor, const char *device);

/* These add the attributes "device" and "memory", which the tensor's slices inherit. */
void tensor_add_device(tpk_tensor *tensor, const char *device);
void tensor_add_memory(tpk_tensor *tensor, const char *kind);
/* Says that nothing keeps its memory alive, so that its values may be those of freed memory. */
void tensor_mark_borrowed(tpk_tensor *tensor);

#define DEVICE_CAVEAT "queued kernels may not have written these values yet"
