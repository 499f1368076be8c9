#include "frameworks/torch/tensor/decode.h"

#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "frameworks/framework.h"
#include "frameworks/torch/tensor/autograd.h"
#include "frameworks/torch/tensor/dim_names.h"
#include "frameworks/torch/tensor/kinds.h"
#include "frameworks/torch/tensor/names.h"
#include "frameworks/torch/tensor/open.h"
#include "frameworks/torch/tensor/python.h"
#include "frameworks/torch/tensor/repr.h"
#include "frameworks/torch/tensor/storage.h"
#include "frameworks/torch/tensor/symbolic.h"
#include "target/journal.h"
#include "tensor/place.h"

enum {
    MAX_NESTING = 32,
    MAX_DECODED = 1024, /* the most tensors that are decoded for one, counting its parts */
    /* Values of TensorImpl::SizesStridesPolicy. */
    CUSTOM_STRIDES = 1,
    CUSTOM_SIZES = 2,
};

const struct family torch_family = {"Tensor", torch_repr, &torch_framework};

tpk_error *expect_class(struct target *target, uint64_t address, const char *name,
                        const struct cxx_class **ret)
{
    const struct cxx_class *class;
    tpk_error *error = rtti_class_of(target, address, &class);
    if (error && tpk_error_code(error) == TPK_CORRUPT)
        return error_mark_missing_object(
            error_replace(error, TPK_CORRUPT, "no %s at 0x%" PRIx64, unqualified(name), address));
    TRY(error);
    if (!class_derives_from(class, name))
        return error_new(TPK_CORRUPT, "no %s at 0x%" PRIx64 ", but a %.80s", unqualified(name),
                         address, class_name(class));
    if (ret)
        *ret = class;
    return NULL;
}

tpk_error *torch_read_impl(struct decoder *decoder, uint64_t impl, struct record *ret)
{
    TRY(expect_class(decoder->target, impl, "c10::TensorImpl", NULL));
    TRY(torch_need(decoder->build, PART_CORE));
    TRY(record_read(ret, decoder->target, decoder->layout, IMPL, impl));
    excuse_reference_counts(decoder, ret, IMPL_REFCOUNT, IMPL_STORAGE);
    /* A freed TensorImpl can pass every other check, but its reference count is zero. */
    if ((int32_t)record_unsigned(ret, IMPL_REFCOUNT) <= 0)
        return error_mark_missing_object(
            error_new(TPK_CORRUPT, "the tensor at 0x%" PRIx64 " was freed", impl));
    return NULL;
}

void excuse_reference_counts(const struct decoder *decoder, const struct record *record,
                             size_t counts, size_t next_member)
{
    uint64_t start = layout_offset(record->layout, counts),
             end = layout_offset(record->layout, next_member);
    if (start < end && end <= record->size)
        journal_excuse(decoder->target->journal, record->bytes, start, end - start);
}

bool torch_members_agree(const struct record *impl)
{
    uint64_t rank = record_unsigned(impl, IMPL_RANK), numel = 1, size;
    if (rank > ABSURD_COUNT || !record_unsigned(impl, IMPL_KEYS) ||
        record_signed(impl, IMPL_NUMEL) < 0 ||
        !layout_enum_name(impl->layout, SCALAR_TYPES, record_signed(impl, IMPL_DTYPE)))
        return false;
    const char *sizes = record_bytes(impl, IMPL_INLINE_DIMS, rank * sizeof(size));
    if (!sizes || 2 * rank * sizeof(size) > layout_size(impl->layout, IMPL_INLINE_DIMS) ||
        record_unsigned(impl, IMPL_SHAPE_POLICY) || record_unsigned(impl, IMPL_SYMBOLIC))
        return record_unsigned(impl, IMPL_HAS_DEVICE) <= 1 &&
               record_unsigned(impl, IMPL_KEYS) >> 16;
    for (uint64_t dim = 0; dim < rank; numel *= size)
        memcpy(&size, sizes + dim++ * sizeof(size), sizeof(size));
    return numel == record_unsigned(impl, IMPL_NUMEL);
}

/* Gives the sizes, followed by as many strides. */
static tpk_error *read_dims(struct decoder *decoder, const struct record *impl,
                            struct torch_tensor *tensor, int *rank, int64_t **ret)
{
    uint64_t count = record_unsigned(impl, IMPL_RANK);
    if (count > MAX_RANK)
        return error_new(TPK_CORRUPT, "absurd rank %" PRIu64, count);
    int64_t *dims = ARENA_NEW(decoder->arena, int64_t, 2 * count);
    if (!dims)
        return error_no_memory();
    *rank = (int)count;
    *ret = dims;
    size_t length = count * sizeof(*dims), room = layout_size(impl->layout, IMPL_INLINE_DIMS);
    const unsigned char *inline_dims = record_bytes(impl, IMPL_INLINE_DIMS, room);
    if (inline_dims && length <= room / 2) {
        tensor->sizes_address = member_address(decoder, IMPL_INLINE_DIMS, impl->address);
        tensor->strides_address = tensor->sizes_address + room / 2;
        memcpy(dims, inline_dims, length);
        memcpy(dims + count, inline_dims + room / 2, length);
        return NULL;
    }
    tensor->sizes_address = record_unsigned(impl, IMPL_HEAP_DIMS);
    tensor->strides_address = tensor->sizes_address + length;
    tpk_error *error = target_read(decoder->target, tensor->sizes_address, dims, 2 * length);
    if (error)
        return error_replace(error, TPK_CORRUPT, "rank %" PRIu64 ", but no sizes: %s", count,
                             tpk_error_message(error));
    return NULL;
}

/* Whether a symbolic shape in memory is the one that PyTorch would give. A subclass may answer for
 * its sizes itself, and the shape policy does not tell, since it is set for any symbolic shape. */
static bool keeps_symbolic_shape(const struct kind *kind)
{
    return !kind->name || kind->part == PART_FUNCTORCH || strcmp(kind->name, "fake") == 0;
}

static tpk_error *read_shape(struct decoder *decoder, const struct record *impl,
                             const struct kind *kind, struct torch_tensor *torch)
{
    tpk_tensor *tensor = &torch->base;
    uint64_t policy = record_unsigned(impl, IMPL_SHAPE_POLICY);
    /* In these cases the usual members hold a shape that looks plausible but is false. */
    if (kind->ragged)
        tensor->why_no_shape = "nested";
    else if (record_unsigned(impl, IMPL_SYMBOLIC))
        tensor->why_no_shape = "symbolic";
    else if (policy >= CUSTOM_SIZES && !kind->mirrors_shape)
        tensor->why_no_shape = "computed by the subclass";
    if (record_unsigned(impl, IMPL_SYMBOLIC) && !kind->ragged && keeps_symbolic_shape(kind))
        TRY(torch_read_symbolic_shape(decoder, torch));
    if (tensor->why_no_shape)
        return NULL;

    int rank = 0;
    int64_t *dims = NULL;
    TRY(read_dims(decoder, impl, torch, &rank, &dims));
    TRY(tensor_set_shape(tensor, rank, dims));
    if (tensor->numel != record_signed(impl, IMPL_NUMEL))
        return error_new(TPK_CORRUPT, "its sizes give %" PRId64 " elements, but numel is %" PRId64,
                         tensor->numel, record_signed(impl, IMPL_NUMEL));
    if (policy < CUSTOM_STRIDES && kind->strided)
        torch->strides = dims + rank;
    return NULL;
}

static tpk_error *read_impl_device(struct decoder *decoder, const struct record *impl,
                                   struct torch_tensor *tensor)
{
    if (record_unsigned(impl, IMPL_DEVICE_POLICY) || !record_unsigned(impl, IMPL_HAS_DEVICE)) {
        tensor_add_text(&tensor->base, IN_INFO, "device", "<computed by the subclass>");
        return NULL;
    }
    TRY(torch_device(decoder->build, record_signed(impl, IMPL_DEVICE_TYPE),
                     record_signed(impl, IMPL_DEVICE_INDEX), decoder->arena, &tensor->device));
    tensor_add_device(&tensor->base, tensor->device);
    return NULL;
}

static tpk_error *read_version(struct decoder *decoder, const struct record *impl,
                               struct torch_tensor *tensor)
{
    uint64_t counter = record_unsigned(impl, IMPL_COUNTER), version = 0;
    if (counter)
        TRY(read_member(decoder, COUNTER_VERSION, counter, &version));
    tensor->has_version = counter != 0;
    tensor->version = (uint32_t)version;
    return NULL;
}

static void add_bookkeeping(struct decoder *decoder, const struct record *impl,
                            const struct cxx_class *class, struct torch_tensor *tensor)
{
    const struct {
        const char *name;
        bool set;
    } flags[] = {
        {"contiguous", tensor->contiguous},
        {"channels_last", tensor->strides && record_unsigned(impl, IMPL_CHANNELS_LAST)},
        {"conjugate", tensor->keys & torch_key_bit(decoder->layout, "Conjugate")},
        {"negative", tensor->keys & torch_key_bit(decoder->layout, "Negative")},
        {"zero", tensor->keys & torch_key_bit(decoder->layout, "ZeroTensor")},
        {"wrapped_number", record_unsigned(impl, IMPL_WRAPPED_NUMBER)},
        {"inference", !(tensor->keys & torch_key_bit(decoder->layout, "ADInplaceOrView"))},
    };
    struct text words = {0}, list = {0};
    struct json json = {.out = &list};
    json_begin_array(&json, NULL);
    for (size_t i = 0; i < COUNT(flags); i++) {
        if (!flags[i].set)
            continue;
        json_put_string(&json, NULL, flags[i].name);
        text_printf(&words, "%s%s", words.length ? ", " : "", flags[i].name);
    }
    json_end_array(&json);
    text_add(&words, words.length ? "" : "none");
    tpk_tensor *base = &tensor->base;
    const char *flags_json = text_move(&list, base->arena);
    struct attribute *attribute =
        tensor_add_text(base, IN_INFO, "flags", text_move(&words, base->arena));
    if (attribute)
        attribute->json = flags_json;

    if (tensor->has_version)
        tensor_add_integer(base, IN_INFO, "version", tensor->version);
    tensor_add_integer(base, IN_INFO, "refcount", (uint32_t)record_unsigned(impl, IMPL_REFCOUNT));
    tensor_add_address(base, "address", tensor->impl);
    tensor_add_text(base, IN_INFO, "class", arena_copy(base->arena, class_name(class)));
    tensor_add_text(base, IN_INFO, "layout_origin", decoder->build->origin);
}

/* The tensors inside another are decoded in full, since their values may describe it. */
static bool is_outline(const struct decoder *decoder)
{
    return decoder->reader->wants_outline && decoder->depth == 1;
}

static tpk_error *decode_contents(struct decoder *decoder, const struct record *impl,
                                  const struct kind *kind, struct torch_tensor *tensor)
{
    tpk_tensor *base = &tensor->base;
    tensor->kind = kind->name;
    tensor->form = kind->name ? FORM_UNDECODED : FORM_DENSE;
    /* Only in a core is there more to say of a plain tensor: where its values come from. */
    if (!kind->name && is_outline(decoder) && !decoder->target->core) {
        tensor_lacks_values(base, "they were not looked for");
        return NULL;
    }
    if (!kind->name && tensor->strides)
        return torch_locate_values(decoder, impl, tensor);
    if (!kind->name) {
        tensor_lacks_values(base, "it has no plain sizes and strides");
        return NULL;
    }
    struct attribute *attribute = tensor_add_text(base, IN_BRIEF, "kind", kind->name);
    tensor_lacks_values(base, kind->why_no_values);
    if (kind->wraps_in_python)
        TRY(decode_subclass(decoder, tensor));
    if (!kind->decode || !attribute)
        return arena_check(base->arena);
    tpk_error *error = torch_need(decoder->build, kind->part);
    error = error ? error : kind->decode(decoder, impl, tensor);
    attribute->text = tensor->kind;
    base->is_composite = !error && base->values == VALUES_UNKNOWN && base->parts;
    if (error) {
        tensor->form = FORM_UNDECODED;
        base->values = VALUES_UNKNOWN;
        base->lacks_attributes = true;
        base->sparsity = NULL;
        base->unwrapped = NULL;
        base->parts = NULL;
        base->part_count = 0;
    }
    return arena_keep_cause(base->arena, error, &base->why_no_values);
}

static tpk_error *decode_defined(struct decoder *decoder, const struct cxx_class *class,
                                 struct torch_tensor *tensor)
{
    tpk_tensor *base = &tensor->base;
    struct record impl;
    TRY(torch_read_impl(decoder, tensor->impl, &impl));
    tensor->storage = record_unsigned(&impl, IMPL_STORAGE);
    tensor->keys = record_unsigned(&impl, IMPL_KEYS);
    tensor->scalar_type = record_unsigned(&impl, IMPL_DTYPE);
    TRY(torch_dtype(decoder->layout, tensor->scalar_type, decoder->arena, &base->dtype));
    const char *subclass = NULL;
    if (!is_outline(decoder) || tensor->keys & torch_key_bit(decoder->layout, "Python"))
        TRY(python_subclass_of(decoder, tensor->impl, &subclass));
    struct kind kind = torch_kind_of(decoder, class, tensor->keys, subclass);
    TRY(read_shape(decoder, &impl, &kind, tensor));
    if (tensor->strides && !is_outline(decoder)) {
        tensor->contiguous = record_unsigned(&impl, IMPL_CONTIGUOUS);
        tensor_add_integers(base, tensor->contiguous ? IN_TREE : IN_SUMMARY, "strides",
                            tensor->strides, base->rank);
        tensor_add_integer(base, IN_INFO, "offset", record_signed(&impl, IMPL_OFFSET));
    }
    TRY(read_impl_device(decoder, &impl, tensor));
    TRY(read_version(decoder, &impl, tensor));
    TRY(decode_contents(decoder, &impl, &kind, tensor));
    if (subclass)
        tensor_add_text(base, strcmp(subclass, "Parameter") == 0 ? IN_TREE : IN_SUMMARY, "subclass",
                        subclass);
    TRY(torch_read_autograd(decoder, &impl, tensor));
    if (is_outline(decoder))
        return NULL;
    TRY(torch_read_names(decoder, tensor));
    add_bookkeeping(decoder, &impl, class, tensor);
    return NULL;
}

tpk_error *torch_decode_member(struct decoder *decoder, size_t want, uint64_t address,
                               const tpk_tensor **ret)
{
    uint64_t impl;
    struct torch_tensor *tensor;
    TRY(read_member(decoder, want, address, &impl));
    TRY(torch_decode(decoder, impl, &tensor));
    if (!tensor->base.dtype)
        return error_new(TPK_CORRUPT, "a tensor inside it is undefined");
    *ret = &tensor->base;
    return NULL;
}

tpk_error *torch_decode(struct decoder *decoder, uint64_t impl, struct torch_tensor **ret)
{
    if (decoder->depth == 0)
        decoder->decoded = 0;
    if (decoder->depth >= MAX_NESTING || ++decoder->decoded > MAX_DECODED)
        return error_new(TPK_CORRUPT, "its wrappers form a cycle, or nest too deep");
    if (impl == 0)
        return error_new(TPK_CORRUPT, "null pointer: not constructed yet, or destroyed");
    const struct cxx_class *class;
    tpk_error *no_impl = expect_class(decoder->target, impl, "c10::TensorImpl", &class);
    if (no_impl)
        return error_is_missing_object(no_impl) ? torch_blame_freeing(decoder, impl, no_impl)
                                                : no_impl;
    struct torch_tensor *tensor = ARENA_NEW(decoder->arena, struct torch_tensor, 1);
    if (!tensor)
        return error_no_memory();
    tensor->impl = impl;
    tensor->base = (tpk_tensor){
        .arena = decoder->arena,
        .target = decoder->target,
        .family = &torch_family,
        .native = tensor,
        .rank = NO_SHAPE,
    };
    if (class_is(class, "c10::UndefinedTensorImpl")) {
        tensor_lacks_values(&tensor->base, "undefined tensor");
    } else {
        decoder->depth++;
        tpk_error *error = decode_defined(decoder, class, tensor);
        decoder->depth--;
        TRY(error);
    }
    TRY(arena_check(decoder->arena));
    *ret = tensor;
    return NULL;
}
