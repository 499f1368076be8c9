/* Strided nested tensors: many dense ones in one storage. */
#include <inttypes.h>

#include "frameworks/torch/tensor/kinds.h"
#include "frameworks/torch/tensor/storage.h"
#include "target/libstdcxx.h"
#include "tensor/gather.h"
#include "tensor/view.h"

enum {
    MAX_NUMBERS = 1 << 20, /* components times their rank */
};

static tpk_error *read_integers(const tpk_tensor *table, int64_t count, const int64_t **ret)
{
    if (table->numel != count)
        return error_new(TPK_CORRUPT, "its tables of sizes, strides and offsets disagree");
    AUTO_FREE struct element *elements = NULL;
    TRY(tensor_read_first(table, count, &elements));
    int64_t *integers = ARENA_NEW(table->arena, int64_t, (size_t)count);
    if (!integers)
        return error_no_memory();
    for (int64_t i = 0; i < count; i++)
        integers[i] = (int64_t)elements[i].bits[0];
    *ret = integers;
    return NULL;
}

static tpk_error *read_offsets(struct decoder *decoder, uint64_t impl, int64_t count,
                               const int64_t **ret)
{
    if (layout_size(decoder->layout, NESTED_OFFSETS) == sizeof(uint64_t)) {
        const tpk_tensor *table;
        TRY(torch_decode_member(decoder, NESTED_OFFSETS, impl, &table));
        return read_integers(table, count, ret);
    }
    struct span vector;
    TRY(vector_read(decoder->target, member_address(decoder, NESTED_OFFSETS, impl), sizeof(**ret),
                    &vector));
    if (vector.count != count)
        return error_new(TPK_CORRUPT, "it has too few or too many offsets");
    int64_t *offsets = ARENA_NEW(decoder->arena, int64_t, (size_t)count);
    *ret = offsets;
    return offsets ? target_read(decoder->target, vector.data, offsets,
                                 (size_t)count * sizeof(*offsets))
                   : error_no_memory();
}

tpk_error *decode_nested(struct decoder *decoder, const struct record *impl,
                         struct torch_tensor *tensor)
{
    const tpk_tensor *size_table, *stride_table;
    TRY(torch_decode_member(decoder, NESTED_SIZES, impl->address, &size_table));
    TRY(torch_decode_member(decoder, NESTED_STRIDES, impl->address, &stride_table));
    /* With no components the table is a 0-dim placeholder. */
    int64_t count = size_table->rank == 2 ? size_table->shape[0] : 0,
            rank = count ? size_table->shape[1] : 0;
    if (rank > MAX_RANK || count > MAX_NUMBERS / (rank + 1))
        return error_new(TPK_INVALID, "%" PRId64 " components are too many to decode", count);
    tensor->form = FORM_NESTED;
    tensor_add_integer(&tensor->base, IN_SUMMARY, "components", count);
    if (count == 0) {
        tensor_lacks_values(&tensor->base, "it has no components");
        return NULL;
    }
    const int64_t *sizes = NULL, *strides = NULL, *offsets = NULL;
    struct record storage;
    TRY(read_integers(size_table, count * rank, &sizes));
    TRY(read_integers(stride_table, count * rank, &strides));
    TRY(read_offsets(decoder, impl->address, count, &offsets));
    TRY(torch_read_storage(decoder, record_unsigned(impl, IMPL_STORAGE), &tensor->base, &storage));
    struct torch_tensor *components = ARENA_NEW(decoder->arena, struct torch_tensor, (size_t)count);
    if (!components)
        return error_no_memory();
    for (int64_t i = 0; i < count; i++) {
        struct torch_tensor *component = &components[i];
        *component = (struct torch_tensor){
            .base = {.arena = decoder->arena,
                     .target = decoder->target,
                     .family = &torch_family,
                     .native = component,
                     .dtype = tensor->base.dtype},
            .scalar_type = tensor->scalar_type,
            .strides = strides + i * rank,
            .device = tensor->device,
            .keys = tensor->keys,
        };
        TRY(tensor_set_shape(&component->base, (int)rank, sizes + i * rank));
        TRY(torch_locate_in(decoder, &storage, offsets[i], component));
        component->contiguous = tensor_is_contiguous(&component->base);
        tensor_add_part(&tensor->base, arena_printf(decoder->arena, "[%" PRId64 "]", i),
                        &component->base);
    }
    return NULL;
}
