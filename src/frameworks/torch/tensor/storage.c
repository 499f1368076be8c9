#include "frameworks/torch/tensor/storage.h"

#include <inttypes.h>
#include <string.h>

#include "frameworks/torch/tensor/names.h"
#include "target/libstdcxx.h"
#include "tensor/place.h"

enum {
    MAX_REFUSAL_TEXT = 200,
};

tpk_error *torch_read_storage(struct decoder *decoder, uint64_t address, tpk_tensor *tensor,
                              struct record *storage)
{
    if (!address)
        return error_new(TPK_UNREADABLE, "it has no storage");
    TRY(expect_class(decoder->target, address, "c10::StorageImpl", NULL));
    TRY(record_read(storage, decoder->target, decoder->layout, STORAGE, address));
    excuse_reference_counts(decoder, storage, STORAGE_REFCOUNT, STORAGE_DATA);
    int32_t references = (int32_t)record_unsigned(storage, STORAGE_REFCOUNT);
    if (references <= 0)
        return error_mark_missing_object(error_new(TPK_CORRUPT, "its storage was freed"));
    if (!tensor)
        return NULL;
    tensor_add_address(tensor, "storage", address);
    tensor_add_address(tensor, "storage_data", record_unsigned(storage, STORAGE_DATA));
    /* A size that reads as negative is symbolic: its bits are a pointer to an expression. */
    if (record_signed(storage, STORAGE_BYTES) >= 0)
        tensor_add_integer(tensor, IN_INFO, "storage_bytes", record_signed(storage, STORAGE_BYTES));
    tensor_add_integer(tensor, IN_INFO, "storage_refs", references);
    return NULL;
}

static tpk_error *overflow(void)
{
    return error_new(TPK_CORRUPT, "its strides or offset overflow");
}

static tpk_error *place_in_storage(const struct record *storage, int64_t offset,
                                   const int64_t *strides, tpk_tensor *tensor)
{
    int64_t *byte_strides = ARENA_NEW(tensor->arena, int64_t, (size_t)tensor->rank);
    if (!byte_strides)
        return error_no_memory();
    /* The stride of a dimension of size 1 can be anything. */
    for (int dim = 0; dim < tensor->rank; dim++)
        if (tensor->shape[dim] > 1 &&
            __builtin_mul_overflow(strides[dim], tensor->dtype->size, &byte_strides[dim]))
            return overflow();
    tensor->byte_strides = byte_strides;

    struct extent extent;
    int64_t start, end, bytes = record_signed(storage, STORAGE_BYTES);
    if (!tensor_extent(tensor, &extent) ||
        __builtin_mul_overflow(offset, tensor->dtype->size, &start) ||
        __builtin_add_overflow(start, extent.high, &end))
        return overflow();
    if (start < 0 || start + extent.low < 0)
        return error_new(TPK_CORRUPT, "it starts before its storage");
    if (bytes < 0)
        return error_new(TPK_UNREADABLE, "the size of its storage is symbolic");
    if (end > bytes)
        return error_new(TPK_CORRUPT,
                         "its storage %s %" PRId64 " bytes, but the shape needs %" PRId64,
                         bytes ? "is too short:" : "was emptied: it has", bytes, end);
    uint64_t data = record_unsigned(storage, STORAGE_DATA);
    if (!data)
        return error_new(TPK_UNREADABLE, "its storage has no data");
    tensor->data = data + (uint64_t)start;
    return NULL;
}

/* Any shared, anonymous mapping looks like pinned memory. It is taken for that only if the storage
 * also has a CUDA allocator. */
static tpk_error *note_if_pinned(const struct record *storage, tpk_tensor *tensor)
{
    enum residence residence;
    bool pinned = false;
    TRY(target_residence(tensor->target, tensor->data, &residence));
    for (size_t at = 0; residence == IN_SHARED_PAGES && !pinned && at + 8 <= storage->size;
         at += 8) {
        uint64_t word;
        memcpy(&word, storage->bytes + at, sizeof(word));
        TRY(target_is_in_file(tensor->target, word, "libtorch_cuda", &pinned));
    }
    if (pinned)
        tensor_add_memory(tensor, "pinned");
    return NULL;
}

static tpk_error *read_refusal_text(struct decoder *decoder, const struct record *storage,
                                    struct text *out)
{
    uint64_t extra = record_unsigned(storage, STORAGE_EXTRA), has_text = 0;
    if (extra && layout_has(decoder->layout, REFUSAL_TEXT))
        TRY(read_member(decoder, HAS_REFUSAL_TEXT, extra, &has_text));
    return has_text ? string_read(decoder->target, member_address(decoder, REFUSAL_TEXT, extra),
                                  decoder->build->install.cxx11, MAX_REFUSAL_TEXT, out)
                    : NULL;
}

/* CUDA graphs mark the output of an earlier run like this, once its memory has been reused. */
static tpk_error *check_not_invalidated(struct decoder *decoder, const struct record *storage)
{
    if (!record_unsigned(storage, STORAGE_REFUSES_READS))
        return NULL;
    AUTO_TEXT reason = {0};
    TRY(read_refusal_text(decoder, storage, &reason));
    return error_new(TPK_UNREADABLE, "PyTorch has invalidated its storage%s%s",
                     reason.length ? ": " : "", text_string(&reason));
}

/* A storage frees its data by handing a context pointer to a deleter. from_blob without a deleter
 * leaves that pointer null, and then nothing keeps the data alive. */
static bool borrows_its_data(const struct record *storage)
{
    const void *owner = record_bytes(storage, STORAGE_OWNER, UNIQUE_PTR_WITH_DELETER_SIZE);
    return layout_has(storage->layout, STORAGE_OWNER) && owner &&
           !unique_ptr_with_deleter_get(owner);
}

static tpk_error *locate(struct decoder *decoder, const struct record *storage, int64_t offset,
                         struct torch_tensor *torch)
{
    const struct layout *layout = decoder->layout;
    tpk_tensor *tensor = &torch->base;
    uint64_t data = record_unsigned(storage, STORAGE_DATA);
    torch->has_data_ptr = tensor->dtype->size != 0;
    torch->data_ptr = tensor->numel ? data + (uint64_t)offset * tensor->dtype->size : 0;
    bool meta = torch->device && starts_with(torch->device, "meta");
    if (tensor->numel == 0 && !meta) {
        tensor->values = VALUES_ALL_ZERO;
        return NULL;
    }
    tensor->conjugated = torch->keys & torch_key_bit(layout, "Conjugate");
    tensor->negated = torch->keys & torch_key_bit(layout, "Negative");
    if (!meta &&
        (tensor->dtype->size == 0 || (tensor->negated && !dtype_can_negate(tensor->dtype))))
        return error_new(TPK_INVALID, "%s values are not decoded", tensor->dtype->name);
    if (!meta && torch->keys & torch_key_bit(layout, "ZeroTensor")) {
        /* Negating a ZeroTensor does not give -0 in PyTorch, so these flags must not be applied. */
        tensor->conjugated = tensor->negated = false;
        tensor->values = VALUES_ALL_ZERO;
        return NULL;
    }
    if (meta)
        return error_new(TPK_UNREADABLE, "a meta tensor has no data");
    const char *storage_device = NULL;
    TRY(torch_device(decoder->build, record_signed(storage, STORAGE_DEVICE_TYPE),
                     record_signed(storage, STORAGE_DEVICE_INDEX), decoder->arena,
                     &storage_device));
    TRY(check_not_invalidated(decoder, storage));
    TRY(place_in_storage(storage, offset, torch->strides, tensor));
    if (!torch->device)
        return error_new(TPK_UNREADABLE, "its device is unknown");
    bool on_host = starts_with(torch->device, "cpu");
    if (on_host)
        TRY(note_if_pinned(storage, tensor));
    TRY(tensor_place(tensor, on_host ? storage_device : torch->device));
    if (borrows_its_data(storage))
        tensor_mark_borrowed(tensor);
    return NULL;
}

tpk_error *torch_locate_in(struct decoder *decoder, const struct record *storage, int64_t offset,
                           struct torch_tensor *tensor)
{
    tensor_lacks_values(&tensor->base, NULL);
    return arena_keep_cause(decoder->arena, locate(decoder, storage, offset, tensor),
                            &tensor->base.why_no_values);
}

tpk_error *torch_locate_values(struct decoder *decoder, const struct record *impl,
                               struct torch_tensor *tensor)
{
    struct record storage;
    if (record_unsigned(impl, IMPL_REFUSES_STORAGE)) {
        tensor_lacks_values(&tensor->base, "PyTorch has invalidated it, and refuses its storage");
        return NULL;
    }
    tpk_error *error =
        torch_read_storage(decoder, record_unsigned(impl, IMPL_STORAGE), &tensor->base, &storage);
    if (error)
        return arena_keep_cause(decoder->arena, error, &tensor->base.why_no_values);
    return torch_locate_in(decoder, &storage, record_signed(impl, IMPL_OFFSET), tensor);
}
