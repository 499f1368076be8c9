#include "frameworks/torch/autograd/classes.h"

#include <inttypes.h>

#include "layout/catalogue.h"

#define SCOPE "torch::autograd::"

/* The nodes that PyTorch's authors wrote by hand. `whole` is the want that gives the size. */
static const struct {
    const char *name;
    enum node_kind kind;
    enum torch_want whole;
} written_by_hand[] = {
    {SCOPE "AccumulateGrad", NODE_ACCUMULATOR, ACCUMULATOR},
    {SCOPE "CopySlices", NODE_COPY_SLICES, COPY_SLICES},
    {SCOPE "CopyBackwards", NODE_SAVES_NOTHING, COPY_BACKWARDS},
    {SCOPE "PyNode", NODE_PYTHON_FUNCTION, PYNODE},
    {SCOPE "Error", NODE_SAVES_NOTHING, NODE},
    {SCOPE "NotImplemented", NODE_SAVES_NOTHING, NODE},
    {SCOPE "WarnNotImplemented", NODE_SAVES_NOTHING, NODE},
    {SCOPE "UndefinedGradBackward", NODE_SAVES_NOTHING, NODE},
    {SCOPE "Identity", NODE_SAVES_NOTHING, NODE},
    {SCOPE "Scatter", NODE_SAVES_NOTHING, NODE},
    {SCOPE "Gather", NODE_SAVES_NOTHING, NODE},
};

/* The debuggee's own debug info may have the type that is needed, and lack others of its part. */
static tpk_error *need_type(struct decoder *decoder, enum torch_want want)
{
    tpk_error *error = torch_need(decoder->build, torch_schema.wants[want].part);
    return error && layout_has(decoder->layout, want) ? error_drop_unless_fatal(error) : error;
}

static tpk_error *take_size(struct decoder *decoder, enum torch_want whole, struct node_class *ret)
{
    TRY(need_type(decoder, whole));
    ret->size = layout_size(decoder->layout, whole);
    return NULL;
}

static tpk_error *classify(struct decoder *decoder, const struct cxx_class *class,
                           struct node_class *ret)
{
    for (size_t i = 0; i < COUNT(written_by_hand); i++) {
        if (class_is(class, written_by_hand[i].name)) {
            ret->kind = written_by_hand[i].kind;
            return take_size(decoder, written_by_hand[i].whole, ret);
        }
    }
    if (starts_with(class_name(class), SCOPE "CppNode<")) {
        ret->kind = NODE_CPP_FUNCTION;
        return take_size(decoder, CPP_NODE, ret);
    }
    if (starts_with(class_name(class), SCOPE "generated::")) {
        TRY(need_type(decoder, GENERATED_NODES));
        ret->entry = catalogue_class(decoder->layout, GENERATED_NODES, class_name(class));
    }
    if (!ret->entry)
        return error_new(TPK_NO_LAYOUT, "the members of its class are not known");
    ret->kind = NODE_GENERATED;
    ret->size = (uint64_t)ret->entry->value;
    return NULL;
}

tpk_error *node_class_of(struct decoder *decoder, uint64_t node, struct node_class *ret)
{
    struct torch_build *build = decoder->build;
    uint64_t vtable;
    TRY(target_read_word(decoder->target, node, &vtable));
    uint64_t number = vtable ? map_get(&build->node_class_numbers, vtable) : 0;
    if (number) {
        *ret = ((const struct node_class *)build->node_classes.items)[number - 1];
        return NULL;
    }
    const struct cxx_class *class;
    TRY(expect_class(decoder->target, node, SCOPE "Node", &class));
    /* Node is abstract, so only a destructor leaves its vtable in an object. */
    if (class_is(class, SCOPE "Node"))
        return error_new(TPK_CORRUPT, "the node at 0x%" PRIx64 " was freed", node);
    TRY(need_type(decoder, NODE));
    *ret = (struct node_class){.name = arena_copy(&build->arena, unqualified(class_name(class))),
                               .size = layout_size(decoder->layout, NODE)};
    TRY(arena_keep_cause(&build->arena, classify(decoder, class, ret), &ret->problem));
    TRY(arena_check(&build->arena));
    TRY(array_append(&build->node_classes, ret, 1, sizeof(*ret)));
    return map_put(&build->node_class_numbers, class->vtable, build->node_classes.count);
}
