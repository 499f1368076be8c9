#include "frameworks/torch/types/companions.h"

#include <inttypes.h>
#include <string.h>

#include "frameworks/frameworks.h"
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
    int64_t value;
    TRY(target_read(decoder->target, address, &value, sizeof(value)));
    *ret = integer_object(decoder->arena, value);
    ret->c_type = "long";
    ret->address = address;
    return NULL;
}

tpk_error *read_symint(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t word;
    TRY(target_read_word(decoder->target, address, &word));
    if (word >> 62 != 2) /* those top bits mark a pointer to an expression */
        return read_long(decoder, address, ret);
    *ret = text_object("<symbolic>");
    return NULL;
}

struct list_context {
    struct decoder *decoder;
    plain_reader *read_item; /* if NULL, the item's type decides */
    struct lent item;
};

static tpk_error *read_list_item(const struct object *list, int64_t index, struct object *ret)
{
    const struct list_context *context = list->context;
    struct lent item = context->item;
    item.address = list->items.data + (uint64_t)index * item.size;
    return context->read_item ? context->read_item(context->decoder, item.address, ret)
                              : companion_read(context->decoder, item, ret);
}

static tpk_error *make_list(const char *title, struct span items, struct list_context context,
                            struct object *ret)
{
    struct arena *arena = context.decoder->arena;
    struct list_context *kept = ARENA_NEW(arena, struct list_context, 1);
    if (!kept)
        return error_no_memory();
    *kept = context;
    *ret = (struct object){
        .form = OBJECT_LIST,
        .text = arena_printf(arena, "%s(length=%" PRId64 ")", title, items.count),
        .arena = arena,
        .items = items,
        .read_child = read_list_item,
        .context = kept,
        .brackets = "[]",
        .is_plain = context.read_item == read_long || context.read_item == read_symint,
    };
    return NULL;
}

tpk_error *list_object(struct decoder *decoder, const char *title, struct span items,
                       uint64_t item_size, plain_reader *read_item, struct object *ret)
{
    return make_list(title, items, (struct list_context){decoder, read_item, {.size = item_size}},
                     ret);
}

static tpk_error *typed_list(struct decoder *decoder, const char *title, struct lent list,
                             uint64_t data, uint64_t count, struct object *ret)
{
    struct list_context context = {.decoder = decoder};
    struct span items;
    TRY(reader_find(decoder->reader, list, "<0>", &context.item));
    if (strcmp(context.item.name, "long") == 0)
        context.read_item = read_long;
    else if (strcmp(context.item.name, "c10::SymInt") == 0)
        context.read_item = read_symint;
    else if (strcmp(context.item.name, "at::Tensor") == 0)
        context.read_item = read_handle;
    /* These are a word each, even where the program only declares them. */
    if (context.read_item)
        context.item.size = sizeof(uint64_t);
    TRY(span_make(data, count, context.item.size, &items));
    /* One bad pointer should not be reported once for each item. */
    if (count)
        TRY(target_read(decoder->target, data + (count - 1) * context.item.size, &(char){0}, 1));
    bool tensor_list = context.read_item == read_handle && strcmp(title, "ArrayRef") == 0;
    return make_list(tensor_list ? "TensorList" : title, items, context, ret);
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

static tpk_error *read_vector(struct decoder *decoder, struct lent value, struct object *ret)
{
    struct lent item;
    struct span items;
    TRY(reader_find(decoder->reader, value, "_M_impl._M_start.*", &item));
    TRY(vector_read(decoder->target, value.address, item.size, &items));
    return typed_list(decoder, "vector", value, items.data, (uint64_t)items.count, ret);
}

static tpk_error *read_contained(struct decoder *decoder, struct lent value, uint64_t engaged,
                                 const char *path, struct object *ret)
{
    if (engaged > 1)
        return error_new(TPK_CORRUPT, "not a valid optional");
    *ret = text_object("nullopt");
    ret->json = "null";
    if (!engaged)
        return NULL;
    TRY(reader_find(decoder->reader, value, path, &value));
    return companion_read(decoder, value, ret);
}

static tpk_error *read_std_optional(struct decoder *decoder, struct lent value, struct object *ret)
{
    uint64_t engaged;
    TRY(reader_unsigned(decoder->reader, value, "_M_payload._M_engaged", &engaged));
    return read_contained(decoder, value, engaged, "_M_payload._M_payload._M_value", ret);
}

static tpk_error *read_c10_optional(struct decoder *decoder, struct lent value, struct object *ret)
{
    uint64_t engaged, data, count;
    if (starts_with(value.name, "c10::optional<c10::ArrayRef<")) {
        /* This one has no flag: an impossible ArrayRef stands for none. */
        TRY(reader_unsigned(decoder->reader, value, "storage_.value_.Data", &data));
        TRY(reader_unsigned(decoder->reader, value, "storage_.value_.Length", &count));
        engaged = data || !count;
    } else {
        TRY(reader_unsigned(decoder->reader, value, "init_", &engaged));
    }
    return read_contained(decoder, value, engaged, "storage_.value_", ret);
}

static tpk_error *read_optional_array(struct decoder *decoder, struct lent value,
                                      struct object *ret)
{
    TRY(reader_find(decoder->reader, value, "wrapped_opt_array_ref", &value));
    return companion_read(decoder, value, ret);
}

static tpk_error *read_maybe_owned(struct decoder *decoder, struct lent value, struct object *ret)
{
    /* A borrowed tensor is a handle too, in the same place. */
    TRY(reader_find(decoder->reader, value, "own_", &value));
    return read_handle(decoder, value.address, ret);
}

static tpk_error *read_stable_tensor(struct decoder *decoder, struct lent value, struct object *ret)
{
    uint64_t handle;
    TRY(reader_unsigned(decoder->reader, value, "ath_._M_ptr", &handle));
    return handle ? read_handle(decoder, handle, ret) : error_new(TPK_CORRUPT, "moved from");
}

static const struct companion {
    const char *name; /* a prefix, if it ends in one of "<,_" */
    const char *group;
    plain_reader *read_plain;
    template_reader *read_template;
} companions[] = {
    {"at::Tensor", "at::Tensor", read_handle, NULL},
    {"at::TensorBase", "at::Tensor", read_handle, NULL},
    {"at::OptionalTensorRef", "wrappers", read_handle, NULL},
    {"at::TensorRef", "wrappers", read_handle, NULL},
    {"c10::MaybeOwned<at::Tensor>", "wrappers", NULL, read_maybe_owned},
    {"c10::MaybeOwned<at::TensorBase>", "wrappers", NULL, read_maybe_owned},
    {"torch::stable::Tensor", "wrappers", NULL, read_stable_tensor},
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
    /* These have printers of their own, so only commands and the types above come here. */
    {"std::optional<", "std", NULL, read_std_optional},
    {"std::vector<", "std", NULL, read_vector},
    {"c10::intrusive_ptr<c10::TensorImpl,", "std", read_handle, NULL},
};

static const struct companion *companion_named(const char *name)
{
    for (size_t i = 0; i < COUNT(companions); i++)
        if (type_matches(name, companions[i].name))
            return &companions[i];
    return NULL;
}

const char *companion_group(const char *type_name)
{
    const struct companion *known = companion_named(type_name);
    return known ? known->group : library_of_type(type_name);
}

tpk_error *companion_read(struct decoder *decoder, struct lent value, struct object *ret)
{
    const struct companion *known = companion_named(value.name);
    if (known && known->read_plain)
        return known->read_plain(decoder, value.address, ret);
    if (known)
        return known->read_template(decoder, value, ret);
    if (library_of_type(value.name))
        return library_read(*decoder->reader, value, ret);
    *ret = (struct object){.form = OBJECT_FOREIGN,
                           .text = arena_printf(decoder->arena, "<%.200s>", value.name),
                           .type = value.type,
                           .address = value.address};
    return NULL;
}
