/* From the address of a TensorImpl to a tensor, checking everything on the way. */
#pragma once

#include "target/rtti.h"
#include "tensor/tensor.h"
#include "torch/build.h"

struct torch_tensor {
    tpk_tensor base;
    uint64_t impl;
    const char *kind; /* NULL for a plain dense tensor */
    const char *device;
    uint64_t keys;
    bool has_version;
    uint32_t version;

    const char *autograd_problem; /* if set, what follows is unknown */
    bool requires_grad;
    const char *grad_fn;    /* qualified, if it is a C++ class; NULL for a leaf */
    bool grad_fn_is_remark; /* it says why the name is unknown */
    uint64_t grad;
};

/* One request to decode a tensor, with all the tensors that it leads to. */
struct decoder {
    struct torch_build *build;
    struct target *target;
    const struct layout *layout;
    struct arena *arena;
    int depth;
};

extern const struct family torch_family;

static inline const struct torch_tensor *as_torch(const tpk_tensor *tensor)
{
    return (const struct torch_tensor *)tensor;
}

/* The result lives in the decoder's arena. */
tpk_error *torch_decode(struct decoder *decoder, uint64_t impl, struct torch_tensor **ret);

/* Reads a TensorImpl that is alive and not the undefined one. */
tpk_error *torch_read_impl(struct decoder *decoder, uint64_t impl, struct record *ret);

/* Checks by RTTI that there is an object of a class, or of one derived from it. `ret` may be NULL.
 */
tpk_error *expect_class(struct target *target, uint64_t address, const char *name,
                        const struct cxx_class **ret);
