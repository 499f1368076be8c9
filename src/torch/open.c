#include "torch/open.h"

#include <inttypes.h>

#include "torch/python.h"

tpk_error *torch_open_impl(struct torch_build *build, uint64_t impl, tpk_tensor **ret)
{
    struct decoder decoder = {build, build->target, &build->layout, tensor_arena_create(), 0, 0};
    if (!decoder.arena)
        return error_no_memory();
    struct torch_tensor *tensor;
    tpk_error *error = torch_decode(&decoder, impl, &tensor);
    if (error)
        arena_free(decoder.arena);
    else
        *ret = &tensor->base;
    return error;
}

static tpk_error *is_impl(struct target *target, uint64_t address, bool *ret)
{
    tpk_error *error = expect_class(target, address, "c10::TensorImpl", NULL);
    *ret = !error;
    return error_keep_fatal(error);
}

tpk_error *torch_find_impl(struct torch_build *build, uint64_t address, uint64_t *ret)
{
    uint64_t candidates[2] = {address};
    bool found;
    for (size_t i = 0; i < COUNT(candidates); i++) {
        if (i > 0)
            TRY(target_read_word(build->target, address, &candidates[i]));
        TRY(is_impl(build->target, candidates[i], &found));
        if (found) {
            *ret = candidates[i];
            return NULL;
        }
    }
    TRY(may_be_python_object(build->target, address, &found));
    if (found) {
        AUTO_ARENA arena = {0};
        struct decoder decoder = {build, build->target, &build->layout, &arena, 0, 0};
        tpk_error *error = python_tensor_impl(&decoder, address, ret);
        if (!error || tpk_error_code(error) != TPK_NOT_FOUND)
            return error;
        tpk_error_free(error);
    }
    return error_new(TPK_CORRUPT,
                     "no live Tensor, TensorImpl or PyObject at 0x%" PRIx64
                     ": freed, or a wild pointer",
                     address);
}
