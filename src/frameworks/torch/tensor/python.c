#include "frameworks/torch/tensor/python.h"

#include <inttypes.h>
#include <string.h>

/* PyTorch 2.2 renamed _TensorBase to TensorBase. */
const char *const torch_tensor_classes[] = {"torch._C.TensorBase", "torch._C._TensorBase", NULL};

/* PyTorch's layout has the few members of Python.h that lead to an object's class. */
static tpk_error *expect_object(struct decoder *decoder, uint64_t object,
                                struct python_types *types, uint64_t *extra_head)
{
    TRY(torch_need(decoder->build, PART_PYTHON));
    const struct layout *layout = decoder->layout;
    *types = (struct python_types){decoder->target, layout_offset(layout, PYOBJECT_TYPE),
                                   layout_offset(layout, PYTYPE_NAME),
                                   layout_offset(layout, PYTYPE_BASE)};
    return python_expect_object(types, object, extra_head);
}

tpk_error *torch_python_class_name(struct decoder *decoder, uint64_t object, const char **ret)
{
    struct python_types types;
    uint64_t type;
    /* PyTorch sets bit 0 of this pointer as a flag when only C++ keeps the object alive. */
    object &= ~UINT64_C(1);
    TRY(expect_object(decoder, object, &types, &(uint64_t){0}));
    TRY(python_type_of(&types, object, &type));
    return python_type_name(&types, type, decoder->arena, ret);
}

tpk_error *torch_python_struct(struct decoder *decoder, uint64_t object, uint64_t *ret)
{
    uint64_t extra_head = 0;
    TRY(expect_object(decoder, object, &(struct python_types){0}, &extra_head));
    *ret = object + extra_head;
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
        TRY(torch_python_class_name(decoder, object, &name));
    if (strcmp(name, "Tensor") != 0)
        *ret = name;
    return NULL;
}

tpk_error *python_subclass_of(struct decoder *decoder, uint64_t impl, const char **ret)
{
    tpk_error *error = read_subclass(decoder, impl, ret);
    if (error && tpk_error_code(error) != TPK_NO_LAYOUT)
        *ret = arena_printf(decoder->arena, "<%s>", tpk_error_message(error));
    return error_drop_unless_fatal(error);
}

tpk_error *python_tensor_impl(struct decoder *decoder, uint64_t object, uint64_t *ret)
{
    struct python_types types;
    uint64_t extra_head = 0, type = 0;
    TRY(expect_object(decoder, object, &types, &extra_head));
    for (size_t i = 0; torch_tensor_classes[i] && !type; i++)
        TRY(python_ancestor_named(&types, object, torch_tensor_classes[i], &type));
    if (type)
        return read_member(decoder, PYTENSOR_IMPL, object + extra_head, ret);
    const char *name = "";
    TRY(python_type_of(&types, object, &type));
    TRY(python_full_type_name(&types, type, decoder->arena, &name));
    return error_new(TPK_INVALID, "the Python object at 0x%" PRIx64 " is a %s, not a tensor",
                     object, name);
}
