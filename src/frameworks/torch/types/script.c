#include "frameworks/torch/types/script.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_NAME = 200,
    MAX_ATTRIBUTES = 1 << 16,
};

static tpk_error *read_name(struct decoder *decoder, uint64_t string, const char **ret)
{
    AUTO_TEXT name = {0};
    TRY(string_read(decoder->target, string, decoder->build->install.cxx11, MAX_NAME, &name));
    *ret = text_move(&name, decoder->arena);
    return arena_check(decoder->arena);
}

tpk_error *script_object_open(struct decoder *decoder, uint64_t address, struct script_object *ret)
{
    uint64_t type, has_name, is_module;
    struct span attributes;
    *ret = (struct script_object){.class_name = "Object"};
    TRY(expect_alive(decoder, address, "c10::ivalue::Object"));
    TRY(torch_need(decoder->build, PART_SCRIPT));
    TRY(read_member(decoder, SCRIPT_CLASS, address, &type));
    TRY(expect_class(decoder->target, type, "c10::ClassType", NULL));
    TRY(vector_read(decoder->target, member_address(decoder, SCRIPT_SLOTS, address),
                    layout_size(decoder->layout, IVALUE), &ret->slots));
    TRY(vector_read(decoder->target, member_address(decoder, CLASS_ATTRIBUTES, type),
                    layout_size(decoder->layout, ATTRIBUTE), &attributes));
    /* It may have fewer slots, if its class gained an attribute through another object. */
    if (ret->slots.count > attributes.count || attributes.count > MAX_ATTRIBUTES)
        return error_new(TPK_CORRUPT, "it has %" PRId64 " attributes, and its class %" PRId64,
                         ret->slots.count, attributes.count);
    ret->attributes = attributes.data;
    TRY(read_member(decoder, CLASS_IS_MODULE, type, &is_module));
    ret->is_module = is_module;
    TRY(read_member(decoder, CLASS_HAS_NAME, type, &has_name));
    return has_name
               ? read_name(decoder, member_address(decoder, CLASS_NAME, type), &ret->class_name)
               : NULL;
}

tpk_error *script_attribute_at(struct decoder *decoder, const struct script_object *object,
                               int64_t index, struct script_attribute *ret)
{
    uint64_t attribute =
        object->attributes + (uint64_t)index * layout_size(decoder->layout, ATTRIBUTE);
    *ret = (struct script_attribute){
        .slot = object->slots.data + (uint64_t)index * layout_size(decoder->layout, IVALUE)};
    TRY(read_name(decoder, member_address(decoder, ATTRIBUTE_NAME, attribute), &ret->name));
    return read_ivalue_tag(decoder, ret->slot, &ret->tag);
}

/* An object that is being shown. */
struct script_tree {
    uint64_t address;
    struct script_object object;
    int64_t *shown; /* the index of each child's slot */
    const struct script_tree *parent;
    /* For all that is read below this object, also by way of lists and dicts. */
    struct decoder decoder;
};

static tpk_error *read_attribute(const struct object *parent, int64_t index, struct object *ret)
{
    struct script_tree *tree = parent->context;
    struct script_attribute attribute;
    tpk_error *error =
        script_attribute_at(&tree->decoder, &tree->object, tree->shown[index], &attribute);
    error = error ? error : read_bare_ivalue(&tree->decoder, attribute.slot, ret);
    ret->name = attribute.name;
    ret->is_outline |= parent->is_outline;
    return error;
}

/* Makes children of all attributes but the two that every module has. One of those is whether it is
 * training, which goes in the heading. The other is of use only to Python. */
static tpk_error *choose_children(struct decoder *decoder, struct script_tree *tree,
                                  struct object *ret)
{
    const struct script_object *object = &tree->object;
    for (int64_t i = 0; i < object->slots.count; i++) {
        struct script_attribute attribute = {0};
        if (object->is_module)
            TRY(error_drop_unless_fatal(script_attribute_at(decoder, object, i, &attribute)));
        if (attribute.tag && strcmp(attribute.name, "training") == 0 &&
            strcmp(attribute.tag, "Bool") == 0) {
            uint64_t training;
            TRY(read_member(decoder, IVALUE_BOOL, attribute.slot, &training));
            ret->text = arena_printf(decoder->arena, "%s(training=%s)", object->class_name,
                                     bool_object(training).text);
        } else if (!attribute.tag || strcmp(attribute.name, "_is_full_backward_hook") != 0) {
            tree->shown[ret->items.count++] = i;
        }
    }
    if (!ret->text)
        ret->text = arena_printf(decoder->arena, "%s(attributes=%" PRId64 ")", object->class_name,
                                 ret->items.count);
    return NULL;
}

tpk_error *read_script_object(struct decoder *decoder, uint64_t address, struct object *ret)
{
    /* A cycle is cut here, so that a command that walks the whole tree comes to an end. */
    for (const struct script_tree *outer = decoder->enclosing_object; outer;
         outer = outer->parent) {
        if (outer->address == address) {
            *ret = text_object("<itself>");
            return NULL;
        }
    }
    struct script_object object;
    TRY(script_object_open(decoder, address, &object));
    struct script_tree *tree = ARENA_NEW(decoder->arena, struct script_tree, 1);
    int64_t *shown = ARENA_NEW(decoder->arena, int64_t, (size_t)object.slots.count);
    if (!tree || !shown)
        return error_no_memory();
    *tree = (struct script_tree){address, object, shown, decoder->enclosing_object, *decoder};
    tree->decoder.enclosing_object = tree;
    *ret = (struct object){
        .form = OBJECT_RECORD,
        .arena = decoder->arena,
        .items.data = address,
        .read_child = read_attribute,
        .context = tree,
        .is_outline = object.is_module,
    };
    return choose_children(decoder, tree, ret);
}

tpk_error *read_script_handle(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t object;
    TRY(target_read_word(decoder->target, address, &object));
    return object ? read_script_object(decoder, object, ret)
                  : error_new(TPK_CORRUPT, "empty, or moved from");
}
