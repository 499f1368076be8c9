/* What a custom autograd Function keeps for its backward pass. */
#include <inttypes.h>

#include "frameworks/torch/types/companions.h"

enum {
    MAX_SLOTS = 1 << 14,
    MAX_KEY = 200,
};

tpk_error *read_saved_variable(struct decoder *decoder, uint64_t address, struct object *ret)
{
    uint64_t impl, version, nothing, hooks;
    TRY(torch_need(decoder->build, PART_CONTEXT));
    TRY(read_member(decoder, SAVED_DATA, address, &impl));
    TRY(read_member(decoder, SAVED_VERSION, address, &version));
    TRY(read_member(decoder, SAVED_NOTHING, address, &nothing));
    TRY(read_member(decoder, SAVED_HOOKS, address, &hooks));
    struct torch_tensor *tensor;
    TRY(torch_decode(decoder, impl, &tensor));
    *ret = tensor_object(&tensor->base);
    if (!tensor->base.dtype && !nothing)
        *ret = text_object(hooks ? "SavedVariable(<packed by a hook>)"
                                 : "SavedVariable(<released by backward>)");
    else if (tensor->has_version && tensor->version != version)
        tensor_add_bool(&tensor->base, IN_BRIEF, "changed_since_saved", true);
    return NULL;
}

/* saved_data is a ska::flat_hash_map. Each slot holds a signed byte that is
 * negative if the slot is empty, then the key, then the value. No header instantiates that struct,
 * so no probe can describe it. */
tpk_error *read_saved_data(struct decoder *decoder, uint64_t context, struct object *ret)
{
    uint64_t count, last, overflow, slots;
    TRY(torch_need(decoder->build, PART_VALUES));
    TRY(read_member(decoder, DATA_COUNT, context, &count));
    TRY(read_member(decoder, DATA_LAST_SLOT, context, &last));
    TRY(read_member(decoder, DATA_OVERFLOW_SLOTS, context, &overflow));
    TRY(read_member(decoder, DATA_SLOTS, context, &slots));
    if (last > MAX_SLOTS || overflow > MAX_SLOTS || count > MAX_SLOTS)
        return error_new(TPK_CORRUPT, "its saved_data is too large to show");
    struct object *items = ARENA_NEW(decoder->arena, struct object, count + 1);
    if (!items)
        return error_no_memory();
    uint64_t key_at = sizeof(uint64_t),
             value_at = key_at + layout_size(decoder->layout, STRING_TEXT);
    uint64_t slot_size = value_at + layout_size(decoder->layout, IVALUE), found = 0;
    for (uint64_t i = 0; i < last + overflow && found <= count; i++) {
        uint64_t slot = slots + i * slot_size;
        int8_t distance;
        TRY(target_read(decoder->target, slot, &distance, sizeof(distance)));
        if (distance < 0)
            continue;
        AUTO_TEXT key = {0};
        TRY(string_read(decoder->target, slot + key_at, decoder->build->install.cxx11, MAX_KEY,
                        &key));
        TRY(read_bare_ivalue(decoder, slot + value_at, &items[found]));
        items[found++].name = text_move(&key, decoder->arena);
    }
    if (found != count)
        return error_new(TPK_CORRUPT, "its saved_data is not a valid map");
    *ret =
        record_of(decoder->arena, arena_printf(decoder->arena, "Dict(length=%" PRIu64 ")", count),
                  items, (int64_t)count);
    return NULL;
}

tpk_error *read_context(struct decoder *decoder, uint64_t address, struct object *ret)
{
    TRY(torch_need(decoder->build, PART_CONTEXT));
    struct object *children = ARENA_NEW(decoder->arena, struct object, 2);
    if (!children)
        return error_no_memory();
    uint64_t freed, saved_size = layout_size(decoder->layout, SAVED);
    struct span saved, to_save;
    TRY(read_member(decoder, CONTEXT_FREED, address, &freed));
    TRY(vector_read(decoder->target, member_address(decoder, CONTEXT_SAVED, address), saved_size,
                    &saved));
    TRY(vector_read(decoder->target, member_address(decoder, CONTEXT_TO_SAVE, address),
                    sizeof(uint64_t), &to_save));
    /* During forward, the saved tensors are still plain ones. They become SavedVariables when it
     * returns. */
    if (to_save.count)
        TRY(list_object(decoder, "TensorList", to_save, sizeof(uint64_t), read_handle,
                        &children[0]));
    else
        TRY(list_object(decoder, "TensorList", saved, saved_size, read_saved_variable,
                        &children[0]));
    if (freed)
        children[0] = text_object("<released by backward>");
    TRY(read_saved_data(decoder, address, &children[1]));
    children[0].name = "saved_tensors";
    children[1].name = "saved_data";
    *ret =
        record_of(decoder->arena,
                  arena_printf(decoder->arena,
                               "AutogradContext(saved_tensors=%" PRId64 ", saved_data=%" PRId64 ")",
                               children[0].items.count, children[1].items.count),
                  children, 2);
    return NULL;
}
