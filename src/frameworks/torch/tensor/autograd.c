#include "frameworks/torch/tensor/autograd.h"

#include "frameworks/torch/tensor/python.h"

enum {
    MAX_BASES = 16,
};

/* A node of libstdc++'s unordered_map from levels of forward-mode differentiation to tangents. */
struct tangent_node {
    uint64_t next, level, impl;
};

struct autograd {
    bool flag;
    uint64_t grad, grad_fn, forward;
    /* These describe a view that gradients flow through. For any other tensor, `base` is 0. */
    uint64_t base;
    uint32_t version_seen;
    bool has_view_function, may_be_rebased;
};

static tpk_error *read_meta(struct decoder *decoder, const struct record *impl,
                            struct autograd *ret)
{
    uint64_t address = record_unsigned(impl, IMPL_AUTOGRAD);
    *ret = (struct autograd){0};
    if (!address)
        return NULL;
    const struct cxx_class *class;
    TRY(expect_class(decoder->target, address, "torch::autograd::AutogradMeta", &class));
    TRY(torch_need(decoder->build, PART_AUTOGRAD));
    bool view = class_derives_from(class, "torch::autograd::DifferentiableViewMeta");
    struct record meta;
    TRY(record_read(&meta, decoder->target, decoder->layout, view ? VIEW : META, address));
    ret->flag = record_unsigned(&meta, META_REQUIRES_GRAD);
    ret->grad = record_unsigned(&meta, META_GRAD);
    ret->grad_fn = record_unsigned(&meta, META_GRAD_FN);
    ret->forward = record_unsigned(&meta, META_FORWARD);
    if (view && record_unsigned(&meta, VIEW_HAS_BASE)) {
        ret->base = record_unsigned(&meta, VIEW_BASE);
        ret->version_seen = (uint32_t)record_unsigned(&meta, VIEW_VERSION);
        ret->has_view_function = record_unsigned(&meta, VIEW_FUNCTION);
        ret->may_be_rebased = record_signed(&meta, VIEW_CREATION) ==
                              layout_enum_value(decoder->layout, VIEW_CREATION, "DEFAULT");
    }
    return NULL;
}

static tpk_error *requires_grad(struct decoder *decoder, struct autograd state, bool *ret)
{
    for (int depth = 0; !state.flag && !state.grad_fn && state.base; depth++) {
        if (depth == MAX_BASES)
            return error_new(TPK_CORRUPT, "the bases of the view form a cycle");
        struct record base;
        TRY(torch_read_impl(decoder, state.base, &base));
        TRY(read_meta(decoder, &base, &state));
    }
    *ret = state.flag || state.grad_fn;
    return NULL;
}

static tpk_error *name_node(struct decoder *decoder, uint64_t node, const char **ret)
{
    const struct cxx_class *class;
    TRY(expect_class(decoder->target, node, "torch::autograd::Node", &class));
    if (!class_is(class, "torch::autograd::PyNode")) {
        *ret = arena_copy(decoder->arena, class_name(class));
        return NULL;
    }
    uint64_t object;
    TRY(torch_need(decoder->build, PART_PYTHON));
    TRY(read_member(decoder, PYNODE_OBJECT, node, &object));
    return torch_python_class_name(decoder, object, ret);
}

/* A view's grad_fn is rebuilt when it is next asked for, if its base has changed meanwhile. */
static tpk_error *will_be_rebuilt(struct decoder *decoder, const struct autograd *state,
                                  uint32_t version, bool *ret)
{
    *ret = state->base && state->version_seen != version;
    if (!*ret || state->grad_fn)
        return NULL;
    return requires_grad(decoder, (struct autograd){.base = state->base}, ret);
}

static tpk_error *read_meta_at(struct decoder *decoder, uint64_t impl, struct autograd *ret)
{
    struct record record;
    TRY(torch_read_impl(decoder, impl, &record));
    return read_meta(decoder, &record, ret);
}

tpk_error *torch_held_grad_fn(struct decoder *decoder, uint64_t impl, uint64_t *ret)
{
    struct autograd state;
    TRY(read_meta_at(decoder, impl, &state));
    *ret = state.grad_fn;
    return NULL;
}

tpk_error *torch_base_if_stale(struct decoder *decoder, const struct torch_tensor *tensor,
                               uint64_t *ret)
{
    struct autograd state;
    bool rebuilt;
    TRY(read_meta_at(decoder, tensor->impl, &state));
    TRY(will_be_rebuilt(decoder, &state, tensor->version, &rebuilt));
    *ret = rebuilt ? state.base : 0;
    return NULL;
}

static tpk_error *name_grad_fn(struct decoder *decoder, const struct autograd *state,
                               struct torch_tensor *tensor)
{
    bool rebuilt;
    TRY(will_be_rebuilt(decoder, state, tensor->version, &rebuilt));
    if (rebuilt && !state->may_be_rebased) {
        tensor->grad_fn = "Invalid";
    } else if (rebuilt && state->has_view_function) {
        tensor->grad_fn = "stale: the base of this view has changed";
        tensor->grad_fn_is_remark = true;
    } else if (rebuilt) {
        tensor->grad_fn = "AsStridedBackward0";
    } else if (state->grad_fn) {
        tpk_error *error = name_node(decoder, state->grad_fn, &tensor->grad_fn);
        if (error) {
            tensor->grad_fn = arena_printf(decoder->arena, "unknown: %s", tpk_error_message(error));
            tensor->grad_fn_is_remark = true;
        }
        return error_drop_unless_fatal(error);
    }
    return NULL;
}

static tpk_error *add_tangent(struct decoder *decoder, uint64_t forward, tpk_tensor *tensor)
{
    uint64_t first = 0;
    if (forward)
        TRY(read_member(decoder, FORWARD_FIRST_NODE, forward, &first));
    if (!first)
        return NULL;
    struct tangent_node node;
    TRY(target_read(decoder->target, first, &node, sizeof(node)));
    struct torch_tensor *tangent;
    TRY(torch_decode(decoder, node.impl, &tangent));
    if (tangent->base.dtype)
        tensor_add_part(tensor, "tangent", &tangent->base);
    return NULL;
}

static tpk_error *read_autograd(struct decoder *decoder, const struct record *impl,
                                struct torch_tensor *tensor)
{
    struct autograd state;
    TRY(read_meta(decoder, impl, &state));
    TRY(requires_grad(decoder, state, &tensor->requires_grad));
    TRY(name_grad_fn(decoder, &state, tensor));
    tensor->grad = state.grad == decoder->build->witness.address ? 0 : state.grad;
    tensor->view_base = state.base;
    return add_tangent(decoder, state.forward, &tensor->base);
}

tpk_error *torch_read_autograd(struct decoder *decoder, const struct record *impl,
                               struct torch_tensor *tensor)
{
    tpk_tensor *base = &tensor->base;
    TRY(arena_keep_cause(base->arena, read_autograd(decoder, impl, tensor),
                         &tensor->autograd_problem));
    if (tensor->autograd_problem) {
        tensor_add_text(base, IN_SUMMARY, "autograd",
                        arena_printf(base->arena, "<%s>", tensor->autograd_problem));
        return NULL;
    }
    bool is_leaf = tensor->requires_grad && !tensor->grad_fn;
    tensor_add_bool(base, is_leaf ? IN_SUMMARY : IN_TREE, "requires_grad", tensor->requires_grad);
    if (tensor->grad_fn) {
        const char *name = tensor->grad_fn;
        name = tensor->grad_fn_is_remark ? name : unqualified(name);
        tensor_add_text(base, IN_SUMMARY, "grad_fn", arena_printf(base->arena, "<%s>", name));
    }
    struct attribute *grad = tensor->grad ? tensor_add_address(base, "grad", tensor->grad) : NULL;
    if (grad) {
        grad->prominence = IN_TREE;
        grad->leads_to_tensor = true;
    }
    return NULL;
}
