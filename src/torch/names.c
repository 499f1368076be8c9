#include "torch/names.h"

#include <inttypes.h>
#include <string.h>

/* Every other dtype is its enumerator in lower case. */
static const struct {
    const char *enumerator, *dtype;
} renamed[] = {
    {"Float", "float32"},
    {"Double", "float64"},
    {"Half", "float16"},
    {"Long", "int64"},
    {"Int", "int32"},
    {"Short", "int16"},
    {"Char", "int8"},
    {"Byte", "uint8"},
    {"ComplexHalf", "complex32"},
    {"ComplexFloat", "complex64"},
    {"ComplexDouble", "complex128"},
};

tpk_error *torch_dtype(const struct layout *layout, uint64_t scalar_type, struct arena *arena,
                       const struct dtype **ret)
{
    int64_t undefined = layout_enum_value(layout, SCALAR_TYPES, "Undefined");
    const char *enumerator = layout_enum_name(layout, SCALAR_TYPES, (int64_t)scalar_type);
    if (!enumerator || (int64_t)scalar_type > undefined)
        return error_new(TPK_CORRUPT, "dtype number %" PRIu64 " is no ScalarType", scalar_type);
    const char *name = lower_case(arena, enumerator);
    for (size_t i = 0; i < COUNT(renamed); i++)
        if (strcmp(renamed[i].enumerator, enumerator) == 0)
            name = renamed[i].dtype;
    *ret = dtype_named(name);
    if (!*ret) {
        struct dtype *unknown = ARENA_NEW(arena, struct dtype, 1);
        if (unknown)
            unknown->name = name;
        *ret = unknown;
    }
    return arena_check(arena);
}

tpk_error *torch_device(const struct layout *layout, int64_t type, int64_t index,
                        struct arena *arena, const char **ret)
{
    const char *enumerator = layout_enum_name(layout, DEVICE_TYPES, type);
    if (!enumerator || starts_with(enumerator, "COMPILE_TIME") || index < -1)
        return error_new(TPK_CORRUPT, "no device has type %" PRId64 " and index %" PRId64, type,
                         index);
    const char *name =
        strcmp(enumerator, "PrivateUse1") == 0 ? "privateuseone" : lower_case(arena, enumerator);
    *ret = index < 0 ? name : arena_printf(arena, "%s:%" PRId64, name, index);
    return arena_check(arena);
}

/* The low bits are the backends; functionality k is the k-th bit after them. */
static int64_t backend_bits(const struct layout *layout)
{
    return layout_enum_value(layout, BACKENDS, "EndOfBackendKeys");
}

static bool is_functionality(const struct layout *layout, int64_t key)
{
    return key > 0 && key < layout_enum_value(layout, DISPATCH_KEYS, "EndOfFunctionalityKeys");
}

uint64_t torch_key_bit(const struct layout *layout, const char *name)
{
    int64_t key = layout_enum_value(layout, DISPATCH_KEYS, name), backends = backend_bits(layout);
    if (!is_functionality(layout, key) || key > 64 || backends < 0 || backends > 64 - key)
        return 0;
    return UINT64_C(1) << (backends + key - 1);
}

const char *torch_key_at(const struct layout *layout, int bit)
{
    int64_t backends = backend_bits(layout);
    if (backends < 0 || !is_functionality(layout, bit - backends + 1))
        return NULL;
    return layout_enum_name(layout, DISPATCH_KEYS, bit - backends + 1);
}
