#include "tensor/dtype_names.h"

#include <string.h>

static const char *const prefixes[] = {"torch.", "numpy.", "np.", "torch::k", "at::k", "c10::k"};

static const struct {
    const char *alias, *name;
} aliases[] = {
    {"half", "float16"},       {"fp16", "float16"}, {"f16", "float16"},     {"bf16", "bfloat16"},
    {"float", "float32"},      {"fp32", "float32"}, {"f32", "float32"},     {"single", "float32"},
    {"double", "float64"},     {"fp64", "float64"}, {"f64", "float64"},     {"long", "int64"},
    {"i64", "int64"},          {"int", "int32"},    {"i32", "int32"},       {"short", "int16"},
    {"i16", "int16"},          {"byte", "uint8"},   {"chalf", "complex32"}, {"cfloat", "complex64"},
    {"cdouble", "complex128"},
};

tpk_error *dtype_from_user(const char *name, struct arena *arena, const struct dtype **ret)
{
    const char *bare = lower_case(arena, name);
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (starts_with(bare, prefixes[i]))
            bare += strlen(prefixes[i]);
    if (ends_with(bare, "_t")) /* as in uint8_t */
        bare = arena_printf(arena, "%.*s", (int)(strlen(bare) - strlen("_t")), bare);
    for (size_t i = 0; i < COUNT(aliases); i++)
        if (strcmp(bare, aliases[i].alias) == 0)
            bare = aliases[i].name;
    *ret = dtype_named(bare) ? dtype_named(bare) : dtype_of_c_type(name, arena);
    TRY(arena_check(arena));
    return *ret ? NULL
                : error_new(TPK_INVALID, "'%.80s' is not a dtype; give one such as -dtype float32",
                            name);
}
