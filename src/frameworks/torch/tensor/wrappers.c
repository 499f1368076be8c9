/* The tensors that functionalization, vmap and torch.func.grad wrap around others. */
#include "frameworks/torch/tensor/kinds.h"

enum {
    DEAD_LEVEL = -2, /* what PyTorch reports for a wrapper that has outlived its transform */
};

static tpk_error *add_value(struct decoder *decoder, size_t want, struct torch_tensor *wrapper,
                            const tpk_tensor **ret)
{
    TRY(torch_decode_member(decoder, want, wrapper->impl, ret));
    /* If the inner wrapper could not be decoded, fail with its cause. Otherwise a cycle of wrappers
     * would print as the same line over and over. */
    const struct torch_tensor *inner = as_torch(*ret);
    if (inner->form == FORM_UNDECODED && inner->is_wrapper)
        return error_new(TPK_CORRUPT, "%s", inner->base.why_no_values);
    tensor_add_part(&wrapper->base, "value", *ret);
    return NULL;
}

tpk_error *decode_functional(struct decoder *decoder, const struct record *impl,
                             struct torch_tensor *tensor)
{
    uint64_t storage = record_unsigned(impl, IMPL_STORAGE), seen, current;
    int64_t level;
    const tpk_tensor *value;
    tensor->is_wrapper = true;
    TRY(add_value(decoder, FUNCTIONAL_VALUE, tensor, &value));
    /* This wrapper takes its sizes from the tensor that it wraps. */
    tensor->base.why_no_shape = value->why_no_shape;
    tensor->base.symbolic_shape = value->symbolic_shape;
    if (value->rank != NO_SHAPE)
        TRY(tensor_set_shape(&tensor->base, value->rank, value->shape));
    TRY(read_signed(decoder, FUNCTIONAL_LEVEL, impl->address, &level));
    tensor_add_integer(&tensor->base, level < 0 ? IN_INFO : IN_SUMMARY, "level", level);

    TRY(expect_class(decoder->target, storage, "at::functionalization::FunctionalStorageImpl",
                     NULL));
    TRY(read_member(decoder, FUNCTIONAL_GENERATION, impl->address, &seen));
    TRY(read_member(decoder, ALIAS_GENERATION, storage, &current));
    if (seen != current)
        return error_new(TPK_UNREADABLE, "stale: PyTorch has yet to replay a change to an alias");
    tensor->form = FORM_FUNCTIONAL;
    tensor->base.unwrapped = value;
    return NULL;
}

tpk_error *decode_batched(struct decoder *decoder, const struct record *impl,
                          struct torch_tensor *tensor)
{
    int64_t level, dim;
    const tpk_tensor *value;
    tensor->is_wrapper = true;
    TRY(read_signed(decoder, BATCHED_LEVEL, impl->address, &level));
    TRY(read_signed(decoder, BATCHED_DIM, impl->address, &dim));
    tensor_add_integer(&tensor->base, IN_SUMMARY, "level", level);
    tensor_add_integer(&tensor->base, IN_SUMMARY, "bdim", dim);
    tensor->form = FORM_BATCHED;
    return add_value(decoder, BATCHED_VALUE, tensor, &value);
}

tpk_error *decode_grad_tracking(struct decoder *decoder, const struct record *impl,
                                struct torch_tensor *tensor)
{
    uint64_t flag;
    uint8_t alive;
    int64_t level;
    tensor->is_wrapper = true;
    TRY(read_signed(decoder, TRACKED_LEVEL, impl->address, &level));
    TRY(read_member(decoder, TRACKED_ALIVE, impl->address, &flag));
    TRY(target_read(decoder->target, flag, &alive, sizeof(alive)));
    tensor_add_integer(&tensor->base, IN_SUMMARY, "level", alive ? level : DEAD_LEVEL);
    tensor->form = FORM_GRAD_TRACKING;
    return add_value(decoder, TRACKED_VALUE, tensor, &tensor->base.unwrapped);
}
