#include "frameworks/torch/call/parameter_values.h"

#include <inttypes.h>
#include <string.h>

#include "frameworks/torch/tensor/dim_names.h"
#include "frameworks/torch/tensor/names.h"

enum {
    WORD = 8,
    ITEMS_TESTED = 16,
    MAX_STRING = 200,
};

/* c10::ArrayRef and c10::string_view. */
struct array_ref {
    uint64_t data, length;
};

tpk_error *parameter_read(struct decoder *decoder, const struct parameter_type *type,
                          struct passed_value value, struct object *ret)
{
    struct object decoded = text_object(arena_printf(decoder->arena, "<%.80s>", type->name));
    *ret = decoded;
    if (type->read)
        TRY(type->read(decoder, type, value, &decoded));
    else if (type->read_in_memory && !value.in_registers)
        TRY(type->read_in_memory(decoder, value.address, &decoded));
    else if (!value.in_registers)
        TRY(target_read_constant(decoder->target, value.address, &(char){0}, 1));
    *ret = decoded;
    return NULL;
}

/* Decodes what a wrapper holds. If that is not decoded, `ret` keeps the name of the wrapper. */
static tpk_error *read_item_of(struct decoder *decoder, const struct parameter_type *wrapper,
                               struct passed_value value, struct object *ret)
{
    struct parameter_type item = *wrapper->item;
    item.name = wrapper->name;
    return parameter_read(decoder, &item, value, ret);
}

/* Numbers */

/* The rest of a register or a stack slot may hold anything, so only the type's own bytes count. */
static tpk_error *read_bits(struct decoder *decoder, const struct parameter_type *type,
                            struct passed_value value, uint64_t *ret)
{
    *ret = 0;
    return value_read(decoder->target, value, ret, type->shape.size);
}

tpk_error *read_signed_parameter(struct decoder *decoder, const struct parameter_type *type,
                                 struct passed_value value, struct object *ret)
{
    uint64_t bits, sign = UINT64_C(1) << (8 * type->shape.size - 1);
    TRY(read_bits(decoder, type, value, &bits));
    *ret = integer_object(decoder->arena, (int64_t)((bits ^ sign) - sign));
    return NULL;
}

tpk_error *read_unsigned_parameter(struct decoder *decoder, const struct parameter_type *type,
                                   struct passed_value value, struct object *ret)
{
    uint64_t bits;
    TRY(read_bits(decoder, type, value, &bits));
    *ret = text_object(arena_printf(decoder->arena, "%" PRIu64, bits));
    ret->json = ret->text;
    return NULL;
}

tpk_error *read_bool_parameter(struct decoder *decoder, const struct parameter_type *type,
                               struct passed_value value, struct object *ret)
{
    uint64_t bits;
    TRY(read_bits(decoder, type, value, &bits));
    if (bits > 1)
        return error_new(TPK_CORRUPT, "not a bool");
    *ret = bool_object(bits);
    return NULL;
}

tpk_error *read_float_parameter(struct decoder *decoder, const struct parameter_type *type,
                                struct passed_value value, struct object *ret)
{
    union {
        float narrow;
        double wide;
    } number;
    TRY(value_read(decoder->target, value, &number, type->shape.size));
    bool is_narrow = type->shape.size == sizeof(float);
    *ret = double_object(decoder->arena, is_narrow ? number.narrow : number.wide);
    return NULL;
}

/* Enums and small structs */

tpk_error *read_dtype_parameter(struct decoder *decoder, const struct parameter_type *type,
                                struct passed_value value, struct object *ret)
{
    uint64_t bits;
    const struct dtype *dtype;
    TRY(read_bits(decoder, type, value, &bits));
    TRY(torch_dtype(decoder->layout, bits, decoder->arena, &dtype));
    *ret = text_object(dtype->name);
    return NULL;
}

/* `want` is a member of TensorOptions that has the enum as its type. */
static tpk_error *read_enumerator(struct decoder *decoder, const struct parameter_type *type,
                                  size_t want, struct passed_value value, struct object *ret)
{
    uint64_t bits;
    TRY(torch_need(decoder->build, PART_VALUES));
    TRY(read_bits(decoder, type, value, &bits));
    const char *name = layout_enum_name(decoder->layout, want, (int64_t)bits);
    if (!name || strcmp(name, "NumOptions") == 0)
        return error_new(TPK_CORRUPT, "no %s has number %" PRIu64, type->name, bits);
    *ret = text_object(torch_snake_case(name, decoder->arena));
    return NULL;
}

tpk_error *read_layout_parameter(struct decoder *decoder, const struct parameter_type *type,
                                 struct passed_value value, struct object *ret)
{
    return read_enumerator(decoder, type, OPTIONS_LAYOUT, value, ret);
}

tpk_error *read_memory_format_parameter(struct decoder *decoder, const struct parameter_type *type,
                                        struct passed_value value, struct object *ret)
{
    return read_enumerator(decoder, type, OPTIONS_FORMAT, value, ret);
}

static tpk_error *read_device_name(struct decoder *decoder, struct passed_value value,
                                   const char **ret)
{
    TRY(torch_need(decoder->build, PART_VALUES));
    struct record device = {.layout = decoder->layout, .size = DEVICE_SIZE};
    if (layout_size(decoder->layout, OPTIONS_DEVICE) != device.size)
        return error_new(TPK_NO_LAYOUT, "c10::Device has an unknown size in this build");
    TRY(value_read(decoder->target, value, device.bytes, device.size));
    return torch_device(decoder->build, record_signed(&device, DEVICE_TYPE),
                        record_signed(&device, DEVICE_INDEX), decoder->arena, ret);
}

tpk_error *read_device_parameter(struct decoder *decoder, const struct parameter_type *type,
                                 struct passed_value value, struct object *ret)
{
    (void)type;
    const char *name = NULL;
    TRY(read_device_name(decoder, value, &name));
    *ret = text_object(arena_printf(decoder->arena, "Device(%s)", name));
    return NULL;
}

/* A stream is a device and then a 64-bit number. */
tpk_error *read_stream_parameter(struct decoder *decoder, const struct parameter_type *type,
                                 struct passed_value value, struct object *ret)
{
    (void)type;
    const char *device = NULL;
    int64_t id;
    TRY(read_device_name(decoder, value, &device));
    TRY(value_read(decoder->target, value_member(value, WORD), &id, sizeof(id)));
    *ret = text_object(
        arena_printf(decoder->arena, "Stream(device='%s', id=%" PRId64 ")", device, id));
    return NULL;
}

tpk_error *read_key_set_parameter(struct decoder *decoder, const struct parameter_type *type,
                                  struct passed_value value, struct object *ret)
{
    uint64_t keys;
    TRY(read_bits(decoder, type, value, &keys));
    *ret = text_object(torch_key_set(decoder->layout, keys, decoder->arena));
    return NULL;
}

tpk_error *read_dimname_parameter(struct decoder *decoder, const struct parameter_type *type,
                                  struct passed_value value, struct object *ret)
{
    TRY(torch_need(decoder->build, PART_NAMED));
    if (layout_size(decoder->layout, DIMNAME) != type->shape.size)
        return NULL;
    struct record dimname = {.layout = decoder->layout, .size = type->shape.size};
    TRY(value_read(decoder->target, value, dimname.bytes, dimname.size));
    const char *name = "";
    tpk_error *error = torch_dim_name(decoder, record_unsigned(&dimname, DIMNAME_SYMBOL), &name);
    /* The table of names may be out of reach, so a failure says nothing against the place. */
    if (error)
        return error_drop_unless_fatal(error);
    *ret =
        text_object(strcmp(name, "*") == 0 ? "None" : arena_printf(decoder->arena, "\"%s\"", name));
    return NULL;
}

tpk_error *read_generator(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t impl;
    const struct cxx_class *class = NULL;
    TRY(target_read_word(decoder->target, address, &impl));
    if (impl)
        TRY(expect_class(decoder->target, impl, "c10::GeneratorImpl", &class));
    *ret = text_object(arena_printf(decoder->arena, "Generator(%s)",
                                    class ? unqualified(class_name(class)) : "undefined"));
    return NULL;
}

tpk_error *read_node(struct decoder *decoder, uint64_t address, struct object *ret)
{
    const struct cxx_class *class = NULL;
    TRY(expect_class(decoder->target, address, "torch::autograd::Node", &class));
    *ret =
        text_object(arena_printf(decoder->arena, "%s at 0x%" PRIx64, class_name(class), address));
    return NULL;
}

/* A SymBool is a bool, and then a pointer that is set if it stands for an expression instead. */
tpk_error *read_symbool(struct decoder *decoder, uint64_t address, struct object *ret)
{
    struct {
        uint8_t value;
        uint64_t expression;
    } symbool;
    TRY(target_read(decoder->target, address, &symbool, sizeof(symbool)));
    if (!symbool.expression && symbool.value > 1)
        return error_new(TPK_CORRUPT, "not a bool");
    *ret = symbool.expression ? text_object("<symbolic>") : bool_object(symbool.value);
    return NULL;
}

/* Strings */

static tpk_error *read_characters(struct decoder *decoder, uint64_t data, uint64_t length,
                                  struct object *ret)
{
    AUTO_TEXT text = {0};
    TRY(characters_read(decoder->target, data, length, MAX_STRING, &text));
    *ret = text_object(arena_printf(decoder->arena, "\"%s\"", text_string(&text)));
    return NULL;
}

tpk_error *read_c10_string_view(struct decoder *decoder, const struct parameter_type *type,
                                struct passed_value value, struct object *ret)
{
    (void)type;
    struct array_ref view;
    TRY(value_read(decoder->target, value, &view, sizeof(view)));
    return read_characters(decoder, view.data, view.length, ret);
}

tpk_error *read_std_string_view(struct decoder *decoder, const struct parameter_type *type,
                                struct passed_value value, struct object *ret)
{
    (void)type;
    struct {
        uint64_t length, data;
    } view;
    TRY(value_read(decoder->target, value, &view, sizeof(view)));
    return read_characters(decoder, view.data, view.length, ret);
}

/* References and optionals */

static struct object nullopt(void)
{
    struct object none = text_object("nullopt");
    none.json = "null";
    return none;
}

tpk_error *read_reference(struct decoder *decoder, const struct parameter_type *type,
                          struct passed_value value, struct object *ret)
{
    uint64_t address;
    TRY(read_bits(decoder, type, value, &address));
    return read_item_of(decoder, type, value_in_memory(address), ret);
}

tpk_error *read_pointer(struct decoder *decoder, const struct parameter_type *type,
                        struct passed_value value, struct object *ret)
{
    uint64_t address;
    TRY(read_bits(decoder, type, value, &address));
    return address ? read_item_of(decoder, type, value_in_memory(address), ret) : NULL;
}

tpk_error *read_optional_ref(struct decoder *decoder, const struct parameter_type *type,
                             struct passed_value value, struct object *ret)
{
    *ret = nullopt();
    return read_pointer(decoder, type, value, ret);
}

tpk_error *read_flagged_optional(struct decoder *decoder, const struct parameter_type *type,
                                 struct passed_value value, struct object *ret)
{
    uint8_t is_set;
    TRY(value_read(decoder->target, value_member(value, type->flag_offset), &is_set, 1));
    if (is_set > 1)
        return error_new(TPK_CORRUPT, "not a valid optional");
    if (is_set)
        return read_item_of(decoder, type, value_member(value, type->item_offset), ret);
    *ret = nullopt();
    return NULL;
}

/* c10::optional<ArrayRef> has no flag: an array with a length but no data stands for none. */
tpk_error *read_packed_optional(struct decoder *decoder, const struct parameter_type *type,
                                struct passed_value value, struct object *ret)
{
    struct array_ref array;
    TRY(value_read(decoder->target, value, &array, sizeof(array)));
    if (array.data || !array.length)
        return read_item_of(decoder, type, value, ret);
    *ret = nullopt();
    return NULL;
}

/* Lists */

/* Items are read only when they are shown, so a wrong place would otherwise pass for a list. */
static tpk_error *check_first_items(const struct object *list)
{
    for (int64_t i = 0; i < list->items.count && i < ITEMS_TESTED; i++)
        TRY(list->read_child(list, i, &(struct object){0}));
    return NULL;
}

struct array_context {
    struct decoder *decoder;
    const struct parameter_type *item;
    struct passed_value first;
};

static tpk_error *read_array_item(const struct object *list, int64_t index, struct object *ret)
{
    const struct array_context *array = list->context;
    size_t offset = (size_t)index * array->item->shape.size;
    return parameter_read(array->decoder, array->item, value_member(array->first, offset), ret);
}

static tpk_error *read_array(struct decoder *decoder, const struct parameter_type *item,
                             struct passed_value first, struct span items, struct object *ret)
{
    struct array_context *context = ARENA_NEW(decoder->arena, struct array_context, 1);
    if (!context)
        return error_no_memory();
    *context = (struct array_context){decoder, item, first};
    const char *title = item->read_in_memory == read_handle ? "TensorList" : "ArrayRef";
    *ret = (struct object){
        .form = OBJECT_LIST,
        .text = arena_printf(decoder->arena, "%s(length=%" PRId64 ")", title, items.count),
        .arena = decoder->arena,
        .items = items,
        .read_child = read_array_item,
        .context = context,
        .brackets = "[]",
        .is_plain = item->is_plain,
    };
    return check_first_items(ret);
}

tpk_error *read_array_ref_parameter(struct decoder *decoder, const struct parameter_type *type,
                                    struct passed_value value, struct object *ret)
{
    struct array_ref array;
    struct span items;
    TRY(value_read(decoder->target, value, &array, sizeof(array)));
    TRY(span_make(array.data, array.length, type->item->shape.size, &items));
    return read_array(decoder, type->item, value_in_memory(items.data), items, ret);
}

tpk_error *read_std_array(struct decoder *decoder, const struct parameter_type *type,
                          struct passed_value value, struct object *ret)
{
    struct span items = {.count = (int64_t)(type->shape.size / type->item->shape.size)};
    return read_array(decoder, type->item, value, items, ret);
}

static tpk_error *read_tuple_item(const struct object *list, int64_t index, struct object *ret)
{
    const struct array_context *tuple = list->context;
    const struct tuple_item *item = &tuple->item->tuple_items[index];
    return parameter_read(tuple->decoder, item->type, value_member(tuple->first, item->offset),
                          ret);
}

tpk_error *read_tuple(struct decoder *decoder, const struct parameter_type *type,
                      struct passed_value value, struct object *ret)
{
    struct array_context *context = ARENA_NEW(decoder->arena, struct array_context, 1);
    if (!context)
        return error_no_memory();
    *context = (struct array_context){decoder, type, value};
    *ret = (struct object){
        .form = OBJECT_LIST,
        .text = arena_printf(decoder->arena, "tuple(length=%zu)", type->tuple_length),
        .arena = decoder->arena,
        .items = {.count = (int64_t)type->tuple_length},
        .read_child = read_tuple_item,
        .context = context,
        .brackets = "()",
    };
    return check_first_items(ret);
}

/* A list whose items are a word each. */
static tpk_error *read_words(struct decoder *decoder, const char *title, uint64_t data,
                             uint64_t count, plain_reader *read_item, struct object *ret)
{
    struct span items;
    TRY(span_make(data, count, WORD, &items));
    TRY(list_object(decoder, title, items, WORD, read_item, ret));
    return check_first_items(ret);
}

static tpk_error *read_vector_of_tensors(struct decoder *decoder, uint64_t address,
                                         plain_reader *read_item, struct object *ret)
{
    struct span items;
    TRY(vector_read(decoder->target, address, WORD, &items));
    return read_words(decoder, "TensorList", items.data, (uint64_t)items.count, read_item, ret);
}

tpk_error *read_tensor_vector(struct decoder *decoder, uint64_t address, struct object *ret)
{
    return read_vector_of_tensors(decoder, address, read_handle, ret);
}

tpk_error *read_long_vector(struct decoder *decoder, uint64_t address, struct object *ret)
{
    struct span items;
    TRY(vector_read(decoder->target, address, WORD, &items));
    return read_words(decoder, "vector", items.data, (uint64_t)items.count, read_long, ret);
}

tpk_error *read_ivalue_vector(struct decoder *decoder, uint64_t address, struct object *ret)
{
    struct span items;
    TRY(torch_need(decoder->build, PART_VALUES));
    uint64_t item_size = layout_size(decoder->layout, IVALUE);
    TRY(vector_read(decoder->target, address, item_size, &items));
    return list_object(decoder, "Stack", items, item_size, read_bare_ivalue, ret);
}

/* The layout knows at::DimVector as a TensorIterator's shape, which starts with its data pointer.
 */
tpk_error *read_dim_vector(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t data, count;
    TRY(torch_need(decoder->build, PART_ITERATOR));
    uint64_t as_iterator = address - layout_offset(decoder->layout, ITERATOR_SHAPE);
    TRY(read_member(decoder, ITERATOR_SHAPE, as_iterator, &data));
    TRY(read_member(decoder, ITERATOR_RANK, as_iterator, &count));
    return read_words(decoder, "SmallVector", data, count, read_long, ret);
}

static tpk_error *read_handle_reference(struct decoder *decoder, uint64_t address,
                                        struct object *ret)
{
    uint64_t handle;
    TRY(target_read_word(decoder->target, address, &handle));
    return read_handle(decoder, handle, ret);
}

/* c10::IListRef<Tensor> holds an ArrayRef, or points to a List or to a vector of references. */
tpk_error *read_tensor_list_ref(struct decoder *decoder, uint64_t address, struct object *ret)
{
    enum {
        UNBOXED,
        BOXED,
        MATERIALIZED
    };
    struct {
        union {
            struct array_ref array;
            uint64_t pointer;
        };
        uint32_t tag;
    } list;
    TRY(target_read(decoder->target, address, &list, sizeof(list)));
    switch (list.tag) {
    case UNBOXED:
        return read_words(decoder, "TensorList", list.array.data, list.array.length, read_handle,
                          ret);
    case BOXED:
        return read_list(decoder, list.pointer, ret);
    case MATERIALIZED:
        return read_vector_of_tensors(decoder, list.pointer, read_handle_reference, ret);
    default:
        return error_new(TPK_CORRUPT, "not a list of tensors");
    }
}
