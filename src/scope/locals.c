#include "scope/locals.h"

#include <string.h>

#include "scope/values.h"

static bool is_definition(const char *name, const struct python_class *class)
{
    return (starts_with(name, "__") && ends_with(name, "__")) ||
           (class &&
            (class->kind == KIND_MODULE || class->kind == KIND_FUNCTION ||
             class->kind == KIND_TYPE || strcmp(class->name, "builtin_function_or_method") == 0));
}

static tpk_error *add_local(const struct reader *reader, const struct python_frame *frame,
                            struct python_variable variable,
                            const struct tpk_print_options *options, struct array *locals,
                            const char **problem)
{
    struct local local = {.address = variable.value, .is_argument = variable.is_argument};
    struct python_class *class = NULL;
    struct role role = {0};
    TRY(python_string(reader->python, variable.name, reader->arena, &local.name));
    TRY(arena_keep_cause(reader->arena,
                         role_of_object(reader->python, variable.value, &class, &role), problem));
    if (!frame->code->is_function && is_definition(local.name, class))
        return NULL;
    AUTO_TEXT text = {0};
    TRY(add_python_value(reader, variable.value, options, &text));
    local.text = text_move(&text, reader->arena);
    local.class_name = class ? class->name : NULL;
    local.is_array = role.array_of;
    return array_append(locals, &local, 1, sizeof(local));
}

tpk_error *read_locals(const struct reader *reader, const struct python_frame *frame,
                       const struct tpk_print_options *options, struct locals *ret)
{
    AUTO_ARRAY variables = {0};
    AUTO_ARRAY locals = {0};
    *ret = (struct locals){0};
    TRY(arena_keep_cause(reader->arena, python_variables(reader->python, frame, &variables),
                         &ret->problem));
    FOR_EACH (struct python_variable, variable, &variables)
        TRY(arena_keep_cause(reader->arena,
                             add_local(reader, frame, *variable, options, &locals, &ret->problem),
                             &ret->problem));
    ret->items = ARRAY_KEEP(&locals, struct local, reader->arena);
    ret->count = locals.count;
    return arena_check(reader->arena);
}
