/* PyTorch's enums, by the names that its users know. Values come from the layout. */
#pragma once

#include "frameworks/torch/build/build.h"
#include "tensor/dtype.h"

/* A dtype that is newer than we are gets its enumerator's name and size 0. */
tpk_error *torch_dtype(const struct layout *layout, uint64_t scalar_type, struct arena *arena,
                       const struct dtype **ret);

/* Such as "cpu" or "cuda:0". */
tpk_error *torch_device(struct torch_build *build, int64_t type, int64_t index, struct arena *arena,
                        const char **ret);

/* "SparseCsr" as "sparse_csr": Python's names for layouts and memory formats. */
const char *torch_snake_case(const char *enumerator, struct arena *arena);

/* As PyTorch prints it: "DispatchKeySet(CPU, AutogradCPU)". */
const char *torch_key_set(const struct layout *layout, uint64_t keys, struct arena *arena);

/* The bit of a functionality, such as "Conjugate", in a DispatchKeySet; 0 if there is none. */
uint64_t torch_key_bit(const struct layout *layout, const char *name);
/* The name of the functionality at a bit number; NULL for a backend's bit or an unused one. */
const char *torch_key_at(const struct layout *layout, int bit);
