/* Sparse tensors: COO, and the compressed layouts CSR, CSC, BSR and BSC. */
#include <inttypes.h>
#include <string.h>

#include "frameworks/torch/tensor/kinds.h"
#include "frameworks/torch/tensor/names.h"
#include "tensor/sparse.h"

enum {
    /* A print checks only this many indices. Code that uses the indices checks them all. */
    INDICES_CHECKED = 4096,
};

static tpk_error *finish(struct torch_tensor *torch, const struct sparsity *sparsity)
{
    tpk_tensor *tensor = &torch->base;
    struct sparsity *kept = ARENA_NEW(tensor->arena, struct sparsity, 1);
    if (!kept)
        return error_no_memory();
    *kept = *sparsity;
    TRY(tensor_set_sparsity(tensor, kept));
    tensor_add_integer(tensor, IN_SUMMARY, "nnz", kept->stored);
    tensor_add_part(tensor, "values", kept->values);
    tpk_error *error = sparse_check_indices(tensor, INDICES_CHECKED);
    if (error && tpk_error_code(error) == TPK_CORRUPT)
        tensor_add_text(tensor, IN_SUMMARY, "invalid",
                        arena_printf(tensor->arena, "<%s>", tpk_error_message(error)));
    return error_drop_unless_fatal(error);
}

tpk_error *decode_coo(struct decoder *decoder, const struct record *impl,
                      struct torch_tensor *tensor)
{
    struct sparsity sparsity = {0};
    uint64_t coalesced;
    TRY(torch_decode_member(decoder, COO_INDICES, impl->address, &sparsity.indices));
    TRY(torch_decode_member(decoder, COO_VALUES, impl->address, &sparsity.values));
    TRY(read_member(decoder, COO_COALESCED, impl->address, &coalesced));
    sparsity.may_repeat = !coalesced;
    tensor->form = FORM_COO;
    tensor_add_bool(&tensor->base, IN_TREE, "coalesced", coalesced);
    tensor_add_part(&tensor->base, "indices", sparsity.indices);
    return finish(tensor, &sparsity);
}

tpk_error *decode_compressed(struct decoder *decoder, const struct record *impl,
                             struct torch_tensor *tensor)
{
    int64_t number;
    TRY(read_signed(decoder, CSR_LAYOUT, impl->address, &number));
    const char *layout = layout_enum_name(decoder->layout, CSR_LAYOUT, number);
    if (!layout || !starts_with(layout, "Sparse") || strlen(layout) != strlen("SparseCsr"))
        return error_new(TPK_CORRUPT, "layout %" PRId64 " is not a compressed one", number);
    tensor->kind = torch_snake_case(layout, decoder->arena);
    const char *letters = layout + strlen("Sparse");
    struct sparsity sparsity = {.blocked = letters[0] == 'B', .by_column = letters[2] == 'c'};
    TRY(torch_decode_member(decoder, CSR_COMPRESSED, impl->address, &sparsity.starts));
    TRY(torch_decode_member(decoder, CSR_PLAIN, impl->address, &sparsity.indices));
    TRY(torch_decode_member(decoder, CSR_VALUES, impl->address, &sparsity.values));
    tensor->form = FORM_COMPRESSED;
    tensor_add_part(&tensor->base, sparsity.by_column ? "ccol_indices" : "crow_indices",
                    sparsity.starts);
    tensor_add_part(&tensor->base, sparsity.by_column ? "row_indices" : "col_indices",
                    sparsity.indices);
    return finish(tensor, &sparsity);
}
