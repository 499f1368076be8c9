#include "frameworks/torch/tensor/kinds.h"

#include <string.h>

#include "frameworks/torch/tensor/names.h"

#define IN_PARTS "its values are in its parts"
#define NOT_DECODED "the values of this kind of tensor are not decoded"

/* A wrapper copies the dispatch keys of what it wraps, so the keys cannot tell the subclasses of
 * TensorImpl apart. Their class names from RTTI do. */
static const struct {
    const char *class;
    struct kind kind;
} subclasses[] = {
    {"at::SparseTensorImpl", {"sparse_coo", .why_no_values = IN_PARTS, decode_coo, PART_SPARSE}},
    {"at::SparseCsrTensorImpl",
     {"sparse_compressed", .why_no_values = IN_PARTS, decode_compressed, PART_SPARSE}},
    {"at::QTensorImpl",
     {"quantized", .strided = true, .why_no_values = NOT_DECODED, decode_quantized,
      PART_QUANTIZED}},
    {"at::native::NestedTensorImpl",
     {"nested", .ragged = true, .why_no_values = IN_PARTS, decode_nested, PART_NESTED}},
    {"at::FunctionalTensorWrapper",
     {"functional", .why_no_values = IN_PARTS, decode_functional, PART_FUNCTIONAL}},
    {"at::functorch::BatchedTensorImpl",
     {"batched", .mirrors_shape = true, .why_no_values = IN_PARTS, decode_batched, PART_FUNCTORCH}},
    {"at::functorch::TensorWrapper",
     {"grad_tracking", .why_no_values = IN_PARTS, decode_grad_tracking, PART_FUNCTORCH}},
    {"at::BatchedTensorImpl",
     {"legacy_batched", .mirrors_shape = true, .why_no_values = NOT_DECODED}},
};

/* Whether a tensor with this dispatch key still has exactly the values that its storage holds. Any
 * other key, even one that is newer than this list, makes it another kind. */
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

static struct kind undecoded(const char *name)
{
    return (struct kind){name, .why_no_values = NOT_DECODED};
}

static struct kind kind_by_keys(struct decoder *decoder, uint64_t keys, const char *subclass)
{
    const struct layout *layout = decoder->layout;
    bool python = keys & torch_key_bit(layout, "Python");
    if (keys & torch_key_bit(layout, "NestedTensor"))
        return (struct kind){"jagged", .ragged = true, .why_no_values = "Python holds its values",
                             .wraps_in_python = true};
    if (keys & torch_key_bit(layout, "Fake") ||
        (python && subclass && strcmp(subclass, "FakeTensor") == 0))
        return (struct kind){"fake", .strided = true, .why_no_values = "a fake tensor has no data"};
    if (python)
        return (struct kind){"python_subclass", .strided = true,
                             .why_no_values = "its __torch_dispatch__ decides its values",
                             .wraps_in_python = true};
    for (uint64_t rest = keys; rest; rest &= rest - 1) {
        const char *key = torch_key_at(layout, __builtin_ctzll(rest));
        if (key && !is_plain_key(key))
            return undecoded(lower_case(decoder->arena, key));
    }
    return keys & torch_key_bit(layout, "Dense") ? (struct kind){.strided = true}
                                                 : undecoded("unknown");
}

/* A Python subclass with __torch_dispatch__ can be made over a sparse, quantized or nested tensor
 * too. A wrapper only copies the key from what it wraps, which is then judged by itself. */
static struct kind unless_python_decides(struct decoder *decoder, struct kind kind, uint64_t keys,
                                         const char *subclass)
{
    bool is_wrapper = kind.part == PART_FUNCTIONAL || kind.part == PART_FUNCTORCH;
    uint64_t python_key = keys & torch_key_bit(decoder->layout, "Python");
    if (is_wrapper || !python_key)
        return kind;
    struct kind decided = kind_by_keys(decoder, python_key, subclass);
    decided.strided = kind.strided;
    decided.ragged = kind.ragged;
    return decided;
}

struct kind torch_kind_of(struct decoder *decoder, const struct cxx_class *class, uint64_t keys,
                          const char *subclass)
{
    if (class_is(class, "c10::TensorImpl"))
        return kind_by_keys(decoder, keys, subclass);
    for (size_t i = 0; i < COUNT(subclasses); i++)
        if (class_is(class, subclasses[i].class))
            return unless_python_decides(decoder, subclasses[i].kind, keys, subclass);
    if (keys & torch_key_bit(decoder->layout, "MkldnnCPU"))
        return undecoded("mkldnn");
    return undecoded(arena_printf(decoder->arena, "%.80s", class_name(class)));
}
