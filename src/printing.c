/* What the debugger's pretty-printers and methods ask of the library. */
#include <inttypes.h>

#include "format/describe.h"
#include "object/glance.h"
#include "object/show.h"
#include "object/tree.h"
#include "request.h"

const char *tpk_private_printer_of(const char *type_name)
{
    return frameworks_printer_of(type_name);
}

tpk_error *tpk_private_printer_at(tpk_session *session, uint64_t address, const char **ret)
{
    REQUEST(request, session);
    return frameworks_printer_at(&request.reader, address, ret);
}

static struct tree_range range_of(const struct tpk_node *node)
{
    return (struct tree_range){node->range_first, node->range_count};
}

static tpk_error *show_node(const struct object *object, const struct tpk_node *node, int style,
                            const struct tpk_print_options *options, struct text *out,
                            struct tpk_shown *shown)
{
    if (style >= TPK_STYLE_COLUMN && object->form != OBJECT_FOREIGN) {
        bool is_row =
            style == TPK_STYLE_ROW && object->form == OBJECT_TENSOR && object->tensor->is_slice;
        return glance_at(object, range_of(node), is_row, options, out);
    }
    if (node->range_count) {
        text_printf(out, "%" PRId64 " items", node->range_count);
        return NULL;
    }
    if (style == TPK_STYLE_SUMMARY && object->form == OBJECT_TENSOR && object->tensor->is_slice)
        return tree_describe_row(object->tensor, options, out);
    bool met_foreign = false;
    TRY(show_object(object, style >= TPK_STYLE_COLUMN ? TPK_STYLE_SUMMARY : (enum tpk_style)style,
                    options, out, &met_foreign));
    if (object->form == OBJECT_FOREIGN) {
        shown->type = object->type;
        shown->address = object->address;
    } else if (met_foreign && style == TPK_STYLE_FULL) {
        text_free(out);
        text_add(out, object->text);
        shown->foreign_items = object->items.count;
    }
    return NULL;
}

tpk_error *tpk_private_show(tpk_session *session, const struct tpk_node *node, int style,
                            const struct tpk_print_options *options, struct tpk_shown *ret)
{
    REQUEST(request, session);
    struct tpk_print_options settled;
    struct object object;
    TRY(print_options_settle(options, &settled));
    TRY(request_resolve(&request, node, &object));
    struct tpk_shown shown = {.children = tree_child_count(&object, range_of(node))};
    AUTO_TEXT out = {0};
    TRY(request_blame(&request, show_node(&object, node, style, &settled, &out, &shown)));
    AUTO_TEXT child = {0};
    if ((style == TPK_STYLE_SUMMARY || style >= TPK_STYLE_COLUMN) && shown.children)
        TRY(request_blame(&request,
                          tree_list_children(&object, range_of(node), 0, 1, NULL, &child)));
    TRY(text_check(&child));
    TRY(request_answer(&request, &out, &shown.text));
    shown.first_child = child.data;
    child.data = NULL;
    *ret = shown;
    return NULL;
}

tpk_error *tpk_private_children(tpk_session *session, const struct tpk_node *node, int64_t first,
                                int64_t count, int flat, int64_t *scan_budget, char **ret)
{
    REQUEST(request, session);
    struct object object;
    AUTO_TEXT out = {0};
    TRY(request_resolve(&request, node, &object));
    tpk_error *error =
        flat ? tree_list_items(&object, first, count, &out)
             : tree_list_children(&object, range_of(node), first, count, scan_budget, &out);
    TRY(request_blame(&request, error));
    return request_answer(&request, &out, ret);
}

tpk_error *tpk_private_index(tpk_session *session, const struct tpk_node *node, int64_t index,
                             char **ret)
{
    REQUEST(request, session);
    struct object object;
    int64_t step;
    AUTO_TEXT out = {0};
    TRY(request_resolve(&request, node, &object));
    TRY(request_blame(&request, tree_index(&object, index, &step)));
    TRY(request_blame(&request, tree_list_items(&object, step, 1, &out)));
    return request_answer(&request, &out, ret);
}

tpk_error *tpk_private_method(tpk_session *session, const struct tpk_node *node, const char *method,
                              const int64_t *argument, uint64_t result[2])
{
    REQUEST(request, session);
    struct object object;
    TRY(request_resolve(&request, node, &object));
    TRY(request_blame(&request,
                      frameworks_call_method(&request.reader, &object, method, argument, result)));
    return target_confirm_reads(request.reader.target);
}
