#include "frameworks/torch/call/arguments.h"

#include <string.h>

#include "arch/x86_64.h"
#include "frameworks/torch/call/parameter_types.h"
#include "target/signature.h"

/* The state of one attempt to read the arguments. */
struct attempt {
    struct decoder *decoder;
    struct argument_cursor cursor;
    bool tolerant; /* an argument that looks freed does not count against this reading */
    bool lost;     /* a parameter's place was unknown, and so are those of the rest */
};

/* An error means that the reading does not fit. */
static tpk_error *read_argument(struct attempt *attempt, const char *type_name, const char **place,
                                struct object *ret)
{
    struct decoder *decoder = attempt->decoder;
    const struct parameter_type *type = NULL;
    TRY(parameter_type_named(decoder, type_name, &type));
    attempt->lost |= !shape_is_placeable(type->shape);
    if (attempt->lost) {
        *place = "?";
        *ret = text_object(arena_printf(decoder->arena, "<%.80s, in an unknown place>", type_name));
        return NULL;
    }
    struct passed_value value;
    TRY(next_argument(&attempt->cursor, decoder->target, type->shape, place, &value));
    tpk_error *error = parameter_read(decoder, type, value, ret);
    /* A missing layout says nothing against this reading. */
    if (error && tpk_error_code(error) == TPK_NO_LAYOUT)
        return error_drop_unless_fatal(error);
    if (error && attempt->tolerant && error_is_missing_object(error)) {
        *ret = text_object(arena_printf(decoder->arena, "<%s>", tpk_error_message(error)));
        return error_drop_unless_fatal(error);
    }
    return error;
}

static tpk_error *try_reading(struct attempt *attempt, const struct signature *signature,
                              struct reading *reading)
{
    /* A return slot points to memory. `this` need not: an empty object may be anywhere. */
    if (reading->hidden == MAX_HIDDEN)
        TRY(target_read(attempt->decoder->target, attempt->cursor.integers[0], &(char){0}, 1));
    for (size_t i = 0; i < signature->count; i++) {
        struct argument *argument = &reading->arguments[i];
        argument->type = signature->parameters[i];
        TRY(read_argument(attempt, argument->type, &argument->place, &argument->value));
    }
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

tpk_error *torch_read_arguments(struct decoder *decoder, const struct call *call,
                                struct call_readings *ret)
{
    struct signature signature = {0};
    uint64_t pushed = 0;
    int least, most;
    TRY(signature_parse(call->signature, decoder->arena, &signature));
    TRY(prologue_depth(decoder->target, call->entry, call->pc, &pushed));
    TRY(torch_need(decoder->build, PART_CORE));
    if (signature.count == 0)
        return error_new(TPK_INVALID, "it has no parameters");
    bound_hidden(&signature, &least, &most);
    struct call_readings found = {ARENA_NEW(decoder->arena, struct reading, MAX_HIDDEN + 1), 0,
                                  signature.count};
    if (!found.readings)
        return error_no_memory();
    for (int hidden = least; hidden <= most; hidden++) {
        struct attempt attempt = {
            .decoder = decoder,
            .cursor = {.integers = call->registers.integers,
                       .floats = call->registers.floats,
                       .entry_sp = call->sp + pushed,
                       .integers_used = (size_t)hidden},
            /* An earlier reading may fit only by a leftover in the return slot. */
            .tolerant = found.count > 0,
        };
        found.readings[found.count].hidden = hidden;
        tpk_error *error = try_reading(&attempt, &signature, &found.readings[found.count]);
        found.count += !error;
        TRY(error_drop_unless_fatal(error));
    }
    if (found.count == 0)
        return error_new(TPK_INVALID, "the registers do not hold what its parameters call for");
    *ret = found;
    return NULL;
}
