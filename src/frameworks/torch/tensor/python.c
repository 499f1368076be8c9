#include "frameworks/torch/tensor/python.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_TYPE_NAME = 256,
    MAX_ANCESTORS = 256,
    MAX_METATYPES = 4,
    /* What a free-threaded interpreter adds to the head of every object. */
    FREE_THREADED_SHIFT = 16,
};

struct python_object {
    uint64_t type;
    uint64_t shift;
};

/* Following the type of the type must soon lead to `type`, which is its own. */
static tpk_error *has_type_at(struct target *target, uint64_t object, uint64_t offset, bool *ret)
{
    *ret = false;
    for (int depth = 0; depth <= MAX_METATYPES && !*ret; depth++) {
        uint64_t type;
        tpk_error *error = target_read_word(target, object + offset, &type);
        if (error)
            return error_keep_fatal(error);
        *ret = type == object;
        object = type;
    }
    return NULL;
}

tpk_error *may_be_python_object(struct target *target, uint64_t object, bool *ret)
{
    *ret = false;
    for (uint64_t offset = 8; offset <= 8 + FREE_THREADED_SHIFT && !*ret; offset += 8)
        TRY(has_type_at(target, object, offset, ret));
    return NULL;
}

static tpk_error *read_object(struct decoder *decoder, uint64_t object, struct python_object *ret)
{
    TRY(torch_need(decoder->build, PART_PYTHON));
    uint64_t offset = layout_offset(decoder->layout, PYOBJECT_TYPE);
    for (ret->shift = 0; ret->shift <= FREE_THREADED_SHIFT; ret->shift += FREE_THREADED_SHIFT) {
        bool found;
        TRY(has_type_at(decoder->target, object, offset + ret->shift, &found));
        if (found)
            return target_read_word(decoder->target, object + offset + ret->shift, &ret->type);
    }
    return error_new(TPK_NOT_FOUND, "no Python object at 0x%" PRIx64, object);
}

static tpk_error *read_type_name(struct decoder *decoder, struct python_object object, char *name)
{
    uint64_t address;
    TRY(read_member(decoder, PYTYPE_NAME, object.type + object.shift, &address));
    return target_read_name(decoder->target, address, name, MAX_TYPE_NAME);
}

tpk_error *python_type_name(struct decoder *decoder, uint64_t object, const char **ret)
{
    struct python_object found = {0};
    char name[MAX_TYPE_NAME];
    /* Bit 0 is set in a pointer by which only C++ keeps the object alive. */
    TRY(read_object(decoder, object & ~UINT64_C(1), &found));
    TRY(read_type_name(decoder, found, name));
    const char *dot = strrchr(name, '.');
    *ret = arena_copy(decoder->arena, dot ? dot + 1 : name);
    return NULL;
}

static tpk_error *read_subclass(struct decoder *decoder, uint64_t impl, const char **ret)
{
    unsigned worth_probing = decoder->build->worth_probing;
    tpk_error *error = torch_need(decoder->build, PART_PYTHON);
    decoder->build->worth_probing &= worth_probing;
    TRY(error);
    uint64_t object;
    const char *name = "Tensor";
    TRY(read_member(decoder, IMPL_PYOBJECT, impl, &object));
    if (object)
        TRY(python_type_name(decoder, object, &name));
    if (strcmp(name, "Tensor") != 0)
        *ret = name;
    return NULL;
}

tpk_error *python_subclass_of(struct decoder *decoder, uint64_t impl, const char **ret)
{
    tpk_error *error = read_subclass(decoder, impl, ret);
    if (error && tpk_error_code(error) != TPK_NO_LAYOUT)
        *ret = arena_printf(decoder->arena, "<%s>", tpk_error_message(error));
    return error_keep_fatal(error);
}

tpk_error *python_tensor_impl(struct decoder *decoder, uint64_t object, uint64_t *ret)
{
    struct python_object found = {0};
    TRY(read_object(decoder, object, &found));
    char name[MAX_TYPE_NAME];
    struct python_object ancestor = found;
    for (int depth = 0; ancestor.type && depth < MAX_ANCESTORS; depth++) {
        TRY(read_type_name(decoder, ancestor, name));
        if (strcmp(name, "torch._C.TensorBase") == 0 || strcmp(name, "torch._C._TensorBase") == 0)
            return read_member(decoder, PYTENSOR_IMPL, object + found.shift, ret);
        TRY(read_member(decoder, PYTYPE_BASE, ancestor.type + found.shift, &ancestor.type));
    }
    TRY(read_type_name(decoder, found, name));
    return error_new(TPK_INVALID, "the Python object at 0x%" PRIx64 " is a %s, not a tensor",
                     object, name);
}
