#include "object/tree.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "format/describe.h"
#include "format/grid.h"
#include "object/metadata.h"
#include "tensor/gather.h"
#include "tensor/view.h"

enum {
    MAX_CHILDREN = 1000,
};

static int64_t item_count(const struct object *object)
{
    if (object->form != OBJECT_TENSOR)
        return object->form == OBJECT_LIST || object->form == OBJECT_RECORD ? object->items.count
                                                                            : 0;
    const tpk_tensor *tensor = tensor_unwrap(object->tensor);
    if (parts_are_items(tensor))
        return tensor->part_count;
    return !has_rows(tensor) ? 0 : tensor->rank == 0 ? 1 : tensor->shape[0];
}

static tpk_error *stale(void)
{
    return error_new(TPK_INVALID, "it is no longer there");
}

tpk_error *tree_step(struct object *object, int64_t step)
{
    if (object->form != OBJECT_TENSOR) {
        struct object parent = *object;
        return step >= 0 && step < item_count(&parent) ? object_child(&parent, step, object)
                                                       : stale();
    }
    const tpk_tensor *tensor = step < 0 ? object->tensor : tensor_unwrap(object->tensor);
    if (step >= 0 && !parts_are_items(tensor))
        return tensor_select(tensor, 0, step, &object->tensor);
    const struct part *part = tensor->parts;
    for (int64_t left = step < 0 ? -1 - step : step; part && left > 0; left--)
        part = part->next;
    if (!part)
        return stale();
    object->tensor = part->tensor;
    return NULL;
}

tpk_error *tree_index(const struct object *object, int64_t index, int64_t *step)
{
    int64_t count = item_count(object);
    if (object->form == OBJECT_TENSOR && !parts_are_items(tensor_unwrap(object->tensor))) {
        const tpk_tensor *row;
        TRY(tensor_select(object->tensor, 0, index, &row));
        count = tensor_unwrap(object->tensor)->shape[0];
    }
    if (index < -count || index >= count)
        return error_new(TPK_INVALID, "index %" PRId64 " is out of range for size %" PRId64, index,
                         count);
    *step = index < 0 ? index + count : index;
    return NULL;
}

/* A node's children are its items in groups of equal size, and then a tensor's metadata. Some IDEs
 * fetch only a few children at a time, so the data must come first. */
struct plan {
    struct tree_range items;
    int64_t group; /* how many items each child stands for; 1 if there are no ranges */
    int64_t metadata;
};

static int64_t group_count(const struct plan *plan)
{
    return plan->items.count / plan->group + (plan->items.count % plan->group != 0);
}

static struct plan plan_children(const struct object *object, struct tree_range range)
{
    int64_t total = item_count(object);
    struct plan plan = {.group = 1};
    if (range.count == 0 && object->form == OBJECT_TENSOR)
        plan.metadata = metadata_count(object->tensor);
    /* The object may have shrunk since the range was made. */
    int64_t left = range.first >= 0 && range.first < total ? total - range.first : 0;
    plan.items = (struct tree_range){range.first,
                                     range.count > 0 && range.count < left ? range.count : left};
    /* Items that are too many only with the metadata would all fall in one range of the usual size.
     */
    int64_t smallest_group = plan.items.count > MAX_CHILDREN ? MAX_CHILDREN : MAX_CHILDREN / 10;
    while (plan.metadata + group_count(&plan) > MAX_CHILDREN)
        plan.group *= plan.group == 1 ? smallest_group : 10;
    return plan;
}

int64_t tree_child_count(const struct object *object, struct tree_range range)
{
    struct plan plan = plan_children(object, range);
    return plan.metadata + group_count(&plan);
}

static const char *c_type_of(const struct dtype *dtype)
{
    static const char *const integers[2][4] = {
        {"uint8_t", "unsigned short", "unsigned int", "unsigned long"},
        {"int8_t", "short", "int", "long"}};
    if (dtype->kind == DTYPE_BOOL)
        return "bool";
    if (dtype->kind != DTYPE_FLOAT)
        return integers[dtype->kind == DTYPE_SIGNED][__builtin_ctz(dtype->size)];
    if (dtype_component_size(dtype) == sizeof(double))
        return dtype->complex ? "_Complex double" : "double";
    return dtype->complex ? "_Complex float" : "float";
}

static void add_hex(struct text *out, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text_printf(out, "%02x", ((const unsigned char *)bytes)[i]);
}

/* Adds the fields for an element that the debugger is to read for itself. */
static void add_place(const tpk_tensor *row, const char *c_type, uint64_t address,
                      const struct element *element, struct text *out)
{
    text_printf(out, "\t%s\t%" PRIu64, c_type, address);
    if (!row->target || !row->target->threads_are_running)
        return;
    text_add(out, "\t");
    for (unsigned i = 0; i < dtype_components(row->dtype); i++)
        add_hex(out, &element->bits[i], dtype_component_size(row->dtype));
}

/* An element can be assigned if memory holds it just as the debugger's type would. */
static void add_scalar(const tpk_tensor *row, int64_t index, const struct element *element,
                       struct text *out)
{
    const struct dtype *dtype = row->dtype;
    bool widened = row->quantization ||
                   (dtype->kind == DTYPE_FLOAT && dtype_component_size(dtype) < sizeof(float));
    bool in_place = row->values == VALUES_IN_MEMORY && row->space == TPK_SPACE_HOST &&
                    !row->negated && !row->conjugated && !row->byte_swapped;
    uint64_t address =
        in_place && row->rank ? row->data + (uint64_t)(index * row->byte_strides[0]) : row->data;
    if (in_place && !widened) {
        text_add(out, "lvalue");
        add_place(row, c_type_of(dtype), address, element, out);
        text_add(out, "\n");
        return;
    }
    text_printf(out, "rvalue\t%s\t", row->quantization ? "float" : c_type_of(dtype));
    for (unsigned i = 0; i < dtype_components(dtype); i++) {
        if (widened)
            add_hex(out, &(float){(float)element->value[i]}, sizeof(float));
        else
            add_hex(out, &element->bits[i], dtype_component_size(dtype));
    }
    /* Newer debuggers know half precision. */
    if (in_place && strcmp(dtype->name, "float16") == 0)
        add_place(row, "_Float16", address, element, out);
    text_add(out, "\n");
}

static tpk_error *list_scalars(const tpk_tensor *row, int64_t first, int64_t count,
                               struct text *out)
{
    const tpk_tensor *run = row;
    if (row->rank)
        TRY(tensor_narrow(row, 0, (struct range){first, count, 1}, &run));
    AUTO_FREE struct element *elements = NULL;
    const char *cause = NULL;
    TRY(arena_keep_cause(row->arena, tensor_read_first(run, count, &elements), &cause));
    for (int64_t i = 0; i < count; i++) {
        if (row->rank)
            text_printf(out, "[%" PRId64 "]\t", first + i);
        else
            text_add(out, "value\t");
        if (cause)
            text_printf(out, "text\t<%s>\n", cause);
        else
            add_scalar(run, i, &elements[i], out);
    }
    return NULL;
}

static void add_long(const struct object *child, struct text *out)
{
    text_printf(out, "lvalue\t%s\t%" PRIu64, child->c_type, child->address);
    if (child->may_change) {
        text_add(out, "\t");
        add_hex(out, &(int64_t){strtoll(child->text, NULL, 10)}, sizeof(int64_t));
    }
    text_add(out, "\n");
}

static tpk_error *list_child(const struct object *parent, int64_t index, struct text *out)
{
    struct object child;
    TRY(object_child(parent, index, &child));
    text_printf(out, "%s\t", child.name);
    if (child.form == OBJECT_FOREIGN)
        text_printf(out, "foreign\t%" PRIu64 "\t%" PRIu64 "\n", child.type, child.address);
    else if (child.form == OBJECT_TEXT && child.c_type)
        add_long(&child, out);
    else if (child.form == OBJECT_TEXT)
        text_printf(out, "text\t%s\n", child.text);
    else
        text_printf(out, "step\t%" PRId64 "\n", index);
    return NULL;
}

tpk_error *tree_list_items(const struct object *object, int64_t first, int64_t count,
                           struct text *out)
{
    const tpk_tensor *tensor = object->form == OBJECT_TENSOR ? tensor_unwrap(object->tensor) : NULL;
    if (tensor && !parts_are_items(tensor) && tensor->rank <= 1)
        return count > 0 ? list_scalars(tensor, first, count, out) : NULL;
    for (int64_t i = first; i < first + count; i++) {
        if (tensor)
            text_printf(out, "[%" PRId64 "]\tstep\t%" PRId64 "\n", i, i);
        else
            TRY(list_child(object, i, out));
    }
    return NULL;
}

static tpk_error *list_groups(const struct object *object, const struct plan *plan, int64_t first,
                              int64_t end, struct text *out)
{
    if (plan->group == 1)
        return tree_list_items(object, plan->items.first + first, end - first, out);
    for (int64_t i = first; i < end; i++) {
        int64_t start = plan->items.first + i * plan->group,
                left = plan->items.count - i * plan->group;
        int64_t length = left < plan->group ? left : plan->group;
        if (length == 1)
            TRY(tree_list_items(object, start, 1, out));
        else
            text_printf(out, "[%" PRId64 "..%" PRId64 "]\trange\t%" PRId64 "\t%" PRId64 "\n", start,
                        start + length - 1, start, length);
    }
    return NULL;
}

tpk_error *tree_list_children(const struct object *object, struct tree_range range, int64_t first,
                              int64_t count, int64_t *scan_budget, struct text *out)
{
    struct plan plan = plan_children(object, range);
    if (first < 0 || first > MAX_CHILDREN || count < 0 || count > MAX_CHILDREN)
        return error_new(TPK_INVALID, "no such children");
    int64_t groups = group_count(&plan), end = first + count;
    TRY(list_groups(object, &plan, first, end < groups ? end : groups, out));
    return plan.metadata && end > groups
               ? metadata_list(object->tensor, first - groups, end - groups, scan_budget, out)
               : NULL;
}

tpk_error *tree_describe_row(const tpk_tensor *row, const struct tpk_print_options *options,
                             struct text *out)
{
    TRY(describe_tensor(row, TPK_STYLE_SUMMARY, options, out));
    if (row->rank > 1)
        return NULL;
    struct tpk_print_options one_line = *options;
    one_line.linewidth = INT64_MAX;
    one_line.max_elements = 8;
    text_add(out, " ");
    return format_grid_or_cause(row, &one_line, 0, out, NULL);
}
