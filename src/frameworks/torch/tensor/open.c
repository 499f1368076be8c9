#include "frameworks/torch/tensor/open.h"

#include <inttypes.h>

#include "frameworks/torch/tensor/python.h"
#include "target/core.h"

tpk_error *torch_find_cxx_impl(struct target *target, uint64_t address, uint64_t *ret)
{
    *ret = 0;
    for (int hops = 0; hops < 2 && address % sizeof(address) == 0; hops++) {
        tpk_error *error = expect_class(target, address, "c10::TensorImpl", NULL);
        if (!error)
            *ret = address;
        if (!error || tpk_error_code(error) == TPK_NO_LAYOUT)
            return error;
        TRY(error_drop_unless_fatal(error));
        error = target_read_word(target, address, &address);
        if (error)
            return error_drop_unless_fatal(error);
    }
    return NULL;
}

tpk_error *torch_blame_freeing(struct decoder *decoder, uint64_t address, tpk_error *error)
{
    struct record impl;
    tpk_error *unread = torch_need(decoder->build, PART_CORE);
    unread = unread ? unread : record_read(&impl, decoder->target, decoder->layout, IMPL, address);
    if (error_is_fatal(unread)) {
        tpk_error_free(error);
        return unread;
    }
    /* The allocator keeps its own links in the first words of a freed block, and leaves the rest.
     */
    bool has_remains = !unread && torch_members_agree(&impl) &&
                       record_unsigned(&impl, IMPL_HAS_DEVICE) == 1 &&
                       record_unsigned(&impl, IMPL_RANK) <= MAX_RANK;
    tpk_error_free(unread);
    if (!has_remains)
        return error;
    return error_mark_missing_object(error_replace(
        error, TPK_CORRUPT, "the tensor at 0x%" PRIx64 " was freed, or its start was overwritten",
        address));
}

#define NO_TENSOR "no Tensor, TensorImpl or PyObject at 0x%" PRIx64

/* Says what is at an address instead of a tensor, where that can be told. `word` is the first word
 * at that address. */
static tpk_error *explain_absence(struct decoder *decoder, uint64_t address, uint64_t word)
{
    struct target *target = decoder->target;
    const struct cxx_class *class = NULL;
    uint64_t impl = 0;
    TRY(error_drop_unless_fatal(rtti_class_of(target, address, &class)));
    if (class)
        return error_new(TPK_CORRUPT, NO_TENSOR ", but a %.80s", address, class_name(class));
    TRY(error_drop_unless_fatal(torch_find_cxx_impl(target, word, &impl)));
    if (impl)
        return error_new(TPK_CORRUPT,
                         NO_TENSOR ", but a pointer to the Tensor at 0x%" PRIx64
                                   ", such as a vector<Tensor> or a stable tensor begins with",
                         address, word);
    TRY(error_drop_unless_fatal(rtti_class_of(target, word, &class)));
    if (class)
        return error_new(TPK_CORRUPT, NO_TENSOR ", but a pointer to a %.80s", address,
                         class_name(class));
    tpk_error *error = error_new(
        TPK_CORRUPT, NO_TENSOR "; if it points to a tensor's data, `which` finds that tensor",
        address);
    error = torch_blame_freeing(decoder, address, error);
    return error_is_missing_object(error) ? error : torch_blame_freeing(decoder, word, error);
}

tpk_error *torch_find_impl(struct decoder *decoder, uint64_t address, uint64_t *ret)
{
    TRY(torch_find_cxx_impl(decoder->target, address, ret));
    if (*ret)
        return NULL;
    bool plausible;
    uint64_t word;
    TRY(target_read_word(decoder->target, address, &word));
    TRY(may_be_python_object(decoder->target, address, &plausible));
    if (plausible) {
        tpk_error *error = python_tensor_impl(decoder, address, ret);
        if (!error || tpk_error_code(error) != TPK_NOT_FOUND)
            return error;
        tpk_error_free(error);
    }
    /* An object is recognised by its class's RTTI, which may lie in the part of the core that was
     * lost. */
    if (decoder->target->core && decoder->target->core->truncated)
        return error_new(TPK_UNREADABLE,
                         "no tensor can be recognized at 0x%" PRIx64
                         " in this core, which " WAS_CUT_SHORT,
                         address);
    return explain_absence(decoder, address, word);
}
