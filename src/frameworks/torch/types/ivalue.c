/* IValue, and the lists, tuples and dictionaries of IValues. */
#include <inttypes.h>
#include <string.h>

#include "frameworks/torch/types/companions.h"

enum {
    MAX_STRING = 1000,
    /* a dict's size is limited, as an item is reached by walking from the first */
    MAX_DICT = 1 << 16,
    TAGS_SAMPLED = 64,
};

tpk_error *read_ivalue_tag(struct decoder *decoder, uint64_t address, const char **ret)
{
    int64_t number;
    TRY(torch_need(decoder->build, PART_VALUES));
    TRY(read_signed(decoder, IVALUE_TAG, address, &number));
    *ret = layout_enum_name(decoder->layout, IVALUE_TAG, number);
    return *ret ? NULL : error_new(TPK_CORRUPT, "no IValue has tag %" PRId64, number);
}

tpk_error *expect_alive(struct decoder *decoder, uint64_t object, const char *class)
{
    uint64_t references;
    TRY(torch_need(decoder->build, PART_VALUES));
    TRY(expect_class(decoder->target, object, class, NULL));
    /* Each of these classes begins with an intrusive_ptr_target, as StorageImpl does, so its
     * reference count is at the same offset. */
    TRY(read_member(decoder, STORAGE_REFCOUNT, object, &references));
    return (int32_t)references > 0 ? NULL
                                   : error_new(TPK_CORRUPT, "its %s was freed", unqualified(class));
}

static tpk_error *items_object(struct decoder *decoder, const char *title, const char *brackets,
                               struct span items, struct object *ret)
{
    uint64_t size = layout_size(decoder->layout, IVALUE);
    TRY(list_object(decoder, title, items, size, read_bare_ivalue, ret));
    ret->brackets = brackets;
    ret->is_plain = true;
    for (int64_t i = 0; i < items.count && i < TAGS_SAMPLED && ret->is_plain; i++) {
        const char *tag = "";
        TRY(read_ivalue_tag(decoder, items.data + (uint64_t)i * size, &tag));
        ret->is_plain = strcmp(tag, "Tensor") != 0 && strcmp(tag, "Tuple") != 0 &&
                        strcmp(tag, "Object") != 0 && !starts_with(tag, "Generic");
    }
    return NULL;
}

static tpk_error *read_list_impl(struct decoder *decoder, uint64_t impl, struct object *ret)
{
    struct span items;
    TRY(expect_alive(decoder, impl, "c10::detail::ListImpl"));
    TRY(vector_read(decoder->target, member_address(decoder, LIST_ITEMS, impl),
                    layout_size(decoder->layout, IVALUE), &items));
    return items_object(decoder, "List", "[]", items, ret);
}

tpk_error *read_list(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t impl;
    TRY(target_read_word(decoder->target, address, &impl));
    return read_list_impl(decoder, impl, ret);
}

static tpk_error *read_tuple(struct decoder *decoder, uint64_t tuple, struct object *ret)
{
    TRY(expect_alive(decoder, tuple, "c10::ivalue::Tuple"));
    uint64_t count, size = layout_size(decoder->layout, IVALUE);
    struct span items;
    TRY(read_member(decoder, TUPLE_INLINE_COUNT, tuple, &count));
    TRY(span_make(member_address(decoder, TUPLE_INLINE_ITEMS, tuple), count, size, &items));
    if (count * size > layout_size(decoder->layout, TUPLE_INLINE_ITEMS))
        return error_new(TPK_CORRUPT, "not a valid tuple");
    if (count == 0)
        TRY(vector_read(decoder->target, member_address(decoder, TUPLE_ITEMS, tuple), size,
                        &items));
    return items_object(decoder, "Tuple", "()", items, ret);
}

/* The entries are linked in the order of insertion. */
struct dict_cursor {
    struct decoder *decoder;
    int64_t index;
    uint64_t entry;
};

static tpk_error *read_dict_item(const struct object *dict, int64_t index, struct object *ret)
{
    struct dict_cursor *cursor = dict->context;
    struct decoder *decoder = cursor->decoder;
    if (cursor->index > index)
        *cursor = (struct dict_cursor){decoder, -1, dict->items.data};
    for (; cursor->index < index; cursor->index++)
        TRY(read_member(decoder, DICT_NEXT, cursor->entry, &cursor->entry));
    struct object key;
    TRY(read_bare_ivalue(decoder, member_address(decoder, DICT_KEY, cursor->entry), &key));
    tpk_error *error =
        read_bare_ivalue(decoder, member_address(decoder, DICT_VALUE, cursor->entry), ret);
    ret->name = key.form == OBJECT_TEXT ? key.text : NULL;
    return error;
}

static tpk_error *read_dict_impl(struct decoder *decoder, uint64_t dict, struct object *ret)
{
    uint64_t count, sentinel;
    TRY(expect_alive(decoder, dict, "c10::detail::DictImpl"));
    TRY(read_member(decoder, DICT_COUNT, dict, &count));
    TRY(read_member(decoder, DICT_SENTINEL, dict, &sentinel));
    if (count > MAX_DICT)
        return error_new(TPK_INVALID, "a Dict of %" PRIu64 " items is too large to show", count);
    struct dict_cursor *cursor = ARENA_NEW(decoder->arena, struct dict_cursor, 1);
    if (!cursor)
        return error_no_memory();
    *cursor = (struct dict_cursor){decoder, -1, sentinel};
    *ret = (struct object){.form = OBJECT_RECORD,
                           .text = arena_printf(decoder->arena, "Dict(length=%" PRIu64 ")", count),
                           .arena = decoder->arena,
                           .items = {sentinel, (int64_t)count},
                           .read_child = read_dict_item,
                           .context = cursor};
    return NULL;
}

tpk_error *read_dict(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t impl;
    TRY(target_read_word(decoder->target, address, &impl));
    return read_dict_impl(decoder, impl, ret);
}

static tpk_error *read_string(struct decoder *decoder, uint64_t string, struct object *ret)
{
    AUTO_TEXT text = {0};
    TRY(expect_alive(decoder, string, "c10::ivalue::ConstantString"));
    TRY(string_read(decoder->target, member_address(decoder, STRING_TEXT, string),
                    decoder->build->install.cxx11, MAX_STRING, &text));
    *ret = text_object(arena_printf(decoder->arena, "\"%s\"", text_string(&text)));
    return NULL;
}

static tpk_error *read_immediate(struct decoder *decoder, uint64_t address, const char *tag,
                                 uint64_t word, struct object *ret)
{
    struct arena *arena = decoder->arena;
    if (strcmp(tag, "Int") == 0) {
        *ret = integer_object(arena, (int64_t)word);
    } else if (strcmp(tag, "UInt") == 0) {
        *ret = text_object(arena_printf(arena, "%" PRIu64, word));
    } else if (strcmp(tag, "Double") == 0) {
        double value;
        memcpy(&value, &word, sizeof(value));
        *ret = double_object(arena, value);
    } else if (strcmp(tag, "Bool") == 0) {
        TRY(read_member(decoder, IVALUE_BOOL, address, &word));
        *ret = bool_object(word);
    } else if (strcmp(tag, "Device") == 0) {
        const char *name = NULL;
        TRY(read_device_members(decoder, IVALUE_DEVICE_TYPE, IVALUE_DEVICE_INDEX, address, &name));
        *ret = text_object(arena_printf(arena, "Device(%s)", name));
    } else {
        *ret = text_object(strcmp(tag, "None") == 0 ? "None" : arena_printf(arena, "<%s>", tag));
    }
    return NULL;
}

static tpk_error *read_complex_holder(struct decoder *decoder, uint64_t holder, struct object *ret)
{
    TRY(expect_alive(decoder, holder, "c10::ivalue::ComplexHolder"));
    return read_complex(decoder, member_address(decoder, COMPLEX_VALUE, holder), ret);
}

tpk_error *read_bare_ivalue(struct decoder *decoder, uint64_t address, struct object *ret)
{
    static const struct {
        const char *tag;
        plain_reader *read_pointee;
    } pointers[] = {
        {"Tensor", read_impl},          {"GenericList", read_list_impl},
        {"Tuple", read_tuple},          {"GenericDict", read_dict_impl},
        {"String", read_string},        {"ComplexDouble", read_complex_holder},
        {"Object", read_script_object},
    };
    const char *tag = "";
    uint64_t word;
    TRY(read_ivalue_tag(decoder, address, &tag));
    if (strcmp(tag, "Storage") == 0)
        return read_storage(decoder, member_address(decoder, IVALUE_WORD, address), ret);
    TRY(read_member(decoder, IVALUE_WORD, address, &word));
    for (size_t i = 0; i < COUNT(pointers); i++)
        if (strcmp(tag, pointers[i].tag) == 0)
            return pointers[i].read_pointee(decoder, word, ret);
    return read_immediate(decoder, address, tag, word, ret);
}

tpk_error *read_ivalue(struct decoder *decoder, uint64_t address, struct object *ret)
{
    TRY(read_bare_ivalue(decoder, address, ret));
    if (ret->form == OBJECT_TEXT)
        ret->text = arena_printf(decoder->arena, "IValue(%s)", ret->text);
    return NULL;
}
