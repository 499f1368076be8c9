#include "frameworks/torch/types/companions.h"

#include <inttypes.h>
#include <string.h>

#include "frameworks/containers.h"
#include "frameworks/torch/tensor/symbolic.h"
#include "frameworks/torch/types/accessor.h"
#include "target/type_name.h"

typedef tpk_error *template_reader(struct decoder *decoder, struct lent value, struct object *ret);

tpk_error *read_impl(struct decoder *decoder, uint64_t impl, struct object *ret)
{
    struct torch_tensor *tensor;
    TRY(torch_decode(decoder, impl, &tensor));
    *ret = tensor_object(&tensor->base);
    return NULL;
}

tpk_error *read_handle(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t impl;
    TRY(target_read_word(decoder->target, address, &impl));
    return read_impl(decoder, impl, ret);
}

tpk_error *read_long(struct decoder *decoder, uint64_t address, struct object *ret)
{
    return read_long_at(decoder->target, decoder->arena, address, ret);
}

tpk_error *read_symint(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t word;
    TRY(target_read_word(decoder->target, address, &word));
    if (!symint_is_symbolic(word))
        return read_long(decoder, address, ret);
    *ret = text_object("<symbolic>");
    return NULL;
}

struct plain_items {
    struct decoder *decoder;
    plain_reader *read_item;
};

static tpk_error *read_plain_item(void *context, uint64_t address, struct object *ret)
{
    const struct plain_items *items = context;
    return items->read_item(items->decoder, address, ret);
}

tpk_error *list_object(struct decoder *decoder, const char *title, struct span items,
                       uint64_t item_size, plain_reader *read_item, struct object *ret)
{
    struct plain_items *context = ARENA_NEW(decoder->arena, struct plain_items, 1);
    if (!context)
        return error_no_memory();
    *context = (struct plain_items){decoder, read_item};
    TRY(make_list(decoder->arena, title, items, item_size, read_plain_item, context, ret));
    ret->is_plain = read_item == read_long || read_item == read_symint;
    return NULL;
}

/* A Tensor and a SymInt are one word each. They are read without the debugger's idea of their size,
 * which is 0 where the program only declares them. */
static tpk_error *typed_list(struct decoder *decoder, const char *title, struct lent list,
                             uint64_t data, uint64_t count, struct object *ret)
{
    struct lent item;
    struct span items;
    TRY(reader_find(decoder->reader, list, "<0>", &item));
    bool of_tensors = strcmp(item.name, "at::Tensor") == 0;
    if (!of_tensors && strcmp(item.name, "c10::SymInt") != 0)
        return read_typed_list(decoder->reader, title, list, data, count, ret);
    TRY(check_items(decoder->target, data, count, sizeof(uint64_t), &items));
    return list_object(decoder, of_tensors && strcmp(title, "ArrayRef") == 0 ? "TensorList" : title,
                       items, sizeof(uint64_t), of_tensors ? read_handle : read_symint, ret);
}

static tpk_error *read_array_ref(struct decoder *decoder, struct lent value, struct object *ret)
{
    uint64_t data, count;
    TRY(reader_unsigned(decoder->reader, value, "Length", &count));
    TRY(reader_unsigned(decoder->reader, value, "Data", &data));
    return typed_list(decoder, "ArrayRef", value, data, count, ret);
}

static tpk_error *read_small_vector(struct decoder *decoder, struct lent value, struct object *ret)
{
    uint64_t data, count, capacity;
    TRY(reader_unsigned(decoder->reader, value, "BeginX", &data));
    TRY(reader_unsigned(decoder->reader, value, "Size", &count));
    TRY(reader_unsigned(decoder->reader, value, "Capacity", &capacity));
    if (count > capacity)
        return error_new(TPK_CORRUPT, "its size %" PRIu64 " is over its capacity", count);
    return typed_list(decoder, "SmallVector", value, data, count, ret);
}

static tpk_error *read_vector_of_words(struct decoder *decoder, struct lent value,
                                       struct object *ret)
{
    struct span items;
    TRY(read_vector_span(decoder->reader, value, sizeof(uint64_t), &items));
    return typed_list(decoder, "vector", value, items.data, (uint64_t)items.count, ret);
}

static tpk_error *read_c10_optional(struct decoder *decoder, struct lent value, struct object *ret)
{
    uint64_t engaged, data, count;
    if (starts_with(value.name, "c10::optional<c10::ArrayRef<")) {
        /* This optional has no flag to say that it is empty. An ArrayRef that could not exist
         * stands for nullopt. */
        TRY(reader_unsigned(decoder->reader, value, "storage_.value_.Data", &data));
        TRY(reader_unsigned(decoder->reader, value, "storage_.value_.Length", &count));
        engaged = data || !count;
    } else {
        TRY(reader_unsigned(decoder->reader, value, "init_", &engaged));
    }
    return read_optional_contents(decoder->reader, value, engaged, "storage_.value_", ret);
}

static tpk_error *read_optional_array(struct decoder *decoder, struct lent value,
                                      struct object *ret)
{
    TRY(reader_find(decoder->reader, value, "wrapped_opt_array_ref", &value));
    return reader_read_any(decoder->reader, value, ret);
}

static tpk_error *read_maybe_owned(struct decoder *decoder, struct lent value, struct object *ret)
{
    /* A borrowed tensor is stored just as an owned one is, at the same offset. */
    TRY(reader_find(decoder->reader, value, "own_", &value));
    return read_handle(decoder, value.address, ret);
}

/* A stable tensor is a shared_ptr to an at::Tensor. */
tpk_error *read_stable_handle(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t handle;
    TRY(target_read_word(decoder->target, address, &handle));
    return handle ? read_handle(decoder, handle, ret) : error_new(TPK_CORRUPT, "moved from");
}

static const struct companion {
    const char *name; /* the type's name; or how it begins, if this ends in '<', ',' or '_' */
    const char *printer;
    plain_reader *read_plain;
    template_reader *read_template;
} companions[] = {
    {"at::Tensor", "at::Tensor", read_handle, NULL},
    {"at::TensorBase", "at::Tensor", read_handle, NULL},
    {"at::OptionalTensorRef", "wrappers", read_handle, NULL},
    {"at::TensorRef", "wrappers", read_handle, NULL},
    {"c10::MaybeOwned<at::Tensor>", "wrappers", NULL, read_maybe_owned},
    {"c10::MaybeOwned<at::TensorBase>", "wrappers", NULL, read_maybe_owned},
    {"torch::stable::Tensor", "wrappers", read_stable_handle, NULL},
    {"c10::optional<", "wrappers", NULL, read_c10_optional},
    {"c10::OptionalArrayRef<", "wrappers", NULL, read_optional_array},
    {"c10::ArrayRef<", "lists", NULL, read_array_ref},
    {"c10::HeaderOnlyArrayRef<", "lists", NULL, read_array_ref},
    {"c10::SmallVector<", "lists", NULL, read_small_vector},
    {"c10::List<", "lists", read_list, NULL},
    {"c10::Dict<", "lists", read_dict, NULL},
    {"c10::SymInt", "values", read_symint, NULL},
    {"c10::Scalar", "values", read_scalar, NULL},
    {"c10::IValue", "values", read_ivalue, NULL},
    {"c10::TensorOptions", "values", read_options, NULL},
    {"c10::Device", "values", read_device, NULL},
    {"caffe2::TypeMeta", "values", read_type_meta, NULL},
    {"c10::DispatchKeySet", "values", read_key_set, NULL},
    {"c10::Storage", "values", read_storage, NULL},
    {"c10::Half", "values", NULL, read_small_float},
    {"c10::BFloat16", "values", NULL, read_small_float},
    {"c10::Float8_", "values", NULL, read_small_float},
    {"at::TensorAccessor<", "accessors", NULL, read_accessor},
    {"at::GenericPackedTensorAccessor<", "accessors", NULL, read_accessor},
    {"torch::headeronly::detail::TensorAccessor<", "accessors", NULL, read_accessor},
    {"torch::headeronly::detail::GenericPackedTensorAccessor<", "accessors", NULL, read_accessor},
    {"at::TensorIterator", "iterators", read_iterator, NULL},
    {"at::TensorIteratorBase", "iterators", read_iterator, NULL},
    {"torch::autograd::AutogradContext", "autograd", read_context, NULL},
    {"torch::autograd::SavedVariable", "autograd", read_saved_variable, NULL},
    {"torch::jit::Module", "modules", read_script_handle, NULL},
    {"torch::jit::Object", "modules", read_script_handle, NULL},
    {"c10::intrusive_ptr<c10::ivalue::Object,", "modules", read_script_handle, NULL},
    {"c10::ivalue::Object", "modules", read_script_object, NULL},
    /* libstdc++ has printers for these, so they are read here only for a command, or as the
     * contents of one of the types above. */
    {"std::vector<at::Tensor,", "std", NULL, read_vector_of_words},
    {"std::vector<c10::SymInt,", "std", NULL, read_vector_of_words},
    /* The debugger finds these objects itself, behind a pointer or a derived class, and passes them
     * under these names (TPK_ROOT_OF_CLASS). */
    {"c10::TensorImpl", NULL, read_impl, NULL},
    {"torch::nn::Module", NULL, read_module, NULL},
};

static const struct companion *companion_named(const char *name)
{
    for (size_t i = 0; i < COUNT(companions); i++)
        if (type_matches(name, companions[i].name))
            return &companions[i];
    return NULL;
}

bool companion_is_known(const char *type_name)
{
    return companion_named(type_name) != NULL;
}

const char *companion_printer(const char *type_name)
{
    return companion_named(type_name)->printer;
}

tpk_error *companion_read(struct decoder *decoder, struct lent value, struct object *ret)
{
    const struct companion *known = companion_named(value.name);
    return known->read_plain ? known->read_plain(decoder, value.address, ret)
                             : known->read_template(decoder, value, ret);
}
