/* From the address of a TensorImpl to a tensor, checking everything on the way. */
#pragma once

#include "frameworks/reader.h"
#include "frameworks/torch/build/build.h"
#include "target/rtti.h"
#include "tensor/tensor.h"

/* How far a tensor was decoded, and as what. */
enum form {
    FORM_DENSE,
    FORM_UNDECODED, /* only its kind and what is certain are known */
    FORM_COO,
    FORM_COMPRESSED,
    FORM_QUANTIZED,
    FORM_NESTED,
    FORM_FUNCTIONAL,
    FORM_BATCHED,
    FORM_GRAD_TRACKING,
};

/* The neutral description of a tensor, followed by what only PyTorch's code needs. */
struct torch_tensor {
    tpk_tensor base;
    /* The addresses of its TensorImpl and its StorageImpl. The second is 0 if it has none. */
    uint64_t impl, storage;
    enum form form;
    const char *kind; /* NULL for a plain dense tensor */
    uint64_t scalar_type;
    const int64_t *strides; /* in elements; NULL if it has none that mean anything */
    uint64_t sizes_address, strides_address; /* in the debuggee; may be 0 */
    uint64_t data_ptr;                       /* if has_data_ptr; it may point to a device */
    bool has_data_ptr, contiguous, is_wrapper;
    const char *device;
    uint64_t keys;
    bool has_version;
    uint32_t version;

    const char *autograd_problem; /* if set, what follows is unknown */
    bool requires_grad;
    const char *grad_fn;    /* with its namespaces, if it is a C++ class; NULL for a leaf */
    bool grad_fn_is_remark; /* grad_fn is not a name, but says why the name is unknown */
    uint64_t grad;
    uint64_t view_base; /* the tensor that autograd knows it to be a view of; or 0 */
};

/* One request to decode a tensor, with all the tensors that it leads to. */
struct decoder {
    struct torch_build *build;
    struct target *target;
    const struct layout *layout;
    struct arena *arena;
    /* for types that the debugger describes, and for other frameworks */
    const struct reader *reader;
    int depth, decoded;
    /* The innermost script object that holds what is being read, or NULL; see types/script.c. */
    const struct script_tree *enclosing_object;
};

extern const struct family torch_family;

/* Returns PyTorch's own description of a tensor, or of the one that it was sliced from. Returns
 * NULL for another framework's array. */
static inline const struct torch_tensor *as_torch(const tpk_tensor *tensor)
{
    return tensor->family == &torch_family ? tensor->native : NULL;
}

/* Makes a decoder in the reader's arena, where it outlives the objects that keep it. */
tpk_error *torch_decoder(const struct reader *reader, struct decoder **ret);

/* Decodes the TensorImpl at an address. The result lives in the decoder's arena. */
tpk_error *torch_decode(struct decoder *decoder, uint64_t impl, struct torch_tensor **ret);

/* Decodes an at::Tensor that is a member of the object at `address`. Here and below, `want` says
 * which member: it is the name of a line in build/members.def. */
tpk_error *torch_decode_member(struct decoder *decoder, size_t want, uint64_t address,
                               const tpk_tensor **ret);

static inline tpk_error *read_member(const struct decoder *decoder, size_t want, uint64_t address,
                                     uint64_t *ret)
{
    return member_read(decoder->target, decoder->layout, want, address, ret);
}

static inline tpk_error *read_signed(const struct decoder *decoder, size_t want, uint64_t address,
                                     int64_t *ret)
{
    return member_read_signed(decoder->target, decoder->layout, want, address, ret);
}

static inline uint64_t member_address(const struct decoder *decoder, size_t want, uint64_t address)
{
    return address + layout_offset(decoder->layout, want);
}

/* Reads a TensorImpl that is alive and not the undefined one. */
tpk_error *torch_read_impl(struct decoder *decoder, uint64_t impl, struct record *ret);

/* While threads run, every read is repeated at the end to see whether it has changed. Reference
 * counts change all the time and harmlessly, so this leaves them out of that check. Call it just
 * after reading the record. The bytes left out run from the member `counts` up to `next_member`. */
void excuse_reference_counts(const struct decoder *decoder, const struct record *record,
                             size_t counts, size_t next_member);

enum {
    ABSURD_COUNT = 1 << 24, /* so many references or dimensions mean that the memory is no tensor */
};

/* Whether the shape, the number of elements, the dtype and the keys could be those of a tensor. */
bool torch_members_agree(const struct record *impl);

/* Checks by RTTI that the object at `address` is of the class `name`, or of one derived from it.
 * Gives its actual class, unless `ret` is NULL. */
tpk_error *expect_class(struct target *target, uint64_t address, const char *name,
                        const struct cxx_class **ret);
