/* The arrays among an operator's arguments and results. */
#include <string.h>

#include "catch/call.h"

enum {
    MOST_ITEMS = 1 << 20,
    MAX_DEPTH = 4,
    MOST_BYTES_COPIED =
        1 << 28,   /* in one call; the other inputs that it overwrites are only tallied */
    MOST_GAPS = 4, /* so is one that spans over this many times its own size */
    COPY_ALIGNMENT = 64,
};

void give_notice(const struct hearing *hearing, const char *text)
{
    if (!hearing->verdict->notice && ledger_is_news(hearing->ledger, text))
        hearing->verdict->notice = text;
}

static struct argument_cursor cursor_of(const struct traced_call *call)
{
    return (struct argument_cursor){&x86_64_convention, call->entry.integers, call->entry.floats,
                                    .entry_sp = call->entry.sp};
}

tpk_error *read_operator_argument(const struct hearing *hearing, size_t index, struct object *ret)
{
    return hearing->framework->operators->read_argument(&hearing->reader, hearing->call->info,
                                                        cursor_of(hearing->call), index, ret);
}

static tpk_error *add_tensor(const struct hearing *hearing, struct operand_array array,
                             struct array *arrays)
{
    if (!array.tensor->dtype)
        return NULL;
    /* A shard, or the tensor under vmap, stands for its wrapper. */
    array.tensor = tensor_unwrap(array.tensor);
    if (tensor_is_several(array.tensor)) {
        for (const struct part *part = array.tensor->parts; part; part = part->next) {
            struct operand_array inner = array;
            inner.tensor = part->tensor;
            TRY(add_tensor(hearing, inner, arrays));
        }
        return NULL;
    }
    TRY(hearing->framework->operators->identify(&hearing->reader, array.tensor, &array.identity));
    array.values = array.tensor;
    if (array.identity.device) {
        array.problem = "it is on a GPU";
        give_notice(hearing, arena_printf(hearing->reader.arena,
                                          "the values of tensors on %s cannot be checked this way; "
                                          "only those on the CPU are",
                                          array.identity.device));
    }
    return array.identity.has_no_data ? NULL : array_append(arrays, &array, 1, sizeof(array));
}

static tpk_error *add_arrays(const struct hearing *hearing, const struct object *object,
                             struct operand_array like, int depth, struct array *arrays)
{
    if (object->is_error)
        return error_new(TPK_CORRUPT, "%s", object->text);
    if (object->form == OBJECT_TENSOR) {
        like.tensor = object->tensor;
        return add_tensor(hearing, like, arrays);
    }
    if (object->form != OBJECT_LIST || depth == MAX_DEPTH)
        return NULL;
    if (object->items.count > MOST_ITEMS)
        return error_new(TPK_CORRUPT, "a list has over %d tensors", MOST_ITEMS);
    for (like.item = 0; like.item < object->items.count; like.item++) {
        struct object child;
        TRY(object_child(object, like.item, &child));
        TRY(add_arrays(hearing, &child, like, depth + 1, arrays));
    }
    return NULL;
}

static tpk_error *add_argument(const struct hearing *hearing, size_t index, struct array *arrays)
{
    struct object object;
    TRY(read_operator_argument(hearing, index, &object));
    return add_arrays(hearing, &object, (struct operand_array){(int)index, .item = NO_ITEM}, 0,
                      arrays);
}

bool is_real(const struct operand_array *array)
{
    return array->tensor->dtype->kind == DTYPE_FLOAT;
}

tpk_error *tally_operand(const struct hearing *hearing, struct operand_array *array)
{
    if (array->is_tallied || array->problem || !is_real(array))
        return NULL;
    TRY(arena_keep_cause(hearing->reader.arena,
                         tensor_stats(array->values, hearing->judge->options->scan, &array->tally),
                         &array->problem));
    array->is_tallied = !array->problem;
    if (array->problem)
        array->tally = (struct tally){0};
    return NULL;
}

/* Gives the room that a copy takes, or 0 if none is to be made. */
static size_t copy_size(const struct operand_array *array, size_t used, struct extent *extent)
{
    const tpk_tensor *tensor = array->tensor;
    if (array->problem || !is_real(array) || tensor->values != VALUES_IN_MEMORY ||
        tensor->is_composite || !tensor->numel || !tensor_extent(tensor, extent))
        return 0;
    uint64_t length = (uint64_t)(extent->high - extent->low);
    if (length > MOST_BYTES_COPIED - used ||
        length / MOST_GAPS / tensor->dtype->size > (uint64_t)tensor->numel)
        return 0;
    return (length + COPY_ALIGNMENT - 1) / COPY_ALIGNMENT * COPY_ALIGNMENT;
}

/* The copies are scanned only if the call turns out to matter. */
static tpk_error *take_copies(const struct hearing *hearing)
{
    struct traced_call *call = hearing->call;
    struct extent extent;
    size_t used = 0;
    FOR_EACH (struct operand_array, array, &call->overwritten)
        used += copy_size(array, used, &extent);
    TRY(array_reserve(&call->buffer, used, 1));
    used = 0;
    FOR_EACH (struct operand_array, array, &call->overwritten) {
        size_t size = copy_size(array, used, &extent);
        if (!size) {
            TRY(tally_operand(hearing, array));
            array->values = array->tensor->numel ? NULL : array->tensor;
            continue;
        }
        char *bytes = (char *)call->buffer.items + used;
        tpk_tensor *copy = ARENA_NEW(&call->arena, tpk_tensor, 1);
        TRY(arena_check(&call->arena));
        TRY(target_read_values(hearing->reader.target, TPK_SPACE_HOST,
                               array->tensor->data + (uint64_t)extent.low, bytes,
                               (size_t)(extent.high - extent.low)));
        *copy = *array->tensor;
        copy->space = SPACE_OWN;
        copy->data = (uintptr_t)bytes - (uint64_t)extent.low;
        array->values = copy;
        used += size;
    }
    return NULL;
}

static bool is_same_view(const tpk_tensor *a, const tpk_tensor *b)
{
    size_t size = (size_t)a->rank * sizeof(int64_t);
    return a->byte_strides && b->byte_strides && a->data == b->data && a->dtype == b->dtype &&
           a->rank == b->rank && memcmp(a->shape, b->shape, size) == 0 &&
           memcmp(a->byte_strides, b->byte_strides, size) == 0;
}

/* In log(x, out=x), an input is overwritten under another name. */
static tpk_error *keep_aliases(const struct hearing *hearing, const struct array *unread)
{
    struct traced_call *call = hearing->call;
    AUTO_ARRAY inputs = {0};
    for (size_t i = 0; i < call->info->count && unread->count; i++)
        if (call->info->parameters[i].has_arrays && !call->info->parameters[i].is_written)
            TRY(add_argument(hearing, i, &inputs));
    FOR_EACH (struct operand_array, input, &inputs) {
        bool is_alias = false;
        FOR_EACH (struct operand_array, output, unread)
            is_alias |= is_same_view(input->tensor, output->tensor);
        if (is_alias)
            TRY(array_append(&call->overwritten, input, 1, sizeof(*input)));
    }
    return NULL;
}

tpk_error *keep_overwritten(struct hearing *hearing)
{
    struct traced_call *call = hearing->call;
    struct hearing lasting = *hearing;
    AUTO_ARRAY unread = {0};
    lasting.reader.arena = &call->arena;
    for (size_t i = 0; i < call->info->count && call->info->kind == OPERATOR_COMPUTES; i++) {
        const struct operator_parameter *parameter = &call->info->parameters[i];
        struct array *arrays = parameter->is_read ? &call->overwritten : &unread;
        size_t first = arrays->count;
        if (parameter->is_written)
            TRY(add_argument(&lasting, i, arrays));
        for (size_t j = first; j < arrays->count; j++)
            TRY(add_nodes_of(&lasting, (struct operand_array *)arrays->items + j,
                             &call->earlier_nodes));
    }
    TRY(keep_aliases(&lasting, &unread));
    return take_copies(&lasting);
}

tpk_error *read_outputs(struct hearing *hearing, struct array *outputs)
{
    const struct operator_info *info = hearing->call->info;
    struct object result;
    if (info->result) {
        TRY(hearing->framework->operators->read_result(&hearing->reader, info,
                                                       cursor_of(hearing->call), &result));
        TRY(add_arrays(hearing, &result, (struct operand_array){RESULT, .item = NO_ITEM}, 0,
                       outputs));
    }
    for (size_t i = 0; i < info->count; i++)
        if (info->parameters[i].is_written)
            TRY(add_argument(hearing, i, outputs));
    return NULL;
}

tpk_error *read_inputs(struct hearing *hearing, struct array *inputs)
{
    const struct traced_call *call = hearing->call;
    for (size_t i = 0; i < call->info->count; i++)
        if (call->info->parameters[i].has_arrays && !call->info->parameters[i].is_written)
            TRY(add_argument(hearing, i, inputs));
    /* In x.div_(x), the divisor has been overwritten too. */
    FOR_EACH (struct operand_array, input, inputs) {
        FOR_EACH (struct operand_array, earlier, &call->overwritten) {
            if (earlier->identity.storage != input->identity.storage ||
                !is_same_view(earlier->tensor, input->tensor))
                continue;
            struct operand_array same = *earlier;
            same.parameter = input->parameter;
            same.item = input->item;
            *input = same;
        }
    }
    FOR_EACH (struct operand_array, earlier, &call->overwritten)
        if (call->info->parameters[earlier->parameter].is_written)
            TRY(array_append(inputs, earlier, 1, sizeof(*earlier)));
    return NULL;
}
