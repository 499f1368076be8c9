/* Python subclasses whose __torch_dispatch__ decides their values. Most wrap other tensors. */
#include <inttypes.h>
#include <string.h>

#include "cpython/references.h"
#include "cpython/values.h"
#include "frameworks/torch/tensor/kinds.h"
#include "frameworks/torch/tensor/python.h"

enum {
    MOST_ATTRIBUTES = 256,
    MOST_MESH_DIMS = 64,
};

/* Gives NULL if the object is no tensor. */
static tpk_error *decode_if_tensor(struct decoder *decoder, uint64_t object, const tpk_tensor **ret)
{
    struct python *python = decoder->reader->python;
    struct python_class *class;
    struct torch_tensor *inner;
    uint64_t impl;
    bool is_tensor = false;
    *ret = NULL;
    TRY(python_class_of(python, object, &class));
    for (size_t i = 0; torch_tensor_classes[i] && !is_tensor; i++)
        TRY(python_class_derives(python, class, torch_tensor_classes[i], &is_tensor));
    if (!is_tensor)
        return NULL;
    TRY(python_tensor_impl(decoder, object, &impl));
    TRY(torch_decode(decoder, impl, &inner));
    *ret = inner->base.dtype ? &inner->base : NULL;
    return NULL;
}

static tpk_error *add_attributes(struct decoder *decoder, uint64_t object,
                                 const struct python_class *class, tpk_tensor *tensor)
{
    struct python *python = decoder->reader->python;
    AUTO_ARRAY attributes = {0};
    TRY(python_stored_attributes(python, object, class, MOST_ATTRIBUTES, &attributes));
    FOR_EACH (struct python_reference, attribute, &attributes) {
        const tpk_tensor *inner = NULL;
        const char *name = NULL;
        if (attribute->target != object)
            TRY(decode_if_tensor(decoder, attribute->target, &inner));
        if (!inner)
            continue;
        if (attribute->kind == BY_FIELD)
            name = arena_copy(decoder->arena, (const char *)(uintptr_t)attribute->key);
        else
            TRY(python_string(python, attribute->key, decoder->arena, &name));
        /* Only a DTensor's part may pass for a shard. */
        tensor_add_part(tensor, strcmp(name, LOCAL_PART) == 0 ? LOCAL_PART "_" : name, inner);
    }
    return NULL;
}

static tpk_error *read_tuple(struct python *python, uint64_t object, struct array *items)
{
    struct python_class *class;
    if (!object)
        return NULL;
    TRY(python_class_of(python, object, &class));
    return class->kind == KIND_TUPLE || class->kind == KIND_LIST
               ? python_items(python, object, class, MOST_MESH_DIMS, items)
               : NULL;
}

/* From 2.10 a Shard keeps its dim in C++. The spec's shard_order has it too, in pairs of a dim of
 * the tensor and the dims of the mesh that split it. */
static tpk_error *find_shard_dim(struct python *python, uint64_t spec, int64_t mesh_dim,
                                 uint64_t *ret)
{
    AUTO_ARRAY entries = {0};
    uint64_t order;
    TRY(python_own_attribute(python, spec, "shard_order", &order));
    TRY(read_tuple(python, order, &entries));
    FOR_EACH (struct python_reference, entry, &entries) {
        AUTO_ARRAY pair = {0};
        AUTO_ARRAY mesh_dims = {0};
        TRY(read_tuple(python, entry->target, &pair));
        const struct python_reference *both = pair.items;
        if (pair.count == 2)
            TRY(read_tuple(python, both[1].target, &mesh_dims));
        FOR_EACH (struct python_reference, dim, &mesh_dims) {
            int64_t value = -1;
            TRY(python_integer(python, dim->target, &value));
            *ret = value == mesh_dim ? both[0].target : *ret;
        }
    }
    return NULL;
}

static tpk_error *add_placement(struct python *python, uint64_t spec,
                                struct python_reference placement, struct text *out)
{
    struct python_class *class;
    uint64_t dim, operation;
    TRY(python_class_of(python, placement.target, &class));
    TRY(python_own_attribute(python, placement.target, "dim", &dim));
    TRY(python_own_attribute(python, placement.target, "reduce_op", &operation));
    if (!dim && strcmp(class->name, "Shard") == 0)
        TRY(find_shard_dim(python, spec, (int64_t)placement.key, &dim));
    text_printf(out, "%s(%s", class->name, dim ? "dim=" : "");
    if (dim || operation)
        TRY(python_add_brief(python, dim ? dim : operation, NULL, out));
    else if (strcmp(class->name, "Replicate") != 0)
        text_add(out, "?");
    text_add(out, ")");
    return NULL;
}

static tpk_error *add_placements(struct python *python, uint64_t object, tpk_tensor *tensor)
{
    AUTO_ARRAY items = {0};
    AUTO_TEXT text = {0};
    uint64_t spec, placements = 0;
    TRY(python_own_attribute(python, object, "_spec", &spec));
    if (spec)
        TRY(python_own_attribute(python, spec, "placements", &placements));
    TRY(read_tuple(python, placements, &items));
    FOR_EACH (struct python_reference, item, &items) {
        text_add(&text, text.length ? ", " : "(");
        TRY(add_placement(python, spec, *item, &text));
    }
    text_add(&text, items.count == 0 ? "<unknown>" : items.count == 1 ? ",)" : ")");
    tensor_add_text(tensor, IN_BRIEF, "placements", text_move(&text, tensor->arena));
    return NULL;
}

static tpk_error *add_wrapped(struct decoder *decoder, uint64_t object, tpk_tensor *tensor)
{
    struct python *python = decoder->reader->python;
    struct python_class *class;
    const tpk_tensor *shard = NULL;
    uint64_t local = 0;
    bool is_distributed;
    TRY(python_class_of(python, object, &class));
    TRY(python_class_derives(python, class, "DTensor", &is_distributed));
    if (is_distributed)
        TRY(python_own_attribute(python, object, "_local_tensor", &local));
    if (local)
        TRY(decode_if_tensor(decoder, local, &shard));
    if (!shard)
        return add_attributes(decoder, object, class, tensor);
    TRY(add_placements(python, object, tensor));
    tensor_add_part(tensor, LOCAL_PART, shard);
    tensor->why_no_values = "this process has only its local shard";
    tensor->is_composite = true;
    return NULL;
}

tpk_error *decode_subclass(struct decoder *decoder, struct torch_tensor *tensor)
{
    uint64_t object = 0;
    /* The cause that is shown in the place of the values stays true if any of this fails. */
    tpk_error *error = python_need_known(decoder->reader->python);
    error = error ? error : read_member(decoder, IMPL_PYOBJECT, tensor->impl, &object);
    if (!error && object)
        error = add_wrapped(decoder, object & ~UINT64_C(1), &tensor->base);
    return error_drop_unless_fatal(error);
}
