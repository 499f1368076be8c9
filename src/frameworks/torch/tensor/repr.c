#include "frameworks/torch/tensor/repr.h"

#include <string.h>

#include "format/describe.h"
#include "format/grid.h"
#include "format/number.h"
#include "frameworks/torch/tensor/decode.h"

/* The text of one tensor: its contents, then keyword arguments that wrap at the line width. */
struct call {
    const struct tpk_print_options *options;
    struct text text;
    size_t indent;
    /* The column as PyTorch reckons it. On the last line of the contents that is 2 too many, and we
     * must make the same mistake to wrap at the same place. */
    size_t column;
    bool has_keywords;
    bool break_next; /* the next keyword starts a line, even if it would fit */
};

static void add_keyword(struct call *call, const char *name, const char *value)
{
    if (!call->has_keywords) {
        const char *contents = text_string(&call->text), *newline = strrchr(contents, '\n');
        call->column = strlen(newline ? newline + 1 : contents) + 2;
        call->has_keywords = true;
    }
    size_t length = strlen(name) + 1 + strlen(value);
    if (call->break_next || (int64_t)(call->column + 2 + length) > call->options->linewidth) {
        text_printf(&call->text, ",\n%*s", (int)call->indent, "");
        call->column = call->indent + length;
        call->break_next = false;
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

static void add_shape(struct text *out, const tpk_tensor *tensor)
{
    if (tensor->rank == NO_SHAPE) {
        describe_shape(tensor, MAX_RANK, out);
        return;
    }
    text_add(out, "(");
    text_add_integers(out, tensor->shape, (size_t)tensor->rank);
    text_add(out, tensor->rank == 1 ? ",)" : ")");
}

static void add_size(struct call *call, const tpk_tensor *tensor)
{
    struct text tuple = {0};
    add_shape(&tuple, tensor);
    add_text_keyword(call, "size", &tuple);
}

static void add_attribute(struct call *call, const tpk_tensor *tensor, const char *name)
{
    const char *value = tensor_attribute(tensor, name);
    if (value)
        add_keyword(call, name, value);
}

static bool is_on(const struct torch_tensor *tensor, const char *device)
{
    return tensor->device && starts_with(tensor->device, device);
}

static void add_device(struct call *call, const struct torch_tensor *tensor)
{
    if (tensor->device && !is_on(tensor, "cpu"))
        add_framed_keyword(call, "device", "'", tensor->device, "'");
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
        /* PyTorch's repr() keeps what follows the last "::", even if that is inside template
         * arguments. */
        for (const char *colons; !tensor->grad_fn_is_remark && (colons = strstr(name, "::"));)
            name = colons + 2;
        add_framed_keyword(call, "grad_fn", "<", name, ">");
    } else if (tensor->requires_grad) {
        add_keyword(call, "requires_grad", "True");
    }
}

/* Adds the tangent as Python's format() does, which gives a bare number for a tensor with no
 * dimensions. */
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
    static const double one = 1, zero = 0;
    static const struct quantization unchanged = {&one, &zero, NO_AXIS, 0};
    tpk_tensor view = *tensor;
    /* PyTorch prints each byte of packed float4 as if it were a float. */
    if (strcmp(tensor->dtype->name, "float4_e2m1fn_x2") == 0) {
        view.dtype = dtype_named("uint8");
        view.quantization = &unchanged;
    }
    return format_grid_or_cause(&view, call->options, call->indent, &call->text, shown);
}

static tpk_error *add_dense(struct call *call, const tpk_tensor *tensor)
{
    const struct torch_tensor *torch = as_torch(tensor);
    bool shown = false;
    if (!torch->kind && is_on(torch, "meta"))
        text_add(&call->text, "...");
    else
        TRY(add_values(call, tensor, &shown));
    add_device(call, torch);
    bool empty = shown && tensor->numel == 0;
    if (empty ? tensor->rank != 1 : !shown || call->options->edgeitems == 0)
        add_size(call, tensor);
    add_dtype(call, tensor, shown && !empty);
    if (torch->kind)
        add_keyword(call, "kind", torch->kind);
    return NULL;
}

static tpk_error *add_sparse(struct call *call, const tpk_tensor *tensor)
{
    const struct torch_tensor *torch = as_torch(tensor);
    bool meta = is_on(torch, "meta");
    for (const struct part *part = tensor->parts; part; part = part->next) {
        if (part != tensor->parts)
            text_printf(&call->text, ",\n%*s", (int)call->indent, "");
        size_t start = call->text.length;
        text_printf(&call->text, "%s=tensor(", part->name);
        if (meta)
            text_add(&call->text, "...");
        else
            TRY(format_grid_or_cause(part->tensor, call->options,
                                     call->indent + call->text.length - start, &call->text, NULL));
        if (meta || part->tensor->numel == 0) {
            text_add(&call->text, ", size=");
            add_shape(&call->text, part->tensor);
        }
        text_add(&call->text, ")");
    }
    call->break_next = torch->form == FORM_COO;
    add_device(call, torch);
    add_size(call, tensor);
    if (!meta)
        add_attribute(call, tensor, "nnz");
    add_dtype(call, tensor, true);
    add_framed_keyword(call, "layout", "torch.", torch->kind, "");
    return NULL;
}

static tpk_error *add_quantized(struct call *call, const tpk_tensor *tensor)
{
    TRY(add_values(call, tensor, NULL));
    add_size(call, tensor);
    add_dtype(call, tensor, true);
    if (!tensor->is_slice)
        add_framed_keyword(call, "quantization_scheme", "torch.",
                           tensor_attribute(tensor, "qscheme"), "");
    add_attribute(call, tensor, "scale");
    add_attribute(call, tensor, "zero_point");
    for (const struct part *part = tensor->parts; part; part = part->next) {
        AUTO_TEXT value = {0};
        TRY(torch_repr(part->tensor, call->options, &value));
        add_text_keyword(call, part->name, &value);
    }
    add_attribute(call, tensor, "axis");
    return NULL;
}

static tpk_error *add_nested(struct call *call, const tpk_tensor *tensor)
{
    text_add(&call->text, "[\n");
    for (const struct part *part = tensor->parts; part; part = part->next) {
        AUTO_TEXT component = {0};
        TRY(torch_repr(part->tensor, call->options, &component));
        TRY(text_check(&component));
        text_add(&call->text, part == tensor->parts ? "  " : ",\n  ");
        /* Empty lines are indented too. */
        for (const char *at = text_string(&component); *at; at++)
            text_add_bytes(&call->text, *at == '\n' ? "\n  " : at, *at == '\n' ? 3 : 1);
    }
    text_add(&call->text, "\n]");
    add_device(call, as_torch(tensor));
    return NULL;
}

static tpk_error *add_arguments(struct call *call, const tpk_tensor *tensor)
{
    const struct torch_tensor *torch = as_torch(tensor);
    switch (torch->form) {
    case FORM_COO:
    case FORM_COMPRESSED:
        TRY(add_sparse(call, tensor));
        break;
    case FORM_QUANTIZED:
        TRY(add_quantized(call, tensor));
        break;
    case FORM_NESTED:
        TRY(add_nested(call, tensor));
        break;
    case FORM_FUNCTIONAL:
        TRY(torch_repr(tensor->unwrapped, call->options, &call->text));
        add_device(call, torch);
        break;
    default:
        TRY(add_dense(call, tensor));
    }
    if (!tensor->is_slice)
        add_autograd(call, torch);
    add_attribute(call, tensor, "names");
    if (tensor->values_from)
        add_framed_keyword(call, "values_from", "'", tensor->values_from, "'");
    const tpk_tensor *tangent = tensor_part(tensor, "tangent");
    return tangent ? add_tangent(call, tangent) : NULL;
}

/* The wrappers of torch.func's transforms have a form of their own. */
static tpk_error *add_transformed(const tpk_tensor *tensor, const struct tpk_print_options *options,
                                  struct text *out)
{
    enum form form = as_torch(tensor)->form;
    const char *level = tensor_attribute(tensor, "level");
    AUTO_TEXT value = {0};
    TRY(torch_repr(tensor_part(tensor, "value"), options, &value));
    if (form == FORM_FUNCTIONAL) {
        text_printf(out, "FunctionalTensor(lvl=%s, value=\\\n%s)", level, text_string(&value));
        return text_check(&value);
    }
    if (form == FORM_BATCHED)
        text_printf(out, "BatchedTensor(lvl=%s, bdim=%s", level, tensor_attribute(tensor, "bdim"));
    else
        text_printf(out, "GradTrackingTensor(lvl=%s", level);
    text_add(out, ", value=\n    ");
    text_add_indented(out, text_string(&value), 4);
    text_add(out, "\n)");
    return text_check(&value);
}

tpk_error *torch_repr(const tpk_tensor *tensor, const struct tpk_print_options *options,
                      struct text *out)
{
    if (!tensor->dtype) {
        text_add(out, "tensor(<undefined>)");
        return NULL;
    }
    enum form form = as_torch(tensor)->form;
    if (form == FORM_BATCHED || form == FORM_GRAD_TRACKING ||
        (form == FORM_FUNCTIONAL && strcmp(tensor_attribute(tensor, "level"), "-1") != 0))
        return add_transformed(tensor, options, out);
    const char *opening = form == FORM_NESTED ? "nested_tensor(" : "tensor(";
    struct call call = {.options = options, .indent = strlen(opening)};
    text_add(&call.text, form == FORM_FUNCTIONAL ? "_to_functional_tensor(" : opening);
    tpk_error *error = add_arguments(&call, tensor);
    text_printf(out, "%s)", text_string(&call.text));
    out->failed |= call.text.failed;
    text_free(&call.text);
    return error;
}
