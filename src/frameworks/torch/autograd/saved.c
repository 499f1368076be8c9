#include "frameworks/torch/autograd/saved.h"

#include <inttypes.h>
#include <string.h>

#include "frameworks/torch/tensor/python.h"
#include "frameworks/torch/types/companions.h"
#include "layout/catalogue.h"

enum {
    MAX_SAVED = 1 << 18, /* by one node */
    MAX_NESTING = 4,     /* of lists and dicts in saved_data */
};

static tpk_error *read_packed(struct decoder *decoder, uint64_t hooks, struct saved_value *value)
{
    const struct cxx_class *class;
    value->is_packed = true;
    TRY(expect_class(decoder->target, hooks, "torch::autograd::SavedVariableHooks", &class));
    uint64_t object = 0, has_object = 1;
    if (class_is(class, "torch::autograd::PySavedVariableHooks")) {
        TRY(torch_need(decoder->build, PART_PYNODES));
        if (layout_has(decoder->layout, HOOKS_HAVE_PACKED))
            TRY(read_member(decoder, HOOKS_HAVE_PACKED, hooks, &has_object));
        TRY(read_member(decoder, HOOKS_PACKED, hooks, &object));
    }
    if (!object || !has_object) {
        value->why_absent = "packed by a hook";
        return NULL;
    }
    TRY(torch_python_class_name(decoder, object, &value->python_class));
    value->python = object;
    return NULL;
}

static tpk_error *read_kept(struct decoder *decoder, const struct record *variable,
                            struct saved_value *value)
{
    struct record impl;
    TRY(torch_read_impl(decoder, record_unsigned(variable, SAVED_DATA), &impl));
    uint64_t counter = record_unsigned(&impl, IMPL_COUNTER), version;
    if (counter) {
        TRY(read_member(decoder, COUNTER_VERSION, counter, &version));
        value->is_changed = version != record_unsigned(variable, SAVED_VERSION);
    }
    value->array = impl.address;
    return NULL;
}

/* Leaves the value alone if nothing was saved, as for an input whose partner needs no gradient. */
static tpk_error *read_variable(struct decoder *decoder, uint64_t address,
                                struct saved_value *value)
{
    struct record variable;
    TRY(record_read(&variable, decoder->target, decoder->layout, SAVED, address));
    uint64_t hooks = record_unsigned(&variable, SAVED_HOOKS),
             is_empty = record_unsigned(&variable, SAVED_NOTHING);
    bool has_tensor = record_unsigned(&variable, SAVED_DATA) != decoder->build->witness.address;
    if (is_empty > 1 || (is_empty && has_tensor))
        return error_new(TPK_CORRUPT, "no SavedVariable at 0x%" PRIx64, address);
    if (hooks)
        return read_packed(decoder, hooks, value);
    if (has_tensor)
        return read_kept(decoder, &variable, value);
    value->why_absent = is_empty ? NULL : FREED_BY_BACKWARD;
    return NULL;
}

static tpk_error *add_value(struct array *saved, struct saved_value value)
{
    if (saved->count == MAX_SAVED)
        return error_new(TPK_CORRUPT, "it has saved over %d tensors", MAX_SAVED);
    return array_append(saved, &value, 1, sizeof(value));
}

static tpk_error *add_variable(struct decoder *decoder, uint64_t address, const char *name,
                               struct array *saved)
{
    struct saved_value value = {.name = name};
    TRY(torch_need(decoder->build, PART_CONTEXT));
    tpk_error *error = read_variable(decoder, address, &value);
    value.is_unreadable = error != NULL;
    TRY(arena_keep_cause(decoder->arena, error, &value.why_absent));
    return value.array || value.python || value.why_absent ? add_value(saved, value) : NULL;
}

/* Reads a std::vector<SavedVariable>. backward() empties it, and sets the byte at `freed_flag`,
 * which is 0 if there is no such flag. */
static tpk_error *add_variables(struct decoder *decoder, uint64_t vector, uint64_t freed_flag,
                                const char *name, struct array *saved)
{
    TRY(torch_need(decoder->build, PART_CONTEXT));
    uint64_t size = layout_size(decoder->layout, SAVED);
    struct span items;
    TRY(vector_read(decoder->target, vector, size, &items));
    if (items.count > MAX_SAVED)
        return error_new(TPK_CORRUPT, "%s has the absurd length %" PRId64, name, items.count);
    uint8_t is_freed = 0;
    if (items.count == 0 && freed_flag)
        TRY(target_read(decoder->target, freed_flag, &is_freed, sizeof(is_freed)));
    if (is_freed)
        return add_value(saved,
                         (struct saved_value){.name = name, .why_absent = FREED_BY_BACKWARD});
    for (int64_t i = 0; i < items.count; i++)
        TRY(add_variable(decoder, items.data + (uint64_t)i * size,
                         arena_printf(decoder->arena, "%s[%" PRId64 "]", name, i), saved));
    return NULL;
}

/* The member `self_` is Python's `_saved_self`. */
static const char *name_of(const struct enumerator *member, struct arena *arena)
{
    const char *name = member->name + 1;
    size_t length = strlen(name) - ends_with(name, "_");
    char *copy = ARENA_NEW(arena, char, length + 1);
    if (!copy)
        return "";
    *(char *)mempcpy(copy, name, length) = '\0';
    return copy;
}

tpk_error *add_saved_by_operator(struct decoder *decoder, uint64_t node,
                                 const struct node_class *class, struct array *saved)
{
    const char *unknown = NULL;
    for (const struct enumerator *member = catalogue_next_member(class->entry), *next; member;
         member = next) {
        next = catalogue_next_member(member);
        uint64_t address = node + (uint64_t)member->value,
                 flag = next && next->name[0] == FLAG_OF_VECTOR ? node + (uint64_t)next->value : 0;
        const char *name = name_of(member, decoder->arena);
        if (member->name[0] == HOLDS_ONE)
            TRY(add_variable(decoder, address, name, saved));
        else if (member->name[0] == HOLDS_VECTOR)
            TRY(add_variables(decoder, address, flag, name, saved));
        else if (member->name[0] == HOLDS_OTHERWISE)
            unknown = name;
    }
    return unknown ? error_new(TPK_NO_LAYOUT, "the type of its member %s is not known", unknown)
                   : NULL;
}

static tpk_error *add_tensors_in(struct decoder *decoder, const struct object *object,
                                 const char *name, int depth, struct array *saved)
{
    if (object->is_error)
        return error_new(TPK_CORRUPT, "%s is %s", name, object->text);
    if (object->form == OBJECT_TENSOR) {
        const struct torch_tensor *tensor = as_torch(object->tensor);
        return tensor && tensor->base.dtype
                   ? add_value(saved, (struct saved_value){.name = name, .array = tensor->impl})
                   : NULL;
    }
    if ((object->form != OBJECT_LIST && object->form != OBJECT_RECORD) || object->is_plain)
        return NULL;
    if (depth > MAX_NESTING || object->items.count > MAX_SAVED)
        return error_new(TPK_CORRUPT, "%s is too large to search", name);
    for (int64_t i = 0; i < object->items.count; i++) {
        struct object child;
        TRY(target_poll(decoder->target, 0, 0));
        TRY(object_child(object, i, &child));
        TRY(add_tensors_in(decoder, &child, object_path(decoder->arena, name, child.name),
                           depth + 1, saved));
    }
    return NULL;
}

tpk_error *add_saved_by_cpp_function(struct decoder *decoder, uint64_t node, struct array *saved)
{
    TRY(torch_need(decoder->build, PART_CONTEXT));
    uint64_t context = member_address(decoder, CPP_NODE_CONTEXT, node), data_count;
    TRY(add_variables(decoder, member_address(decoder, CONTEXT_SAVED, context),
                      member_address(decoder, CONTEXT_FREED, context), "saved_tensors", saved));
    TRY(read_member(decoder, DATA_COUNT, context, &data_count));
    if (data_count == 0)
        return NULL;
    struct object data;
    TRY(read_saved_data(decoder, context, &data));
    return add_tensors_in(decoder, &data, "saved_data", 0, saved);
}

tpk_error *add_saved_by_python_function(struct decoder *decoder, uint64_t context,
                                        struct array *saved)
{
    uint64_t function;
    TRY(torch_need(decoder->build, PART_PYNODES));
    TRY(torch_python_struct(decoder, context, &function));
    return add_variables(decoder, member_address(decoder, PYFUNCTION_SAVED, function),
                         member_address(decoder, PYFUNCTION_FREED, function), "saved_tensors",
                         saved);
}
