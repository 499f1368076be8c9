#include "frameworks/torch/operators/types.h"

#include <dwarf.h>
#include <search.h>
#include <string.h>

#include "target/type_name.h"

enum {
    WORD = 8,
};

#define STRUCT_OF(struct_name, struct_size, by_address, ...)                        \
    {                                                                               \
        .tag = DW_TAG_structure_type, .name = (struct_name), .size = (struct_size), \
        .is_passed_by_address = (by_address),                                       \
        .members = (const struct described_member[]){__VA_ARGS__},                  \
        .member_count = COUNT(((const struct described_member[]){__VA_ARGS__}))     \
    }

static const struct described_type void_pointer = {.tag = DW_TAG_pointer_type};
/* gdb 13 aborts on arithmetic with a member of a value that is spread over registers, if the member
 * has just the type that the arithmetic needs. So such members have a name of their own, or are
 * const. */
static const struct described_type size_type = {DW_TAG_base_type, "size_t", WORD,
                                                .encoding = DW_ATE_unsigned};
static const struct described_type short_type = {DW_TAG_base_type, "short", 2,
                                                 .encoding = DW_ATE_signed};
static const struct described_type impl_holder =
    STRUCT_OF("intrusive_ptr_to_impl", WORD, true, {"target_", &void_pointer, 0});
static const struct described_type tensor =
    STRUCT_OF("at::Tensor", WORD, true, {"impl_", &impl_holder, 0});

/* The enums and SymInt are numbers here, so that a condition can compare them. */
static int encoding_of(const char *name)
{
    static const struct {
        const char *name;
        int encoding;
    } numbers[] = {
        {"bool", DW_ATE_boolean},          {"double", DW_ATE_float},
        {"long", DW_ATE_signed},           {"signed char", DW_ATE_signed},
        {"c10::Layout", DW_ATE_signed},    {"c10::MemoryFormat", DW_ATE_signed},
        {"c10::QScheme", DW_ATE_unsigned}, {"c10::ScalarType", DW_ATE_signed},
        {"c10::SymInt", DW_ATE_signed},
    };
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (strcmp(name, numbers[i].name) == 0)
            return numbers[i].encoding;
    return 0;
}

static const struct described_type *keep(struct arena *arena, struct described_type type)
{
    struct described_type *kept = ARENA_NEW(arena, struct described_type, 1);
    if (kept)
        *kept = type;
    return kept;
}

/* Gives a copy of a struct with one more member. */
static struct described_type with_member(struct arena *arena, struct described_type type,
                                         struct described_member member)
{
    struct described_member *members =
        ARENA_NEW(arena, struct described_member, type.member_count + 1);
    for (size_t i = 0; members && i <= type.member_count; i++)
        members[i] = i < type.member_count ? type.members[i] : member;
    type.member_count = members ? type.member_count + 1 : 0;
    type.members = members;
    return type;
}

static struct described_type struct_named(struct arena *arena, const char *name,
                                          struct value_shape shape)
{
    if (strcmp(name, tensor.name) == 0)
        return tensor;
    struct described_type type = {DW_TAG_structure_type, name, shape.size ? shape.size : WORD,
                                  .is_passed_by_address = shape.by_address};
    /* The member tells the printers that an old copy of the value may point to what is gone. */
    return type.size < WORD
               ? type
               : with_member(arena, type, (struct described_member){"opaque", &void_pointer, 0});
}

/* Makes `type` a reference, a pointer or a const if its name says so, and else leaves it zeroed. */
static tpk_error *describe_modifier(struct operator_types *types, const char *name,
                                    struct described_type *type)
{
    static const struct {
        const char *suffix;
        int tag;
    } modifiers[] = {{"&&", DW_TAG_rvalue_reference_type},
                     {"&", DW_TAG_reference_type},
                     {"*", DW_TAG_pointer_type},
                     {" const", DW_TAG_const_type}};
    for (size_t i = 0; i < COUNT(modifiers) && !type->tag; i++) {
        if (!ends_with(name, modifiers[i].suffix))
            continue;
        const struct operator_type *target;
        int length = (int)(strlen(name) - strlen(modifiers[i].suffix));
        TRY(operator_type_named(types, arena_printf(types->dialect.arena, "%.*s", length, name),
                                &target));
        *type = (struct described_type){.tag = modifiers[i].tag, .target = target->as_parameter};
    }
    return NULL;
}

static tpk_error *describe_array_ref(struct operator_types *types, const char *name,
                                     struct described_type *ret)
{
    struct arena *arena = types->dialect.arena;
    const struct operator_type *data;
    TRY(operator_type_named(
        types, arena_printf(arena, "%s const*", template_argument(name, 0, arena)), &data));
    *ret = (struct described_type){DW_TAG_structure_type, name, .size = (size_t)2 * WORD};
    *ret = with_member(arena, *ret, (struct described_member){"Data", data->as_parameter, 0});
    *ret = with_member(arena, *ret, (struct described_member){"Length", &size_type, WORD});
    return NULL;
}

/* The members are not called has_value and value, because gdb would take `dim.value()` for a call
 * to the address in that member. */
static tpk_error *describe_optional(struct operator_types *types,
                                    const struct parameter_type *optional,
                                    struct described_type *ret)
{
    struct arena *arena = types->dialect.arena;
    const struct operator_type *flag, *item;
    TRY(operator_type_named(types, "bool const", &flag));
    TRY(operator_type_named(types, arena_printf(arena, "%s const", optional->item->name), &item));
    *ret = (struct described_type){DW_TAG_structure_type, optional->name, optional->shape.size,
                                   .is_passed_by_address = optional->shape.by_address};
    *ret =
        with_member(arena, *ret,
                    (struct described_member){"is_set", flag->as_parameter, optional->flag_offset});
    *ret = with_member(
        arena, *ret, (struct described_member){"held", item->as_parameter, optional->item_offset});
    return NULL;
}

/* gdb 10 ignores that a type is passed by address, and so looks for a small result in registers. A
 * member that is not aligned makes it look in memory. */
static struct described_type returned_in_memory(struct arena *arena, const char *name,
                                                struct value_shape shape)
{
    return with_member(arena, struct_named(arena, name, shape),
                       (struct described_member){"unaligned", &short_type, 1});
}

static tpk_error *describe(struct operator_types *types, struct operator_type *type)
{
    struct arena *arena = types->dialect.arena;
    const struct parameter_type *passed;
    struct described_type described = {0};
    TRY(parameter_type_named(types->dialect, type->name, &passed));
    type->shape = passed->shape;
    TRY(describe_modifier(types, type->name, &described));
    if (encoding_of(type->name))
        described = (struct described_type){DW_TAG_base_type, type->name, type->shape.size,
                                            .encoding = encoding_of(type->name)};
    else if (!described.tag && type_matches(type->name, "c10::ArrayRef<"))
        TRY(describe_array_ref(types, type->name, &described));
    else if (passed->read == read_flagged_optional)
        TRY(describe_optional(types, passed, &described));
    else if (!described.tag)
        described = struct_named(arena, type->name, type->shape);
    type->as_parameter = type->as_result = keep(arena, described);
    if (type->shape.by_address)
        type->as_result = keep(arena, returned_in_memory(arena, type->name, type->shape));
    return arena_check(arena);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct operator_type *)a)->name, ((const struct operator_type *)b)->name);
}

tpk_error *operator_type_named(struct operator_types *types, const char *name,
                               const struct operator_type **ret)
{
    struct operator_type **known =
        tfind(&(struct operator_type){.name = name}, &types->by_name, compare_names);
    struct operator_type *type =
        known ? *known : ARENA_NEW(types->dialect.arena, struct operator_type, 1);
    if (!type)
        return error_no_memory();
    *ret = type;
    if (known)
        return NULL;
    type->name = name;
    TRY(describe(types, type));
    return tsearch(type, &types->by_name, compare_names) ? NULL : error_no_memory();
}

tpk_error *this_type_of(struct operator_types *types, const char *class_name,
                        const struct described_type **ret)
{
    struct arena *arena = types->dialect.arena;
    const struct described_type *class =
        keep(arena, (struct described_type){.tag = DW_TAG_structure_type, .name = class_name});
    *ret = keep(arena, (struct described_type){.tag = DW_TAG_pointer_type, .target = class});
    return arena_check(arena);
}

tpk_error *meta_result_type(struct operator_types *types, const char *members,
                            struct operator_type *ret)
{
    struct arena *arena = types->dialect.arena;
    struct described_type described = {.tag = DW_TAG_structure_type, .name = "meta_return_ty"};
    struct value_shape shape = {0};
    struct declaration list;
    *ret = (struct operator_type){.name = described.name};
    if (!split_parameters(members, ';', arena, &list))
        return NULL;
    for (size_t i = 0; i < list.count; i++) {
        const char *name = demangled_spelling(list.parameters[i].type, arena);
        const struct operator_type *type = NULL;
        if (name)
            TRY(operator_type_named(types, name, &type));
        if (!type || !type->shape.size)
            return NULL;
        shape.size -= shape.padding; /* These are members of one struct, and not of nested ones. */
        shape.padding = 0;
        size_t offset = i ? offset_of_second(shape, type->shape) : 0;
        shape = i ? shape_of_struct(shape, type->shape) : type->shape;
        described = with_member(
            arena, described,
            (struct described_member){list.parameters[i].name, type->as_parameter, offset});
    }
    described.size = shape.size;
    described.is_passed_by_address = shape.by_address;
    ret->shape = shape;
    ret->as_result = keep(arena, described);
    return arena_check(arena);
}

static void leave_to_arena(void *type)
{
    (void)type;
}

void operator_types_free(struct operator_types *types)
{
    tdestroy(types->by_name, leave_to_arena);
    types->by_name = NULL;
}
