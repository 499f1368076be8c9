#include "torch/kinds.h"

#include <string.h>

#include "torch/names.h"

/* Wrappers copy the keys of what they wrap, so subclasses are told by RTTI. */
static const struct {
    const char *class;
    struct kind kind;
} subclasses[] = {
    {"at::SparseTensorImpl", {.name = "sparse_coo"}},
    {"at::SparseCsrTensorImpl", {.name = "sparse_compressed"}},
    {"at::QTensorImpl", {.name = "quantized", .strided = true}},
    {"at::native::NestedTensorImpl", {.name = "nested", .ragged = true}},
    {"at::FunctionalTensorWrapper", {.name = "functional"}},
    {"at::functorch::BatchedTensorImpl", {.name = "batched", .mirrors_shape = true}},
    {"at::BatchedTensorImpl", {.name = "legacy_batched", .mirrors_shape = true}},
    {"at::functorch::TensorWrapper", {.name = "grad_tracking", .strided = true}},
};

/* The keys that leave a tensor's values what its storage holds. Any other, even one that is newer
 * than this list, makes it another kind. */
static bool is_plain_key(const char *name)
{
    static const char *const plain[] = {
        "Dense", "Named", "Conjugate", "Negative", "ZeroTensor", "ADInplaceOrView",
    };
    for (size_t i = 0; i < COUNT(plain); i++)
        if (strcmp(name, plain[i]) == 0)
            return true;
    return starts_with(name, "Autograd") || starts_with(name, "Autocast");
}

static struct kind kind_by_keys(struct decoder *decoder, uint64_t keys)
{
    const struct layout *layout = decoder->layout;
    if (keys & torch_key_bit(layout, "NestedTensor"))
        return (struct kind){.name = "jagged", .ragged = true};
    if (keys & torch_key_bit(layout, "Python"))
        return (struct kind){.name = "python_subclass", .strided = true};
    for (uint64_t rest = keys; rest; rest &= rest - 1) {
        const char *key = torch_key_at(layout, __builtin_ctzll(rest));
        if (key && !is_plain_key(key))
            return (struct kind){.name = lower_case(decoder->arena, key)};
    }
    if (!(keys & torch_key_bit(layout, "Dense")))
        return (struct kind){.name = "unknown"};
    return (struct kind){.strided = true};
}

struct kind torch_kind_of(struct decoder *decoder, const struct cxx_class *class,
                          const struct record *impl)
{
    uint64_t keys = record_unsigned(impl, IMPL_KEYS);
    if (class_is(class, "c10::TensorImpl"))
        return kind_by_keys(decoder, keys);
    for (size_t i = 0; i < COUNT(subclasses); i++)
        if (class_is(class, subclasses[i].class))
            return subclasses[i].kind;
    if (keys & torch_key_bit(decoder->layout, "MkldnnCPU"))
        return (struct kind){.name = "mkldnn"};
    return (struct kind){.name = arena_printf(decoder->arena, "%.80s", class_name(class))};
}
