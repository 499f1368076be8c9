#include "frameworks/torch/call/arguments.h"

#include <string.h>

#include "arch/x86_64.h"
#include "frameworks/torch/call/parameter_types.h"
#include "object/show.h"
#include "target/signature.h"

enum {
    MAX_HIDDEN = 2, /* a return slot and `this` */
};

_Static_assert((int)TPK_ARGUMENT_REGISTERS == X86_64_INTEGER_REGISTERS &&
                   (int)TPK_FLOAT_REGISTERS == X86_64_FLOAT_REGISTERS,
               "a call holds every register that carries arguments");

/* One assumption about how many hidden arguments come first. */
struct reading {
    struct decoder *decoder;
    int hidden;
    struct argument_cursor cursor;
    bool tolerant; /* of an argument that looks freed */
    bool lost;     /* after a parameter whose place is unknown */
    struct {
        const char *place;
        struct object value;
    } arguments[MAX_PARAMETERS];
};

/* An error means that the reading does not fit. */
static tpk_error *read_argument(struct reading *reading, const char *type_name, const char **place,
                                struct object *ret)
{
    struct decoder *decoder = reading->decoder;
    const struct parameter_type *type = NULL;
    TRY(parameter_type_named(decoder, type_name, &type));
    reading->lost |= !shape_is_placeable(type->shape);
    if (reading->lost) {
        *place = "?";
        *ret = text_object(arena_printf(decoder->arena, "<%.80s, in an unknown place>", type_name));
        return NULL;
    }
    struct passed_value value;
    TRY(next_argument(&reading->cursor, decoder->target, type->shape, place, &value));
    tpk_error *error = parameter_read(decoder, type, value, ret);
    /* A missing layout says nothing against this reading. */
    if (error && tpk_error_code(error) == TPK_NO_LAYOUT)
        return error_keep_fatal(error);
    if (error && reading->tolerant && error_is_missing_object(error)) {
        *ret = text_object(arena_printf(decoder->arena, "<%s>", tpk_error_message(error)));
        return error_keep_fatal(error);
    }
    return error;
}

static tpk_error *try_reading(struct reading *reading, const struct signature *signature)
{
    /* A return slot points to memory. `this` need not: an empty object may be anywhere. */
    if (reading->hidden == MAX_HIDDEN)
        TRY(target_read(reading->decoder->target, reading->cursor.integers[0], &(char){0}, 1));
    for (size_t i = 0; i < signature->count; i++)
        TRY(read_argument(reading, signature->parameters[i], &reading->arguments[i].place,
                          &reading->arguments[i].value));
    return NULL;
}

/* What the name itself says of the hidden arguments. */
static void bound_hidden(const struct signature *signature, int *least, int *most)
{
    const char *name = signature->name, *own = unqualified(name);
    size_t scope = (size_t)(own - name);
    bool in_namespace = scope == 0 || starts_with(name, "at::_ops::");
    static const char *const namespaces[] = {
        "at::", "at::native::", "at::cpu::", "at::meta::", "at::redispatch::", "torch::"};
    for (size_t i = 0; i < COUNT(namespaces); i++)
        in_namespace |= scope == strlen(namespaces[i]) && starts_with(name, namespaces[i]);
    bool kernel =
        strstr(name, "::structured_") && (strcmp(own, "impl") == 0 || strcmp(own, "meta") == 0);
    *least = signature->is_const || kernel;
    *most = kernel || (in_namespace && !signature->is_const && !strstr(own, "::")) ? 1 : MAX_HIDDEN;
}

static tpk_error *add_reading(const struct reading *reading, const struct signature *signature,
                              enum tpk_style style, const struct tpk_print_options *options,
                              struct text *out)
{
    bool json = style == TPK_STYLE_JSON;
    if (json)
        text_printf(out, "{\"hidden\": %d, \"arguments\": [", reading->hidden);
    for (size_t i = 0; i < signature->count; i++) {
        AUTO_TEXT value = {0};
        TRY(show_object(&reading->arguments[i].value, style, options, &value, NULL));
        TRY(text_check(&value));
        if (json) {
            text_printf(out, "%s{\"place\": \"%s\", \"type\": ", i ? ", " : "",
                        reading->arguments[i].place);
            text_add_quoted(out, signature->parameters[i]);
            text_printf(out, ", \"value\": %s}", text_string(&value));
        } else {
            text_printf(out, "\n  arg%zu (%s): ", i, reading->arguments[i].place);
            text_add_indented(out, text_string(&value), 2);
        }
    }
    text_add(out, json ? "]}" : "");
    return NULL;
}

tpk_error *torch_show_arguments(struct decoder *decoder, const struct tpk_call *call,
                                enum tpk_style style, const struct tpk_print_options *options,
                                struct text *out)
{
    static const char *const assumptions[] = {"there is no return slot and no `this`",
                                              "rdi is a return slot or `this`",
                                              "rdi is a return slot and rsi is `this`"};
    struct signature signature = {0};
    uint64_t pushed = 0;
    int least, most, count = 0;
    TRY(signature_parse(call->signature, decoder->arena, &signature));
    TRY(prologue_depth(decoder->target, call->entry, call->pc, &pushed));
    TRY(torch_need(decoder->build, PART_CORE));
    bound_hidden(&signature, &least, &most);
    struct reading *readings = ARENA_NEW(decoder->arena, struct reading, MAX_HIDDEN + 1);
    if (!readings)
        return error_no_memory();
    for (int hidden = least; hidden <= most && signature.count; hidden++) {
        readings[count] = (struct reading){
            .decoder = decoder,
            .hidden = hidden,
            .cursor = {.integers = call->registers,
                       .floats = call->floats,
                       .entry_sp = call->sp + pushed,
                       .integers_used = (size_t)hidden},
        };
        /* An earlier reading may fit only by a leftover in the return slot. */
        readings[count].tolerant = count > 0;
        tpk_error *error = try_reading(&readings[count], &signature);
        count += !error;
        TRY(error_keep_fatal(error));
    }
    if (count == 0)
        return error_new(TPK_INVALID, signature.count
                                          ? "the registers do not hold what its parameters call for"
                                          : "it has no parameters");

    bool json = style == TPK_STYLE_JSON;
    text_add(out, json        ? "["
                  : count > 1 ? "Undecided: the name does not show a return slot or `this`, and "
                                "more than one reading fits."
                              : "");
    for (int i = 0; i < count; i++) {
        if (json)
            text_add(out, i ? ", " : "");
        else
            text_printf(out, count > 1 ? "\nIf %s:" : "The one reading that fits: %s.",
                        assumptions[readings[i].hidden]);
        TRY(add_reading(&readings[i], &signature, style, options, out));
    }
    text_add(out, json ? "]" : "");
    return NULL;
}
