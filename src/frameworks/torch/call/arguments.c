#include "frameworks/torch/call/arguments.h"

#include <string.h>

#include "arch/x86_64.h"
#include "frameworks/torch/call/parameter_types.h"
#include "target/signature.h"

/* The state of one attempt to read the arguments. */
struct attempt {
    struct decoder *decoder;
    struct argument_cursor cursor;
    unsigned overwritten; /* the integer registers whose values at the entry are gone */
    bool tolerant;        /* an argument that looks freed does not count against this reading */
    bool lost;            /* a parameter's place was unknown, and so are those of the rest */
};

/* The name of the register of the next argument that has been overwritten, or NULL. */
static const char *overwritten_register(const struct attempt *attempt, struct value_shape shape)
{
    struct argument_cursor ahead = attempt->cursor;
    struct argument_place place = place_next_argument(&ahead, shape);
    for (size_t i = 0; i < place.register_count; i++)
        if (place.registers[i] < MAX_ARGUMENT_REGISTERS &&
            attempt->overwritten >> place.registers[i] & 1)
            return ahead.convention->register_names[place.registers[i]];
    return NULL;
}

/* An error means that the reading does not fit. */
static tpk_error *read_argument(struct attempt *attempt, const char *type_name, const char **place,
                                struct object *ret)
{
    struct decoder *decoder = attempt->decoder;
    const struct parameter_type *type = NULL;
    TRY(parameter_type_named(dialect_of(decoder), type_name, &type));
    attempt->lost |= !shape_is_placeable(type->shape);
    if (attempt->lost) {
        *place = "?";
        *ret = text_object(arena_printf(decoder->arena, "<%.80s, in an unknown place>", type_name));
        return NULL;
    }
    if ((*place = overwritten_register(attempt, type->shape))) {
        place_next_argument(&attempt->cursor, type->shape);
        *ret = text_object(arena_printf(decoder->arena, "<%.80s, overwritten>", type_name));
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

/* A return slot may hold a leftover object, so the class must also be the function's own. */
static tpk_error *find_this(struct attempt *attempt, const struct signature *signature,
                            struct reading *reading)
{
    const struct cxx_class *class = NULL;
    uint64_t address = reading->hidden ? attempt->cursor.integers[reading->hidden - 1] : 0;
    int length = (int)(unqualified(signature->name) - signature->name) - (int)strlen("::");
    reading->this_class = NULL;
    if (address && length > 0)
        TRY(error_drop_unless_fatal(rtti_class_of(attempt->decoder->target, address, &class)));
    if (class && class_derives_from(class, arena_printf(attempt->decoder->arena, "%.*s", length,
                                                        signature->name))) {
        reading->this_class = class_name(class);
        reading->this_address = address;
    }
    return NULL;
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
    return find_this(attempt, signature, reading);
}

/* What the name itself says of the hidden arguments. */
static void bound_hidden(const struct convention *convention, const struct signature *signature,
                         int *least, int *most)
{
    const char *name = signature->name, *own = unqualified(name);
    size_t scope = (size_t)(own - name);
    bool in_namespace = scope == 0 || starts_with(name, "at::_ops::");
    static const char *const namespaces[] = {
        "at::", "at::native::", "at::cpu::", "at::meta::", "at::redispatch::", "torch::"};
    for (size_t i = 0; i < COUNT(namespaces); i++)
        in_namespace |= scope == strlen(namespaces[i]) && starts_with(name, namespaces[i]);
    bool is_kernel = strstr(name, "::structured_") != NULL;
    bool is_impl = is_kernel && strcmp(own, "impl") == 0; /* which returns nothing */
    *least = signature->is_const || is_impl || (is_kernel && strcmp(own, "meta") == 0);
    bool may_have_this = *least || !in_namespace || strstr(own, "::");
    *most = may_have_this + (convention->has_hidden_return_slot && !is_impl);
}

static tpk_error *count_hidden(struct decoder *decoder, const struct call *call, int *ret)
{
    const struct parameter_type *result;
    TRY(parameter_type_named(dialect_of(decoder), call->result_type, &result));
    struct value_shape shape = {.size = call->result_size, .by_address = result->shape.by_address};
    *ret =
        call->has_this + (call->convention->has_hidden_return_slot && is_returned_in_memory(shape));
    return NULL;
}

/* A reading that counts too few hidden arguments can still fit: a return slot may hold a leftover
 * tensor, and each later tensor is then taken from the parameter before it. That is no excuse for a
 * tensor that follows a parameter of another kind. */
static bool may_be_chance(const struct reading *reading, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (reading->arguments[i].value.form == OBJECT_TENSOR &&
            !strstr(reading->arguments[i - 1].type, "Tensor"))
            return false;
    return true;
}

tpk_error *torch_read_arguments(struct decoder *decoder, const struct call *call,
                                struct call_readings *ret)
{
    struct signature signature = {0};
    struct entry_registers entry;
    int least, most;
    TRY(signature_parse(call->signature, decoder->arena, &signature));
    TRY(call->convention->undo_prologue(decoder->target, call->stop, &entry));
    TRY(torch_need(decoder->build, PART_CORE));
    if (signature.count == 0)
        return error_new(TPK_INVALID, "it has no parameters");
    bound_hidden(call->convention, &signature, &least, &most);
    if (call->result_type) {
        TRY(count_hidden(decoder, call, &least));
        most = least;
    }
    struct call_readings found = {call->convention,
                                  ARENA_NEW(decoder->arena, struct reading, MAX_HIDDEN + 1), 0,
                                  signature.count};
    if (!found.readings)
        return error_no_memory();
    for (int hidden = least; hidden <= most; hidden++) {
        struct attempt attempt = {
            .decoder = decoder,
            .cursor = {call->convention, entry.integers, entry.floats, entry.sp,
                       .integers_used = (size_t)hidden},
            .overwritten = entry.lost,
            .tolerant = call->result_type ||
                        (found.count && may_be_chance(&found.readings[0], signature.count)),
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
