#include "object/show.h"

#include "format/describe.h"

enum {
    MAX_DEPTH = 16,
    MAX_CHILDREN = 1 << 20,
    ITEMS_IN_A_LINE = 16,
};

struct shower {
    enum tpk_style style;
    const struct tpk_print_options *options;
    int64_t budget; /* how many more children may be shown, at all depths together */
    int depth;
    /* The address of the items of each enclosing object. A list can hold itself, and this is how
     * that is noticed. */
    uint64_t ancestors[MAX_DEPTH];
    bool met_foreign;
};

static tpk_error *show(struct shower *shower, const struct object *object, struct text *out);

/* Reads a child and makes its parent an ancestor; the caller lowers shower->depth afterwards. */
static tpk_error *enter_child(struct shower *shower, const struct object *parent, int64_t index,
                              struct object *child)
{
    shower->budget--;
    TRY(object_child(parent, index, child));
    shower->ancestors[shower->depth++] = parent->items.data;
    for (int i = 0; i < shower->depth; i++) {
        if (child->items.count && child->items.data && child->items.data == shower->ancestors[i]) {
            child->form = OBJECT_TEXT;
            child->text = "<itself>";
        }
    }
    return NULL;
}

static tpk_error *show_child(struct shower *shower, const struct object *parent, int64_t index,
                             struct object *child, struct text *out)
{
    TRY(enter_child(shower, parent, index, child));
    bool outlined =
        parent->is_outline && child->form == OBJECT_TENSOR && shower->style == TPK_STYLE_FULL;
    tpk_error *error = outlined
                           ? describe_tensor(child->tensor, TPK_STYLE_SUMMARY, shower->options, out)
                           : show(shower, child, out);
    shower->depth--;
    return error ? error : text_check(out);
}

static bool is_spent(const struct shower *shower)
{
    return shower->budget <= 0 || shower->depth >= MAX_DEPTH;
}

static tpk_error *show_line(struct shower *shower, const struct object *list, struct text *out)
{
    bool brief = shower->style == TPK_STYLE_BRIEF || shower->style == TPK_STYLE_SUMMARY;
    text_add_bytes(out, list->brackets, 1);
    for (int64_t i = 0; i < list->items.count; i++) {
        text_add(out, i ? ", " : "");
        if (is_spent(shower) || (brief && i == ITEMS_IN_A_LINE)) {
            text_add(out, "...");
            break;
        }
        TRY(show_child(shower, list, i, &(struct object){0}, out));
    }
    text_add(out, list->brackets + 1);
    return NULL;
}

static tpk_error *show_children(struct shower *shower, const struct object *parent,
                                struct text *out)
{
    for (int64_t i = 0; i < parent->items.count; i++) {
        if (is_spent(shower)) {
            text_add(out, "\n  ...");
            break;
        }
        struct object child;
        AUTO_TEXT inner = {0};
        TRY(show_child(shower, parent, i, &child, &inner));
        text_printf(out, "\n  %s: ", child.name);
        text_add_indented(out, text_string(&inner), 2);
    }
    return NULL;
}

static tpk_error *show_json(struct shower *shower, const struct object *object, struct json *json,
                            const char *key)
{
    if (object->form == OBJECT_TENSOR) {
        describe_json(object->tensor, json, key);
        return NULL;
    }
    if (object->form == OBJECT_TEXT || object->form == OBJECT_FOREIGN) {
        if (object->json)
            text_add(json_raw_value(json, key), object->json);
        else
            json_put_string(json, key, object->text);
        return NULL;
    }
    bool is_record = object->form == OBJECT_RECORD;
    (is_record ? json_begin_object : json_begin_array)(json, key);
    for (int64_t i = 0; i < object->items.count; i++) {
        if (is_spent(shower))
            return error_new(TPK_INVALID, "it is too large or too deep for JSON");
        struct object child;
        TRY(enter_child(shower, object, i, &child));
        TRY(show_json(shower, &child, json, is_record ? child.name : NULL));
        shower->depth--;
    }
    (is_record ? json_end_object : json_end_array)(json);
    return NULL;
}

tpk_error *show_object_json(const struct object *object, struct json *json, const char *key)
{
    return show_json(&(struct shower){.budget = MAX_CHILDREN}, object, json, key);
}

static tpk_error *show(struct shower *shower, const struct object *object, struct text *out)
{
    shower->met_foreign |= object->form == OBJECT_FOREIGN;
    if (object->form == OBJECT_TENSOR)
        return describe_tensor(object->tensor, shower->style, shower->options, out);
    if (object->form == OBJECT_TEXT || object->form == OBJECT_FOREIGN) {
        text_add(out, object->text);
        return NULL;
    }
    if (object->is_plain)
        return show_line(shower, object, out);
    text_add(out, object->text);
    if (shower->style == TPK_STYLE_BRIEF || shower->style == TPK_STYLE_SUMMARY)
        return NULL;
    return show_children(shower, object, out);
}

tpk_error *show_object(const struct object *object, enum tpk_style style,
                       const struct tpk_print_options *options, struct text *out, bool *met_foreign)
{
    if (style == TPK_STYLE_JSON)
        return show_object_json(object, &(struct json){.out = out}, NULL);
    struct shower shower = {.style = style, .options = options, .budget = MAX_CHILDREN};
    if (options->max_elements < shower.budget)
        shower.budget = options->max_elements;
    TRY(show(&shower, object, out));
    if (met_foreign)
        *met_foreign = shower.met_foreign;
    return NULL;
}
