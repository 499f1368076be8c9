/* PyTorch's enums, by the names that its users know. Values come from the layout. */
#pragma once

#include "frameworks/torch/build/build.h"
#include "tensor/dtype.h"

/* Gives the dtype for a value of c10::ScalarType. One that tensorpeek does not know gets its
 * enumerator's name and size 0, so that its values are not read. */
tpk_error *torch_dtype(const struct layout *layout, uint64_t scalar_type, struct arena *arena,
                       const struct dtype **ret);

/* Gives the name of a device, such as "cpu" or "cuda:0". */
tpk_error *torch_device(struct torch_build *build, int64_t type, int64_t index, struct arena *arena,
                        const char **ret);

/* Turns "SparseCsr" into "sparse_csr", which is how Python names layouts and memory formats. */
const char *torch_snake_case(const char *enumerator, struct arena *arena);

/* Returns a set of dispatch keys as PyTorch prints it: "DispatchKeySet(CPU, AutogradCPU)". */
const char *torch_key_set(const struct layout *layout, uint64_t keys, struct arena *arena);

/* A DispatchKeySet has a bit for each backend, and one for each functionality, such as "Conjugate".
 * Returns the mask of a functionality's bit, or 0 if this build has none of that name. */
uint64_t torch_key_bit(const struct layout *layout, const char *name);
/* Returns the name of the functionality at a bit number, or NULL for a backend's bit or an unused
 * one. */
const char *torch_key_at(const struct layout *layout, int bit);
