/* Small values: Scalar, TensorOptions, Device, TypeMeta, DispatchKeySet and Storage. */
#include <inttypes.h>
#include <string.h>

#include "format/number.h"
#include "frameworks/torch/tensor/names.h"
#include "frameworks/torch/tensor/storage.h"
#include "frameworks/torch/types/companions.h"

tpk_error *read_complex(struct decoder *decoder, uint64_t address, struct object *ret)
{
    double parts[2];
    TRY(target_read(decoder->target, address, parts, sizeof(parts)));
    const char *real = double_object(decoder->arena, parts[0]).text,
               *imaginary = double_object(decoder->arena, parts[1]).text;
    *ret = text_object(
        arena_printf(decoder->arena, "%s%s%sj", real, imaginary[0] == '-' ? "" : "+", imaginary));
    return NULL;
}

tpk_error *read_scalar(struct decoder *decoder, uint64_t address, struct object *ret)
{
    struct arena *arena = decoder->arena;
    int64_t number;
    union {
        int64_t integer;
        double real;
    } word;
    TRY(torch_need(decoder->build, PART_VALUES));
    TRY(read_signed(decoder, SCALAR_TAG, address, &number));
    TRY(read_signed(decoder, SCALAR_WORD, address, &word.integer));
    const char *tag = layout_enum_name(decoder->layout, SCALAR_TAG, number);
    if (!tag || !starts_with(tag, "HAS_"))
        return error_new(TPK_CORRUPT, "no Scalar has tag %" PRId64, number);
    tag += strlen("HAS_");
    if (strcmp(tag, "d") == 0)
        *ret = double_object(arena, word.real);
    else if (strcmp(tag, "i") == 0)
        *ret = integer_object(arena, word.integer);
    else if (strcmp(tag, "u") == 0)
        *ret = text_object(arena_printf(arena, "%" PRIu64, (uint64_t)word.integer));
    else if (strcmp(tag, "b") == 0)
        *ret = bool_object(word.integer);
    else if (strcmp(tag, "z") == 0)
        TRY(read_complex(decoder, member_address(decoder, SCALAR_WORD, address), ret));
    else
        *ret = text_object(tag[0] == 's' ? "<symbolic>" : "<of an unknown type>");
    ret->text = arena_printf(arena, "Scalar(%s)", ret->text);
    return NULL;
}

tpk_error *read_device_members(struct decoder *decoder, size_t type_want, size_t index_want,
                               uint64_t address, const char **ret)
{
    int64_t type, index;
    TRY(torch_need(decoder->build, PART_VALUES));
    TRY(read_signed(decoder, type_want, address, &type));
    TRY(read_signed(decoder, index_want, address, &index));
    return torch_device(decoder->build, type, index, decoder->arena, ret);
}

tpk_error *read_device(struct decoder *decoder, uint64_t address, struct object *ret)
{
    const char *name = NULL;
    TRY(read_device_members(decoder, DEVICE_TYPE, DEVICE_INDEX, address, &name));
    *ret = text_object(arena_printf(decoder->arena, "Device(%s)", name));
    return NULL;
}

tpk_error *read_type_meta(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t index = 0;
    const struct dtype *dtype;
    TRY(torch_need(decoder->build, PART_VALUES));
    TRY(target_read(decoder->target, address, &index,
                    layout_size(decoder->layout, OPTIONS_DTYPE) % sizeof(index)));
    TRY(torch_dtype(decoder->layout, index, decoder->arena, &dtype));
    *ret = text_object(arena_printf(decoder->arena, "TypeMeta(%s)", dtype->name));
    return NULL;
}

tpk_error *read_key_set(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t keys;
    TRY(torch_need(decoder->build, PART_CORE));
    TRY(target_read_word(decoder->target, address, &keys));
    *ret = text_object(torch_key_set(decoder->layout, keys, decoder->arena));
    return NULL;
}

static tpk_error *read_option(struct decoder *decoder, size_t want, uint64_t address,
                              const char **ret)
{
    if (want == OPTIONS_DEVICE) {
        TRY(read_device_members(decoder, DEVICE_TYPE, DEVICE_INDEX,
                                member_address(decoder, want, address), ret));
        *ret = arena_printf(decoder->arena, "'%s'", *ret);
        return NULL;
    }
    uint64_t value;
    TRY(read_member(decoder, want, address, &value));
    if (want == OPTIONS_DTYPE) {
        const struct dtype *dtype;
        TRY(torch_dtype(decoder->layout, value, decoder->arena, &dtype));
        *ret = dtype->name;
    } else if (torch_schema.wants[want].flags & ENUMERATORS) {
        const char *name = layout_enum_name(decoder->layout, want, (int64_t)value);
        if (!name)
            return error_new(TPK_CORRUPT, "not valid TensorOptions");
        *ret = torch_snake_case(name, decoder->arena);
    } else {
        *ret = bool_object(value).text;
    }
    return NULL;
}

tpk_error *read_options(struct decoder *decoder, uint64_t address, struct object *ret)
{
    static const struct {
        const char *name;
        size_t is_set, value;
    } options[] = {
        {"dtype", OPTIONS_HAS_DTYPE, OPTIONS_DTYPE},
        {"device", OPTIONS_HAS_DEVICE, OPTIONS_DEVICE},
        {"layout", OPTIONS_HAS_LAYOUT, OPTIONS_LAYOUT},
        {"requires_grad", OPTIONS_HAS_REQUIRES_GRAD, OPTIONS_REQUIRES_GRAD},
        {"pin_memory", OPTIONS_HAS_PINNED, OPTIONS_PINNED},
        {"memory_format", OPTIONS_HAS_FORMAT, OPTIONS_FORMAT},
    };
    TRY(torch_need(decoder->build, PART_VALUES));
    AUTO_TEXT list = {0};
    for (size_t i = 0; i < COUNT(options); i++) {
        uint64_t is_set;
        const char *value = NULL;
        TRY(read_member(decoder, options[i].is_set, address, &is_set));
        if (!is_set)
            continue;
        TRY(read_option(decoder, options[i].value, address, &value));
        text_printf(&list, "%s%s=%s", list.length ? ", " : "", options[i].name, value);
    }
    *ret = text_object(
        arena_printf(decoder->arena, "TensorOptions(%s)", text_move(&list, decoder->arena)));
    return NULL;
}

tpk_error *read_storage(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t impl;
    TRY(target_read_word(decoder->target, address, &impl));
    *ret = text_object("Storage(undefined)");
    if (!impl)
        return NULL;
    struct record storage;
    const char *device = NULL;
    TRY(torch_need(decoder->build, PART_CORE));
    TRY(torch_read_storage(decoder, impl, NULL, &storage));
    TRY(torch_device(decoder->build, record_signed(&storage, STORAGE_DEVICE_TYPE),
                     record_signed(&storage, STORAGE_DEVICE_INDEX), decoder->arena, &device));
    int64_t bytes = record_signed(&storage, STORAGE_BYTES);
    ret->text = arena_printf(decoder->arena, "Storage(nbytes=%s, device='%s', data=0x%" PRIx64 ")",
                             bytes < 0 ? "<symbolic>" : integer_object(decoder->arena, bytes).text,
                             device, record_unsigned(&storage, STORAGE_DATA));
    return NULL;
}
