#include "format/describe.h"

#include <inttypes.h>
#include <string.h>

#include "format/findings.h"
#include "format/grid.h"
#include "format/number.h"
#include "tensor/place.h"

enum {
    BRIEF_DIMS = 12, /* a brief summary shows no more dimensions, so that it stays short */
    MOST_PARTS = 16, /* no more parts are shown, since a nested tensor can have thousands */
    INFO_NAME_WIDTH = 15,
};

/* Adds a list of sizes, with the word `unknown` for each that is UNKNOWN_SIZE. */
static void add_sizes(const int64_t *sizes, int rank, int most_dims, const char *unknown,
                      struct text *out)
{
    text_add(out, "[");
    for (int dim = 0; dim < rank && dim < most_dims; dim++) {
        text_add(out, dim ? ", " : "");
        if (sizes[dim] == UNKNOWN_SIZE)
            text_add(out, unknown);
        else
            text_add_integers(out, sizes + dim, 1);
    }
    text_add(out, rank > most_dims ? ", ...]" : "]");
}

void describe_shape(const tpk_tensor *tensor, int most_dims, struct text *out)
{
    const struct symbolic_shape *symbolic = tensor->symbolic_shape;
    if (tensor->rank != NO_SHAPE)
        add_sizes(tensor->shape, tensor->rank, most_dims, "?", out);
    else if (symbolic)
        add_sizes(symbolic->sizes, symbolic->rank, most_dims, "?", out);
    else
        text_printf(out, "<%s>", tensor->why_no_shape);
}

void describe_symbolic_shape_json(const struct symbolic_shape *shape, struct text *out)
{
    add_sizes(shape->sizes, shape->rank, MAX_RANK, "null", out);
}

static void add_summary(const tpk_tensor *tensor, enum prominence detail, struct text *out)
{
    if (!tensor->dtype) {
        text_printf(out, "%s(undefined)", tensor->family->name);
        return;
    }
    text_printf(out, "%s(shape=", tensor->family->name);
    describe_shape(tensor, detail == IN_BRIEF ? BRIEF_DIMS : MAX_RANK, out);
    text_printf(out, ", dtype=%s%s", tensor->dtype->name,
                tensor->byte_swapped ? ", byteorder=big" : "");
    for (const struct attribute *item = tensor->attributes; item; item = item->next)
        if (item->prominence <= detail)
            text_printf(out, item->quoted ? ", %s='%s'" : ", %s=%s", item->name, item->text);
    if (tensor->values_from)
        text_printf(out, ", values_from='%s'", tensor->values_from);
    text_add(out, ")");
}

static tpk_error *add_full(const tpk_tensor *tensor, const struct tpk_print_options *options,
                           struct text *out, bool *lacks_values)
{
    add_summary(tensor, IN_SUMMARY, out);
    if (!tensor->dtype)
        return NULL;
    if (!tensor->is_composite) {
        AUTO_TEXT body = {0};
        bool shown;
        TRY(format_grid_or_cause(tensor, options, 0, &body, &shown));
        TRY(text_check(&body));
        *lacks_values |= !shown;
        text_add(out, strchr(text_string(&body), '\n') ? "\n" : " ");
        text_add(out, text_string(&body));
        if (shown && options->scan_budget && tensor->dtype->kind != DTYPE_OPAQUE &&
            grid_elides(tensor, options))
            TRY(add_elided_note(out, tensor, options->scan_budget));
    }
    bool abridged = tensor->part_count > MOST_PARTS && options->max_elements != INT64_MAX &&
                    sample_elides(options->edgeitems, tensor->part_count);
    int64_t index = 0;
    for (const struct part *part = tensor->parts; part; part = part->next, index++) {
        if (abridged && index >= options->edgeitems &&
            index < tensor->part_count - options->edgeitems) {
            text_add(out, index == options->edgeitems ? "\n  ..." : "");
            continue;
        }
        AUTO_TEXT inner = {0};
        TRY(add_full(part->tensor, options, &inner, lacks_values));
        TRY(text_check(&inner));
        text_printf(out, "\n  %s: ", part->name);
        text_add_indented(out, text_string(&inner), 2);
    }
    if (abridged && options->scan_budget)
        text_add(out, "\n<the other components were not scanned: use `tensor stats`>");
    return NULL;
}

void describe_device_caveat(const tpk_tensor *tensor, struct text *out)
{
    text_add(out, tensor->on_device ? "\n<" DEVICE_CAVEAT ">" : "");
}

tpk_error *describe_in_full(const tpk_tensor *tensor, const struct tpk_print_options *options,
                            struct text *out, bool *lacks_values)
{
    TRY(add_full(tensor, options, out, lacks_values));
    if (!*lacks_values)
        describe_device_caveat(tensor, out);
    return NULL;
}

static void add_info_name(const char *name, struct text *out)
{
    int padding = INFO_NAME_WIDTH - (int)strlen(name);
    text_printf(out, "\n%s:%*s", name, padding > 1 ? padding : 1, "");
}

static void add_info(const tpk_tensor *tensor, struct text *out)
{
    add_summary(tensor, IN_BRIEF, out);
    if (tensor->rank != NO_SHAPE) {
        add_info_name("numel", out);
        text_printf(out, "%" PRId64, tensor->numel);
    }
    for (const struct attribute *item = tensor->attributes; item; item = item->next) {
        add_info_name(item->name, out);
        text_add(out, item->text);
    }
    const struct part *part = tensor->parts;
    for (int shown = 0; part && shown < MOST_PARTS; part = part->next, shown++) {
        add_info_name(part->name, out);
        add_summary(part->tensor, IN_BRIEF, out);
    }
    text_add(out, part ? "\n..." : "");
    if (tensor->why_no_values && !tensor->is_composite) {
        add_info_name("no_values", out);
        text_add(out, tensor->why_no_values);
    }
}

void describe_shape_json(const tpk_tensor *tensor, struct json *json)
{
    if (tensor->rank == NO_SHAPE)
        json_put_null(json, "shape");
    else
        json_put_integers(json, "shape", tensor->shape, (size_t)tensor->rank);
    if (tensor->symbolic_shape)
        describe_symbolic_shape_json(tensor->symbolic_shape,
                                     json_raw_value(json, "symbolic_shape"));
}

void describe_source_json(const tpk_tensor *tensor, struct json *json)
{
    if (tensor->values_from)
        json_put_string(json, "values_from", tensor->values_from);
}

void describe_json_members(const tpk_tensor *tensor, struct json *json)
{
    json_put_bool(json, "defined", tensor->dtype);
    describe_shape_json(tensor, json);
    if (tensor->rank == NO_SHAPE)
        json_put_null(json, "numel");
    else
        json_put_integer(json, "numel", tensor->numel);
    if (tensor->dtype)
        json_put_string(json, "dtype", tensor->dtype->name);
    if (tensor->byte_swapped)
        json_put_string(json, "byteorder", "big");
    for (const struct attribute *item = tensor->attributes; item; item = item->next) {
        if (item->json)
            text_add(json_raw_value(json, item->name), item->json);
        else
            json_put_string(json, item->name, item->text);
    }
    if (tensor->parts) {
        json_begin_object(json, "parts");
        for (const struct part *part = tensor->parts; part; part = part->next)
            describe_json(part->tensor, json, part->name);
        json_end_object(json);
    }
    if (tensor->why_no_values && !tensor->is_composite)
        json_put_string(json, "no_values", tensor->why_no_values);
    describe_source_json(tensor, json);
}

void describe_json(const tpk_tensor *tensor, struct json *json, const char *key)
{
    json_begin_object(json, key);
    describe_json_members(tensor, json);
    json_end_object(json);
}

tpk_error *describe_tensor(const tpk_tensor *tensor, enum tpk_style style,
                           const struct tpk_print_options *options, struct text *out)
{
    switch (style) {
    case TPK_STYLE_BRIEF:
    case TPK_STYLE_SUMMARY:
        add_summary(tensor, style == TPK_STYLE_BRIEF ? IN_BRIEF : IN_SUMMARY, out);
        if (style == TPK_STYLE_SUMMARY && tensor->lacks_attributes)
            text_printf(out, " <%s>", tensor->why_no_values);
        return NULL;
    case TPK_STYLE_FULL:
    case TPK_STYLE_REPR:
        return style == TPK_STYLE_REPR && tensor->family->repr
                   ? tensor->family->repr(tensor, options, out)
                   : describe_in_full(tensor, options, out, &(bool){false});
    case TPK_STYLE_INFO:
        add_info(tensor, out);
        return NULL;
    case TPK_STYLE_JSON:
        describe_json(tensor, &(struct json){.out = out}, NULL);
        return NULL;
    }
    return error_new(TPK_INVALID, "no such style");
}

tpk_error *print_options_settle(const struct tpk_print_options *given,
                                struct tpk_print_options *ret)
{
    struct tpk_print_options options = TPK_PRINT_DEFAULTS;
    if (given)
        memcpy(&options, given, given->size < sizeof(options) ? given->size : sizeof(options));
    if (options.precision < 0 || options.precision > MAX_PRECISION)
        return error_new(TPK_INVALID, "the precision must be from 0 to %d", MAX_PRECISION);
    if (options.threshold < 0 || options.edgeitems < 0 || options.linewidth < 0 ||
        options.max_elements < 1)
        return error_new(TPK_INVALID, "a print option is out of range");
    if (options.bits_format < 0 || options.bits_format > 'z' ||
        !strchr("xzotdu", (int)options.bits_format))
        return error_new(TPK_INVALID, "the format of bits must be one of x, z, o, t, d and u");
    *ret = options;
    return NULL;
}

tpk_error *tpk_tensor_format(const tpk_tensor *tensor, enum tpk_style style,
                             const struct tpk_print_options *options, char **ret)
{
    struct tpk_print_options settled;
    TRY(print_options_settle(options, &settled));
    AUTO_TEXT out = {0};
    TRY(describe_tensor(tensor, style, &settled, &out));
    TRY(arena_check(tensor->arena));
    return text_take(&out, ret);
}
