#include "frameworks/torch/tensor/names.h"

#include <inttypes.h>
#include <string.h>

#include "frameworks/torch/build/own_dwarf.h"
#include "target/libstdcxx.h"

enum {
    MAX_DEVICE_NAME = 64,
};

/* These dtypes are named differently in C++. Any other's name is its enumerator in lower case. */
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

/* A backend outside PyTorch takes the device type PrivateUse1, and may give it a name such as
 * "npu". libc10 keeps that in a static string, which is empty until then. A stripped libc10 has no
 * symbol for it, and the default name is shown, which PyTorch goes on accepting. */
static tpk_error *private_device_name(struct torch_build *build, struct arena *arena,
                                      const char **ret)
{
    if (!build->sought_device_name) {
        struct definitions found;
        TRY(target_symbol(build->target, build->sources->module,
                          "_ZN3c10L24privateuse1_backend_nameE", &found));
        build->device_name = found.count ? found.symbols[0].address : 0;
        build->sought_device_name = true;
    }
    AUTO_TEXT name = {0};
    if (build->device_name)
        TRY(string_read(build->target, build->device_name, build->install.cxx11, MAX_DEVICE_NAME,
                        &name));
    *ret = name.length ? lower_case(arena, name.data) : "privateuseone";
    return NULL;
}

tpk_error *torch_device(struct torch_build *build, int64_t type, int64_t index, struct arena *arena,
                        const char **ret)
{
    const char *enumerator = layout_enum_name(&build->layout, DEVICE_TYPES, type);
    if (!enumerator || starts_with(enumerator, "COMPILE_TIME") || index < -1)
        return error_new(TPK_CORRUPT, "no device has type %" PRId64 " and index %" PRId64, type,
                         index);
    const char *name = lower_case(arena, enumerator);
    if (strcmp(enumerator, "PrivateUse1") == 0)
        TRY(private_device_name(build, arena, &name));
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

const char *torch_snake_case(const char *enumerator, struct arena *arena)
{
    AUTO_TEXT spaced = {0};
    for (const char *at = enumerator; *at; at++) {
        bool starts_word = at > enumerator && at[-1] >= 'a' && *at <= 'Z';
        text_printf(&spaced, "%s%c", starts_word ? "_" : "", *at);
    }
    return lower_case(arena, text_move(&spaced, arena));
}

static void add_key(struct text *names, const char *name)
{
    text_printf(names, "%s%s", names->length ? ", " : "", name ? name : "UNKNOWN_TENSOR_TYPE_ID");
}

const char *torch_key_set(const struct layout *layout, uint64_t keys, struct arena *arena)
{
    AUTO_TEXT names = {0};
    int64_t backends = backend_bits(layout);
    for (int bit = 0; bit < 64; bit++) {
        if (bit < backends || !(keys >> bit & 1))
            continue;
        /* A functionality that has a key per backend is printed once for each in the set. */
        const char *name = torch_key_at(layout, bit);
        int64_t start = layout_enum_value(
            layout, DISPATCH_KEYS, arena_printf(arena, "StartOf%sBackends", name ? name : ""));
        if (start < 0)
            add_key(&names, name);
        for (int backend = 0; start >= 0 && backend < backends; backend++)
            if (keys >> backend & 1)
                add_key(&names, layout_enum_name(layout, DISPATCH_KEYS, start + backend + 1));
    }
    return arena_printf(arena, "DispatchKeySet(%s)", text_move(&names, arena));
}
