/* The private entry points that show things. */
#include <inttypes.h>

#include "format/describe.h"
#include "frameworks/frameworks.h"
#include "frameworks/torch/call/arguments.h"
#include "frameworks/torch/tensor/methods.h"
#include "frameworks/torch/tensor/open.h"
#include "frameworks/torch/types/companions.h"
#include "object/show.h"
#include "object/tree.h"
#include "request.h"

const char *tpk_private_printer_of(const char *type_name)
{
    return companion_group(type_name);
}

tpk_error *tpk_private_printer_at(tpk_session *session, uint64_t address, const char **ret)
{
    REQUEST(request, session);
    return error_keep_fatal(library_read_at(request.reader, address, ret, &(struct object){0}));
}

static struct tree_range range_of(const struct tpk_node *node)
{
    return (struct tree_range){node->range_first, node->range_count};
}

static tpk_error *show_node(const struct object *object, const struct tpk_node *node,
                            enum tpk_style style, const struct tpk_print_options *options,
                            struct text *out, struct tpk_shown *shown)
{
    if (node->range_count) {
        text_printf(out, "%" PRId64 " items", node->range_count);
        return NULL;
    }
    if (style == TPK_STYLE_SUMMARY && object->form == OBJECT_TENSOR && object->tensor->is_slice)
        return tree_describe_row(object->tensor, options, out);
    if (style == TPK_STYLE_FULL && object->form == OBJECT_TENSOR)
        return describe_in_full(object->tensor, options, out, &shown->lacks_values);
    bool met_foreign = false;
    TRY(show_object(object, style, options, out, &met_foreign));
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

tpk_error *tpk_private_show(tpk_session *session, const struct tpk_node *node, enum tpk_style style,
                            const struct tpk_print_options *options, int tensor_only,
                            struct tpk_shown *ret)
{
    REQUEST(request, session);
    struct tpk_print_options settled;
    struct object object = tensor_object(NULL);
    TRY(print_options_settle(options, &settled));
    TRY(tensor_only ? request_tensor(&request, node, &object.tensor)
                    : request_resolve(&request, node, &object));
    struct tpk_shown shown = {.children = tree_child_count(&object, range_of(node))};
    AUTO_TEXT out = {0};
    TRY(show_node(&object, node, style, &settled, &out, &shown));
    AUTO_TEXT child = {0};
    if (style == TPK_STYLE_SUMMARY && shown.children)
        TRY(tree_list_children(&object, range_of(node), 0, 1, &child));
    TRY(text_check(&child));
    TRY(request_answer(&request, &out, &shown.text));
    shown.first_child = child.data;
    child.data = NULL;
    *ret = shown;
    return NULL;
}

tpk_error *tpk_private_children(tpk_session *session, const struct tpk_node *node, int64_t first,
                                int64_t count, int flat, char **ret)
{
    REQUEST(request, session);
    struct object object;
    AUTO_TEXT out = {0};
    TRY(request_resolve(&request, node, &object));
    TRY(flat ? tree_list_items(&object, first, count, &out)
             : tree_list_children(&object, range_of(node), first, count, &out));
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
    TRY(tree_index(&object, index, &step));
    TRY(tree_list_items(&object, step, 1, &out));
    return request_answer(&request, &out, ret);
}

tpk_error *tpk_private_method(tpk_session *session, const struct tpk_node *node, const char *method,
                              const int64_t *argument, uint64_t result[2])
{
    REQUEST(request, session);
    struct object object;
    TRY(request_resolve(&request, node, &object));
    TRY(torch_call_method(&request.decoder, &object, method, argument, result));
    return target_confirm_reads(request.decoder.target);
}

tpk_error *tpk_private_candidate(tpk_session *session, uint64_t word, uint64_t *ret)
{
    REQUEST(request, session);
    uint64_t impl = 0;
    struct record alive;
    TRY(error_keep_fatal(torch_find_cxx_impl(request.decoder.target, word, &impl)));
    /* The undefined tensor has no references. */
    tpk_error *error = impl ? torch_read_impl(&request.decoder, impl, &alive) : NULL;
    if (error && tpk_error_code(error) == TPK_NO_LAYOUT)
        return error;
    *ret = error ? 0 : impl;
    return error_keep_fatal(error);
}

tpk_error *tpk_private_arguments(tpk_session *session, const struct tpk_call *call,
                                 enum tpk_style style, const struct tpk_print_options *options,
                                 char **ret)
{
    REQUEST(request, session);
    struct tpk_print_options settled;
    AUTO_TEXT out = {0};
    TRY(print_options_settle(options, &settled));
    TRY(torch_show_arguments(&request.decoder, call, style, &settled, &out));
    return request_answer(&request, &out, ret);
}
