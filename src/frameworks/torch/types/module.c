/* torch::nn::Module: its parameters, buffers and submodules. */
#include "frameworks/torch/types/companions.h"

enum {
    MAX_NAME = 200,
};

/* A module has three OrderedDicts. Each item is a name followed by a Tensor, or for a submodule by
 * a shared_ptr. */
static const struct {
    size_t want, value_size;
} tables[] = {{MODULE_PARAMETERS, sizeof(uint64_t)},
              {MODULE_BUFFERS, sizeof(uint64_t)},
              {MODULE_CHILDREN, 2 * sizeof(uint64_t)}};

struct module_items {
    struct decoder *decoder;
    struct span spans[COUNT(tables)];
};

static tpk_error *read_item(const struct object *module, int64_t index, struct object *ret)
{
    const struct module_items *items = module->context;
    struct decoder *decoder = items->decoder;
    size_t table = 0;
    for (; table + 1 < COUNT(tables) && index >= items->spans[table].count; table++)
        index -= items->spans[table].count;
    uint64_t key_size = layout_size(decoder->layout, MODULE_KEY);
    uint64_t item =
                 items->spans[table].data + (uint64_t)index * (key_size + tables[table].value_size),
             pointer;
    AUTO_TEXT name = {0};
    TRY(string_read(decoder->target, item, decoder->build->install.cxx11, MAX_NAME, &name));
    TRY(target_read_word(decoder->target, item + key_size, &pointer));
    tpk_error *error = tables[table].want == MODULE_CHILDREN ? read_module(decoder, pointer, ret)
                                                             : read_impl(decoder, pointer, ret);
    ret->name = text_move(&name, decoder->arena);
    return error;
}

tpk_error *read_module(struct decoder *decoder, uint64_t address, struct object *ret)
{
    const struct cxx_class *class;
    if (!address)
        return error_new(TPK_CORRUPT, "an empty holder, or a null pointer");
    TRY(rtti_cast(decoder->target, address, "torch::nn::Module", &class, &address));
    TRY(torch_need(decoder->build, PART_MODULE));
    struct module_items *items = ARENA_NEW(decoder->arena, struct module_items, 1);
    if (!items)
        return error_no_memory();
    items->decoder = decoder;
    int64_t count = 0;
    for (size_t i = 0; i < COUNT(tables); count += items->spans[i++].count)
        TRY(vector_read(decoder->target, member_address(decoder, tables[i].want, address),
                        layout_size(decoder->layout, MODULE_KEY) + tables[i].value_size,
                        &items->spans[i]));
    uint64_t training;
    TRY(read_member(decoder, MODULE_TRAINING, address, &training));
    *ret = (struct object){
        .form = OBJECT_RECORD,
        .text = arena_printf(decoder->arena, "%s(training=%s)", class_name(class),
                             bool_object(training).text),
        .arena = decoder->arena,
        .items = {address, count},
        .read_child = read_item,
        .context = items,
        .is_outline = true,
    };
    return NULL;
}
