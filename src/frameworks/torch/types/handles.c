#include "frameworks/torch/types/handles.h"

#include <string.h>

#include "target/type_name.h"

enum {
    WORD = 8,
};

static const struct handle {
    const char *name;   /* a pattern for type_matches */
    const char *member; /* which holds the pointer; "" for the whole */
    /* A unique_ptr keeps its deleter, if that has a size, before the pointer. */
    bool is_last_word;
    const char *pointee; /* NULL if that is the template's first argument */
} handles[] = {
    {"std::unique_ptr<", "", true, NULL},
    {"std::shared_ptr<", "", false, NULL},
    {"c10::intrusive_ptr<", "", false, NULL},
    {"torch::aot_inductor::RAIIAtenTensorHandle", "handle_", true, "at::Tensor"},
    {"torch::aot_inductor::ConstantHandle", "handle_", true, "at::Tensor"},
    {"torch::aot_inductor::MaybeOwningAtenTensorHandle", "handle_", true, "at::Tensor"},
};

static const struct handle *handle_named(const char *type_name)
{
    for (size_t i = 0; i < COUNT(handles); i++)
        if (type_matches(type_name, handles[i].name))
            return &handles[i];
    return NULL;
}

static plain_reader *reader_of_pointee(const struct handle *handle, const char *type_name)
{
    AUTO_ARENA arena = {0};
    const char *name = handle->pointee ? handle->pointee : template_argument(type_name, 0, &arena);
    /* The last is how PyTorch's C interface calls an at::Tensor. */
    if (strcmp(name, "at::Tensor") == 0 || strcmp(name, "at::TensorBase") == 0 ||
        strcmp(name, "AtenTensorOpaque") == 0)
        return read_handle;
    return strcmp(name, "c10::TensorImpl") == 0 ? read_impl : NULL;
}

bool is_tensor_handle(const char *type_name)
{
    const struct handle *handle = handle_named(type_name);
    return handle && reader_of_pointee(handle, type_name);
}

tpk_error *read_tensor_handle(struct decoder *decoder, struct lent value, struct object *ret)
{
    const struct handle *handle = handle_named(value.name);
    plain_reader *read_pointee = reader_of_pointee(handle, value.name);
    uint64_t pointer;
    if (*handle->member)
        TRY(reader_find(decoder->reader, value, handle->member, &value));
    if (!read_pointee || (handle->is_last_word && value.size < WORD))
        return error_new(TPK_NO_LAYOUT, "the debug info only declares %s", value.name);
    TRY(target_read_word(decoder->target,
                         value.address + (handle->is_last_word ? value.size - WORD : 0), &pointer));
    if (pointer)
        return read_pointee(decoder, pointer, ret);
    *ret = text_object("nullptr");
    ret->json = "null";
    return NULL;
}
