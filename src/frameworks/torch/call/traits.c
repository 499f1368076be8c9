/* What is known of PyTorch's operators beyond their schemas. Names are without the overload, the
 * underscore of an in-place operator, and "_foreach_". */
#include <string.h>

#include "frameworks/torch/call/traced.h"

static const char allocators[] =
    " empty empty_like empty_strided empty_permuted new_empty new_empty_strided resize resize_as "
    "_resize_output ";
/* These write to a tensor, but only to its shape or its flags. */
static const char reshapers[] =
    " as_strided squeeze unsqueeze t transpose swapaxes swapdims detach "
    "set rename requires_grad record_stream retain_grad _coalesced ";
/* These overwrite all of `self` without reading it. */
static const char fillers[] = " copy fill zero normal uniform bernoulli random exponential cauchy "
                              "log_normal geometric ";
static const char testers[] = " isnan isfinite isinf isposinf isneginf isreal isclose eq ne ";
static const char along_dim[] = " softmax _softmax log_softmax _log_softmax special_softmax "
                                "special_log_softmax ";
static const char elementwise[] =
    " add sub rsub subtract mul multiply div divide true_divide floor_divide remainder fmod neg "
    "abs "
    "reciprocal sqrt rsqrt square pow float_power exp exp2 expm1 log log2 log10 log1p logit xlogy "
    "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erfinv lgamma digamma "
    "sigmoid "
    "gelu silu mish softplus relu leaky_relu elu addcmul addcdiv lerp clamp clamp_min clamp_max "
    "maximum minimum where masked_fill copy _to_copy clone gt ge lt le hypot logaddexp "
    "tanh_backward sigmoid_backward gelu_backward silu_backward threshold_backward ";

static bool is_among(const char *list, const char *spaced_name)
{
    return strstr(list, spaced_name) != NULL;
}

bool torch_add_traits(struct operator_info *info, struct operator_parameter *parameters,
                      struct arena *arena)
{
    const char *name = info->name + strlen("aten::");
    info->pairs_lists = starts_with(name, "_foreach_") || starts_with(name, "_fused_");
    name += starts_with(name, "_foreach_") ? strlen("_foreach_") : 0;
    int length = (int)strcspn(name, ".");
    bool is_in_place = length > 1 && name[length - 1] == '_';
    const char *spaced = arena_printf(arena, " %.*s ", length - is_in_place, name);
    info->kind = is_among(allocators, spaced) ? OPERATOR_ALLOCATES : OPERATOR_COMPUTES;
    info->looks_for_nan = is_among(testers, spaced);
    info->reach = is_among(elementwise, spaced) ? REACH_ELEMENT
                  : is_among(along_dim, spaced) ? REACH_ROW
                                                : REACH_UNKNOWN;
    for (size_t i = 0; i < info->count; i++) {
        if (is_in_place && parameters[i].is_written)
            parameters[i].is_read = !is_among(fillers, spaced);
        /* The schemas of batch_norm and its kin do not admit that they change these. */
        if (parameters[i].has_arrays && starts_with(parameters[i].name, "running_") &&
            !strstr(name, "backward"))
            parameters[i].is_written = parameters[i].is_read = true;
    }
    return !(is_in_place && is_among(reshapers, spaced));
}

/* Whether `name`, which may be NULL, is an overload of the operator. */
static bool is_overload_of(const char *name, const char *operator_name)
{
    return name && starts_with(name, operator_name) && strchr(".", name[strlen(operator_name)]);
}

/* Some nodes divide by a zero or take its logarithm, and then replace those elements by zeros. */
bool torch_is_masked(const struct step_of_node *step)
{
    static const char *const dividers[] = {"LinalgVectorNormBackward",
                                           "NormBackward",
                                           "DistBackward",
                                           "EuclideanDistBackward",
                                           "StdBackward",
                                           "StdMeanBackward",
                                           "SincBackward"};
    for (size_t i = 0; i < COUNT(dividers); i++)
        if (starts_with(step->node, dividers[i]))
            return is_overload_of(step->operator_name, "aten::div") && !step->had_infinity;
    if (!starts_with(step->node, "PowBackward"))
        return false;
    return step->made_nan ? is_overload_of(step->operator_name, "aten::mul") &&
                                is_overload_of(step->infinity_maker, "aten::log")
                          : is_overload_of(step->operator_name, "aten::log");
}
