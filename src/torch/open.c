#include "torch/open.h"

#include <inttypes.h>

#include "target/core.h"
#include "torch/python.h"

tpk_error *torch_find_cxx_impl(struct target *target, uint64_t address, uint64_t *ret)
{
    *ret = 0;
    for (int hops = 0; hops < 2 && address % sizeof(address) == 0; hops++) {
        tpk_error *error = expect_class(target, address, "c10::TensorImpl", NULL);
        if (!error)
            *ret = address;
        if (!error || tpk_error_code(error) == TPK_NO_LAYOUT)
            return error;
        TRY(error_keep_fatal(error));
        error = target_read_word(target, address, &address);
        if (error)
            return error_keep_fatal(error);
    }
    return NULL;
}

tpk_error *torch_find_impl(struct decoder *decoder, uint64_t address, uint64_t *ret)
{
    TRY(torch_find_cxx_impl(decoder->target, address, ret));
    if (*ret)
        return NULL;
    bool plausible;
    TRY(target_read_word(decoder->target, address, &(uint64_t){0}));
    TRY(may_be_python_object(decoder->target, address, &plausible));
    if (plausible) {
        tpk_error *error = python_tensor_impl(decoder, address, ret);
        if (!error || tpk_error_code(error) != TPK_NOT_FOUND)
            return error;
        tpk_error_free(error);
    }
    /* An object is known by its class, which may lie in the part that was lost. */
    if (decoder->target->core && decoder->target->core->truncated)
        return error_new(TPK_UNREADABLE,
                         "no tensor can be recognized at 0x%" PRIx64
                         " in this core, which " WAS_CUT_SHORT,
                         address);
    return error_new(TPK_CORRUPT,
                     "no live Tensor, TensorImpl or PyObject at 0x%" PRIx64
                     ": freed, or a wild pointer",
                     address);
}
