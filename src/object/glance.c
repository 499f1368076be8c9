#include "object/glance.h"

#include <inttypes.h>

#include "base/array.h"
#include "format/column.h"
#include "object/show.h"
#include "tensor/view.h"

enum {
    MOST_VISITS = 1 << 10,
    MAX_DEPTH = 16,
};

/* The tensors in a list or a record. */
struct contents {
    struct array tensors; /* of const tpk_tensor * */
    int64_t visits, budget;
    bool is_too_much;
    bool has_gaps; /* some child cannot be read here */
};

static tpk_error *collect_tensor(const tpk_tensor *tensor, struct contents *contents)
{
    contents->has_gaps |= tensor->on_device;
    if (!tensor->dtype || tensor->on_device)
        return NULL;
    contents->is_too_much |= !take_scan_cost(tensor, &contents->budget);
    return ARRAY_PUSH(&contents->tensors, const tpk_tensor *, tensor);
}

/* For a range of a nested tensor's components. */
static tpk_error *collect_parts(const tpk_tensor *tensor, struct tree_range range,
                                struct contents *contents)
{
    int64_t index = 0;
    for (const struct part *part = tensor_unwrap(tensor)->parts; part && !contents->is_too_much;
         part = part->next, index++)
        if (index >= range.first && index - range.first < range.count)
            TRY(collect_tensor(part->tensor, contents));
    return NULL;
}

static tpk_error *collect(const struct object *parent, struct tree_range range, int depth,
                          struct contents *contents)
{
    int64_t end = range.count && range.count < parent->items.count - range.first
                      ? range.first + range.count
                      : parent->items.count;
    for (int64_t i = range.first; i < end && !contents->is_too_much; i++) {
        struct object child;
        TRY(object_child(parent, i, &child));
        contents->has_gaps |= child.is_error;
        contents->is_too_much = ++contents->visits > MOST_VISITS || depth > MAX_DEPTH;
        if (child.form == OBJECT_TENSOR)
            TRY(collect_tensor(child.tensor, contents));
        else if ((child.form == OBJECT_LIST || child.form == OBJECT_RECORD) && !child.is_plain)
            TRY(collect(&child, (struct tree_range){0}, depth + 1, contents));
    }
    return NULL;
}

/* It is all or nothing, so that too large a model leaves the budget to the other variables. */
static tpk_error *tally_contents(const struct object *object, struct tree_range range,
                                 int64_t *budget, struct tally *ret, bool *is_scanned)
{
    struct contents contents = {.budget = budget ? *budget : -1};
    tpk_error *error = object->form == OBJECT_TENSOR
                           ? collect_parts(object->tensor, range, &contents)
                           : collect(object, range, 0, &contents);
    AUTO_ARRAY tensors = contents.tensors;
    TRY(error);
    *is_scanned = !tensors.count && !contents.has_gaps && !contents.is_too_much;
    if (contents.is_too_much || !budget)
        return NULL;
    *budget = contents.budget;
    *is_scanned = !contents.has_gaps;
    FOR_EACH (const tpk_tensor *, tensor, &tensors) {
        error = scan_into(*tensor, ret);
        *is_scanned &= !error;
        TRY(error_drop_unless_fatal(error));
    }
    return NULL;
}

static tpk_error *glance_at_rows(const tpk_tensor *tensor, struct tree_range range,
                                 const struct tpk_print_options *options, struct text *out)
{
    /* The tensor may have shrunk since the range was made. */
    if (tensor->rank < 1 || range.first < 0 || range.first >= tensor->shape[0])
        return error_new(TPK_INVALID, "it is no longer there");
    int64_t left = tensor->shape[0] - range.first;
    TRY(tensor_narrow(tensor, 0,
                      (struct range){range.first, range.count < left ? range.count : left, 1},
                      &tensor));
    return describe_column(tensor, COLUMN_OF_ROW, options, out);
}

tpk_error *glance_at(const struct object *object, struct tree_range range, bool is_row,
                     const struct tpk_print_options *options, struct text *out)
{
    const tpk_tensor *tensor = object->form == OBJECT_TENSOR ? object->tensor : NULL;
    if (tensor && !range.count)
        return describe_column(tensor, is_row ? COLUMN_OF_ROW : COLUMN_OF_TENSOR, options, out);
    if (tensor && !tensor_is_several(tensor))
        return glance_at_rows(tensor_unwrap(tensor), range, options, out);
    struct tally tally = {0};
    bool is_scanned = true;
    if (tensor ||
        ((object->form == OBJECT_LIST || object->form == OBJECT_RECORD) && !object->is_plain))
        TRY(tally_contents(object, range, options->scan_budget, &tally, &is_scanned));
    add_trouble(out, &tally);
    if (range.count)
        text_printf(out, "%" PRId64 " items", range.count);
    else
        TRY(show_object(object, TPK_STYLE_SUMMARY, options, out, NULL));
    if (is_scanned && tally.fingerprint)
        add_fingerprint(out, &tally);
    text_add(out, is_scanned ? "" : " (not scanned)");
    return NULL;
}
