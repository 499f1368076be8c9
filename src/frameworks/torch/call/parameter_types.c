#include "frameworks/torch/call/parameter_types.h"

#include <stdlib.h>
#include <string.h>

#include "target/type_name.h"

enum {
    MAX_NESTING = 8,
    MAX_ARRAY_LENGTH = 16, /* of a std::array */
};

#define POINTER INTEGER_SHAPE(8)
#define TWO_WORDS INTEGERS_SHAPE(16, 8)
#define HANDLE BY_ADDRESS_SHAPE(8, 8)
#define VECTOR BY_ADDRESS_SHAPE(24, 8)
#define OF_UNKNOWN_SIZE BY_ADDRESS_SHAPE(0, 0)

/* Types that are not made from another. Each name is a pattern for type_matches, and the first
 * match wins. */
static const struct parameter_type simple_types[] = {
    {"bool", INTEGER_SHAPE(1), .read = read_bool_parameter, .is_plain = true},
    {"signed char", INTEGER_SHAPE(1), .read = read_signed_parameter, .is_plain = true},
    {"short", INTEGER_SHAPE(2), .read = read_signed_parameter, .is_plain = true},
    {"int", INTEGER_SHAPE(4), .read = read_signed_parameter, .is_plain = true},
    {"long", INTEGER_SHAPE(8), .read = read_signed_parameter, .is_plain = true},
    {"unsigned char", INTEGER_SHAPE(1), .read = read_unsigned_parameter, .is_plain = true},
    {"unsigned short", INTEGER_SHAPE(2), .read = read_unsigned_parameter, .is_plain = true},
    {"unsigned int", INTEGER_SHAPE(4), .read = read_unsigned_parameter, .is_plain = true},
    {"unsigned long", INTEGER_SHAPE(8), .read = read_unsigned_parameter, .is_plain = true},
    {"float", FLOAT_SHAPE(4), .read = read_float_parameter, .is_plain = true},
    {"double", FLOAT_SHAPE(8), .read = read_float_parameter, .is_plain = true},

    {"c10::ScalarType", INTEGER_SHAPE(1), .read = read_dtype_parameter, .is_plain = true},
    {"c10::Layout", INTEGER_SHAPE(1), .read = read_layout_parameter, .is_plain = true},
    {"c10::MemoryFormat", INTEGER_SHAPE(1), .read = read_memory_format_parameter, .is_plain = true},
    {"c10::QScheme", INTEGER_SHAPE(1), .read = read_unsigned_parameter, .is_plain = true},
    {"c10::Device", INTEGERS_SHAPE(DEVICE_SIZE, 1), .read = read_device_parameter,
     .is_plain = true},
    {"at::Dimname", INTEGERS_SHAPE(8, 4), .read = read_dimname_parameter, .is_plain = true},
    {"c10::Stream", TWO_WORDS, .read = read_stream_parameter, .is_plain = true},
    {"c10::DispatchKeySet", INTEGER_SHAPE(8), .read = read_key_set_parameter, .is_plain = true},
    {"c10::basic_string_view<char>", TWO_WORDS, .read = read_c10_string_view, .is_plain = true},
    {"std::basic_string_view<char,", TWO_WORDS, .read = read_std_string_view, .is_plain = true},

    {"c10::TensorOptions", INTEGERS_SHAPE(8, 2), .read_in_memory = read_options, .is_plain = true},
    {"at::Tensor", HANDLE, .read_in_memory = read_handle},
    {"at::TensorBase", HANDLE, .read_in_memory = read_handle},
    {"at::OptionalTensorRef", HANDLE, .read_in_memory = read_handle},
    {"at::Generator", HANDLE, .read_in_memory = read_generator},
    {"c10::Storage", HANDLE, .read_in_memory = read_storage},
    {"c10::List<", HANDLE, .read_in_memory = read_list},
    {"c10::SymInt", HANDLE, .read_in_memory = read_symint, .is_plain = true},
    {"c10::Scalar", BY_ADDRESS_SHAPE(32, 16), .read_in_memory = read_scalar, .is_plain = true},
    {"c10::IValue", OF_UNKNOWN_SIZE, .read_in_memory = read_ivalue},
    {"c10::SymBool", BY_ADDRESS_SHAPE(16, 8), .read_in_memory = read_symbool, .is_plain = true},
    {"torch::stable::Tensor", BY_ADDRESS_SHAPE(16, 8), .read_in_memory = read_stable_handle},
    {"c10::SmallVector<long, 5u>", BY_ADDRESS_SHAPE(56, 8), .read_in_memory = read_dim_vector},
    {"std::vector<at::Tensor,", VECTOR, .read_in_memory = read_tensor_vector},
    {"std::vector<long,", VECTOR, .read_in_memory = read_long_vector},
    {"std::vector<c10::IValue,", VECTOR, .read_in_memory = read_ivalue_vector},

    /* These are decoded only behind a reference or a pointer. An IListRef by value goes by address
     * in old releases and on the stack in new ones, and no layout tells which. */
    {"c10::IListRef<at::Tensor>", .read_in_memory = read_tensor_list_ref},
    {"torch::autograd::Node", .read_in_memory = read_node},
    {"at::TensorIterator", .read_in_memory = read_iterator},
    {"at::TensorIteratorBase", .read_in_memory = read_iterator},
    {"torch::autograd::AutogradContext", .read_in_memory = read_context},

    /* These are not decoded, but their shapes give the places of the arguments that follow. */
    {"char", .shape = INTEGER_SHAPE(1)},
    {"c10::DeviceType", .shape = INTEGER_SHAPE(1)},
    {"c10::DispatchKey", .shape = INTEGER_SHAPE(2)},
    {"caffe2::TypeMeta", .shape = INTEGER_SHAPE(2)},
    {"c10::basic_string_view<", .shape = TWO_WORDS},
    {"std::basic_string_view<", .shape = TWO_WORDS},
    {"c10::intrusive_ptr<", .shape = HANDLE},
    {"c10::SmallVector<", .shape = OF_UNKNOWN_SIZE},
    {"std::vector<", .shape = OF_UNKNOWN_SIZE},
    {"std::shared_ptr<", .shape = OF_UNKNOWN_SIZE},
    {"std::function<", .shape = OF_UNKNOWN_SIZE},
    {"std::string", .shape = OF_UNKNOWN_SIZE},
    {"std::__cxx11::basic_string<", .shape = OF_UNKNOWN_SIZE},
};

static const struct value_shape one_byte = INTEGER_SHAPE(1);

static bool is_decoded(const struct parameter_type *type)
{
    return type->read || type->read_in_memory;
}

/* Completes a type that is made from another, given its `name` and `item`. */
typedef tpk_error *type_maker(struct type_dialect dialect, struct parameter_type *type);

static tpk_error *make_array_ref(struct type_dialect dialect, struct parameter_type *type)
{
    (void)dialect;
    type->shape = (struct value_shape)TWO_WORDS;
    if (is_decoded(type->item) && type->item->shape.size)
        type->read = read_array_ref_parameter;
    return NULL;
}

static tpk_error *make_std_array(struct type_dialect dialect, struct parameter_type *type)
{
    unsigned long length = strtoul(template_argument(type->name, 1, dialect.arena), NULL, 10);
    if (length == 0 || length > MAX_ARRAY_LENGTH)
        return NULL;
    type->shape = type->item->shape;
    for (unsigned long i = 1; i < length; i++)
        type->shape = shape_of_struct(type->shape, type->item->shape);
    if (is_decoded(type->item) && type->shape.size)
        type->read = read_std_array;
    return NULL;
}

/* struct { T value; bool is_set; } */
static tpk_error *make_std_optional(struct type_dialect dialect, struct parameter_type *type)
{
    (void)dialect;
    type->shape = shape_of_struct(type->item->shape, one_byte);
    if (type->shape.size) {
        type->flag_offset = offset_of_second(type->item->shape, one_byte);
        type->read = read_flagged_optional;
    }
    return NULL;
}

/* struct { bool is_set; union { unsigned char dummy; T value; }; }
 * The dummy sends even a double to an integer register. */
static tpk_error *make_c10_optional(struct type_dialect dialect, struct parameter_type *type)
{
    (void)dialect;
    if (type_matches(type->item->name, "c10::ArrayRef<")) {
        type->shape = type->item->shape;
        type->read = read_packed_optional;
        return NULL;
    }
    struct value_shape storage = shape_of_union(one_byte, type->item->shape);
    type->shape = shape_of_struct(one_byte, storage);
    /* c10::string_view has an assignment operator of its own, and c10::optional gives itself a copy
     * constructor for such a type. */
    type->shape.by_address |= type_matches(type->item->name, "c10::basic_string_view<");
    if (type->shape.size) {
        type->item_offset = offset_of_second(one_byte, storage);
        type->read = read_flagged_optional;
    }
    return NULL;
}

/* OptionalArrayRef<T> wraps an optional<ArrayRef<T>>, of the kind that TensorImpl also uses. */
static tpk_error *make_optional_array_ref(struct type_dialect dialect, struct parameter_type *type)
{
    struct parameter_type *array = ARENA_NEW(dialect.arena, struct parameter_type, 1);
    if (!array)
        return error_no_memory();
    array->name = arena_printf(dialect.arena, "c10::ArrayRef<%s>", type->item->name);
    array->item = type->item;
    TRY(make_array_ref(dialect, array));
    type->item = array;
    return dialect.has_std_optional ? make_std_optional(dialect, type)
                                    : make_c10_optional(dialect, type);
}

static tpk_error *make_optional_ref(struct type_dialect dialect, struct parameter_type *type)
{
    (void)dialect;
    type->shape = (struct value_shape)POINTER;
    type->read = read_optional_ref;
    return NULL;
}

/* Templates whose first argument is their item. */
static const struct {
    const char *pattern;
    type_maker *make;
} templates[] = {
    {"c10::ArrayRef<", make_array_ref},
    {"std::array<", make_std_array},
    {"std::optional<", make_std_optional},
    {"c10::optional<", make_c10_optional},
    {"c10::OptionalArrayRef<", make_optional_array_ref},
    {"c10::OptionalRef<", make_optional_ref},
};

/* A `long *` or a `bool &` may be an array, or a result that is not yet set. The same goes for any
 * other type that needs no constructor, so only a const reference to one is followed. A TensorList
 * is the exception, because each tensor in it is checked. */
static bool is_safe_to_follow(const struct parameter_type *type)
{
    struct value_shape item = type->item->shape;
    return ends_with(type->name, " const&") || item.by_address || !shape_is_placeable(item) ||
           strcmp(type->item->name, "c10::ArrayRef<at::Tensor>") == 0;
}

static void make_pointer_or_reference(struct parameter_type *type)
{
    static const struct parameter_type opaque = {0};
    type->shape = (struct value_shape)POINTER;
    if (!is_safe_to_follow(type))
        type->item = &opaque;
    /* A reference must lead to memory even if we do not decode what is there; a pointer need not.
     */
    if (ends_with(type->name, "&"))
        type->read = read_reference;
    else if (is_decoded(type->item))
        type->read = read_pointer;
}

/* "T" from "T const&", "T&&" or "T*". */
static const char *pointee_name(const char *name, struct arena *arena)
{
    int length = (int)strlen(name) - (ends_with(name, "&&") ? 2 : 1);
    const char *pointee = arena_printf(arena, "%.*s", length, name);
    if (!ends_with(pointee, " const"))
        return pointee;
    return arena_printf(arena, "%.*s", length - (int)strlen(" const"), name);
}

static tpk_error *describe(struct type_dialect dialect, const char *name, int nesting,
                           const struct parameter_type **ret);

/* libstdc++ lays out a tuple from its last item to its first, and gives it a move constructor. */
static tpk_error *make_tuple(struct type_dialect dialect, int nesting, struct parameter_type *type)
{
    struct tuple_item *items = ARENA_NEW(dialect.arena, struct tuple_item, MAX_ARRAY_LENGTH);
    size_t count = 0, size = 0;
    type->shape = (struct value_shape)OF_UNKNOWN_SIZE;
    for (const char *name;
         items && *(name = template_argument(type->name, (int)count, dialect.arena)); count++) {
        if (count == MAX_ARRAY_LENGTH)
            return NULL;
        TRY(describe(dialect, name, nesting + 1, &items[count].type));
    }
    for (size_t i = count; i-- > 0; size += items[i].type->shape.size) {
        if (items[i].type->shape.alignment != sizeof(uint64_t) || items[i].type->shape.padding)
            return NULL; /* A neighbour might lie in its padding. */
        items[i].offset = size;
    }
    type->shape = (struct value_shape)BY_ADDRESS_SHAPE(size, sizeof(uint64_t));
    type->tuple_items = items;
    type->tuple_length = count;
    type->read = read_tuple;
    return NULL;
}

static tpk_error *describe(struct type_dialect dialect, const char *name, int nesting,
                           const struct parameter_type **ret)
{
    struct parameter_type *type = ARENA_NEW(dialect.arena, struct parameter_type, 1);
    if (!type)
        return error_no_memory();
    type->name = name;
    *ret = type;
    if (nesting > MAX_NESTING)
        return NULL;
    if (ends_with(name, "&") || ends_with(name, "*")) {
        TRY(describe(dialect, pointee_name(name, dialect.arena), nesting + 1, &type->item));
        make_pointer_or_reference(type);
        return NULL;
    }
    if (type_matches(name, "std::tuple<"))
        return make_tuple(dialect, nesting, type);
    for (size_t i = 0; i < COUNT(templates); i++) {
        if (type_matches(name, templates[i].pattern)) {
            const char *item_name = template_argument(name, 0, dialect.arena);
            TRY(describe(dialect, item_name, nesting + 1, &type->item));
            return templates[i].make(dialect, type);
        }
    }
    for (size_t i = 0; i < COUNT(simple_types); i++) {
        if (type_matches(name, simple_types[i].name)) {
            *type = simple_types[i];
            type->name = name;
            break;
        }
    }
    return NULL;
}

tpk_error *parameter_type_named(struct type_dialect dialect, const char *name,
                                const struct parameter_type **ret)
{
    TRY(describe(dialect, name, 0, ret));
    return arena_check(dialect.arena);
}

struct type_dialect dialect_of(const struct decoder *decoder)
{
    const char *flag = decoder->layout->fields[IMPL_HAS_DEVICE].path;
    return (struct type_dialect){decoder->arena, strstr(flag, "_M_engaged") != NULL};
}
