#include "torch/repr.h"

#include <string.h>

#include "format/grid.h"
#include "format/number.h"
#include "torch/decode.h"

/* The text of one tensor: its contents, then keyword arguments that wrap at the line width. */
struct call {
    const struct tpk_print_options *options;
    struct text text;
    size_t indent;
    size_t column; /* as PyTorch reckons it, which on the contents' last line is 2 too many */
    bool has_keywords;
};

static void add_keyword(struct call *call, const char *name, const char *value)
{
    if (!call->has_keywords) {
        const char *contents = text_string(&call->text), *newline = strrchr(contents, '\n');
        call->column = strlen(newline ? newline + 1 : contents) + 2;
        call->has_keywords = true;
    }
    size_t length = strlen(name) + 1 + strlen(value);
    if ((int64_t)(call->column + 2 + length) > call->options->linewidth) {
        text_printf(&call->text, ",\n%*s", (int)call->indent, "");
        call->column = call->indent + length;
    } else {
        text_add(&call->text, ", ");
        call->column += 2 + length;
    }
    text_printf(&call->text, "%s=%s", name, value);
}

static void add_text_keyword(struct call *call, const char *name, struct text *value)
{
    call->text.failed |= value->failed;
    add_keyword(call, name, text_string(value));
    text_free(value);
}

static void add_framed_keyword(struct call *call, const char *name, const char *before,
                               const char *middle, const char *after)
{
    struct text value = {0};
    text_printf(&value, "%s%s%s", before, middle, after);
    add_text_keyword(call, name, &value);
}

static void add_size(struct call *call, const tpk_tensor *tensor)
{
    if (tensor->rank == NO_SHAPE) {
        add_framed_keyword(call, "size", "<", tensor->why_no_shape, ">");
        return;
    }
    struct text tuple = {0};
    text_add(&tuple, "(");
    text_add_integers(&tuple, tensor->shape, (size_t)tensor->rank);
    text_add(&tuple, tensor->rank == 1 ? ",)" : ")");
    add_text_keyword(call, "size", &tuple);
}

/* The dtype is left out where a reader could tell it from the values. */
static void add_dtype(struct call *call, const tpk_tensor *tensor, bool values_shown)
{
    const char *name = tensor->dtype->name;
    bool evident =
        strcmp(name, "complex64") == 0 || strcmp(name, "int64") == 0 || strcmp(name, "bool") == 0;
    if (strcmp(name, "float32") != 0 && !(values_shown && evident))
        add_framed_keyword(call, "dtype", "torch.", name, "");
}

static void add_autograd(struct call *call, const struct torch_tensor *tensor)
{
    const char *name = tensor->grad_fn;
    if (tensor->autograd_problem) {
        add_framed_keyword(call, "autograd", "<", tensor->autograd_problem, ">");
    } else if (name) {
        /* Python cuts at the last "::" even inside template arguments. */
        for (const char *colons; !tensor->grad_fn_is_remark && (colons = strstr(name, "::"));)
            name = colons + 2;
        add_framed_keyword(call, "grad_fn", "<", name, ">");
    } else if (tensor->requires_grad) {
        add_keyword(call, "requires_grad", "True");
    }
}

/* As Python's format(), which gives a bare number for a tensor with no dimensions. */
static tpk_error *add_tangent(struct call *call, const tpk_tensor *tangent)
{
    AUTO_TEXT value = {0};
    if (tangent->rank == 0 && tangent->values != VALUES_UNKNOWN && !tangent->dtype->complex) {
        struct element element;
        TRY(tensor_gather(tangent, &(struct sample){KEEP_ALL, 1, &element}));
        text_add_double(&value, element.value[0]);
    } else {
        TRY(torch_repr(tangent, call->options, &value));
    }
    add_text_keyword(call, "tangent", &value);
    return NULL;
}

static tpk_error *add_values(struct call *call, const tpk_tensor *tensor, bool *shown)
{
    static const struct quantization unchanged = {.scale = 1};
    tpk_tensor view = *tensor;
    /* PyTorch prints each byte of packed float4 as if it were a float. */
    if (strcmp(tensor->dtype->name, "float4_e2m1fn_x2") == 0) {
        view.dtype = dtype_named("uint8");
        view.quantization = &unchanged;
    }
    return format_grid_or_cause(&view, call->options, call->indent, &call->text, shown);
}

static tpk_error *add_arguments(struct call *call, const struct torch_tensor *torch)
{
    const tpk_tensor *tensor = &torch->base;
    bool shown = false;
    if (!torch->kind && torch->device && starts_with(torch->device, "meta"))
        text_add(&call->text, "...");
    else
        TRY(add_values(call, tensor, &shown));
    if (torch->device && !starts_with(torch->device, "cpu"))
        add_framed_keyword(call, "device", "'", torch->device, "'");
    bool empty = shown && tensor->numel == 0;
    if (empty ? tensor->rank != 1 : !shown || call->options->edgeitems == 0)
        add_size(call, tensor);
    add_dtype(call, tensor, shown && !empty);
    if (torch->kind)
        add_keyword(call, "kind", torch->kind);
    add_autograd(call, torch);
    const tpk_tensor *tangent = tensor_part(tensor, "tangent");
    return tangent ? add_tangent(call, tangent) : NULL;
}

tpk_error *torch_repr(const tpk_tensor *tensor, const struct tpk_print_options *options,
                      struct text *out)
{
    if (!tensor->dtype) {
        text_add(out, "tensor(<undefined>)");
        return NULL;
    }
    struct call call = {.options = options, .indent = strlen("tensor(")};
    text_add(&call.text, "tensor(");
    tpk_error *error = add_arguments(&call, as_torch(tensor));
    text_printf(out, "%s)", text_string(&call.text));
    out->failed |= call.text.failed;
    text_free(&call.text);
    return error;
}
