/* args: the arguments of the selected frame, with or without debug info. */
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "commands/candidates.h"
#include "object/show.h"

enum {
    MAX_FRAMES = 64, /* that are searched for operators */
    ITEMS_SEARCHED = 16,
    MAX_SEARCH_DEPTH = 3,
};

/* An argument that the debug info declares. */
struct declared {
    const struct tpk_variable *variable;
    const char *text; /* the debugger's; for an operator only the reason, if there is no value */
    bool is_read;     /* by us, into `value` */
    struct object value;
};

/* The arguments of a frame that has debug info. */
struct declared_frame {
    const struct tpk_frame *frame;
    struct declared *declared; /* one per variable of the frame */
    bool any_is_tensor, any_is_lost;
};

struct arguments {
    struct declared_frame own;
    /* From the registers: if there is no debug info, and at the entry of an operator. */
    struct call_readings readings;

    /* If the frame's own arguments are not answer enough, this says why, and the rest is set. */
    const char *why_more;
    struct declared_frame operators[2]; /* the innermost and the outermost on the stack */
    size_t operator_count;
    struct candidates candidates;
};

static tpk_error *parse(tpk_invocation *invocation)
{
    return list_frames(invocation, (struct tpk_frame_query){.most_frames = MAX_FRAMES,
                                                            .most_variables = INT32_MAX,
                                                            .arguments_only = true,
                                                            .selected_only = true});
}

/* Sets *ret if the object is an array, or has one among its first few items. */
static tpk_error *find_tensor(const struct object *object, int depth, bool *ret)
{
    *ret |= object->form == OBJECT_TENSOR;
    bool has_items =
        (object->form == OBJECT_LIST || object->form == OBJECT_RECORD) && !object->is_plain;
    for (int64_t i = 0; has_items && depth < MAX_SEARCH_DEPTH && !*ret && i < object->items.count &&
                        i < ITEMS_SEARCHED;
         i++) {
        struct object child;
        TRY(object_child(object, i, &child));
        TRY(find_tensor(&child, depth + 1, ret));
    }
    return NULL;
}

static tpk_error *read_variable(struct run *run, struct declared_frame *frame,
                                struct declared *declared)
{
    const struct tpk_variable *variable = declared->variable;
    const char *cause = NULL;
    frame->any_is_lost |= variable->is_optimized_out &&
                          (!frame->frame->is_operator || strstr(variable->type, "Tensor"));
    if (variable->caveat)
        run_add_caveat(run,
                       (struct caveat){.text = arena_printf(run->arena, "%s: %s", variable->name,
                                                            variable->caveat)});
    declared->text = variable->text;
    if (!variable->node)
        return NULL;
    TRY(arena_keep_cause(run->arena,
                         request_resolve(run->request, variable->node, &declared->value), &cause));
    declared->is_read = !cause;
    if (cause && frame->frame->is_operator)
        declared->text = arena_printf(run->arena, "<%s>", cause);
    /* A damaged tensor is a tensor still, and the text says what is wrong with it. */
    frame->any_is_tensor |= cause && !variable->is_pointer;
    return cause ? NULL : find_tensor(&declared->value, 0, &frame->any_is_tensor);
}

static tpk_error *read_declared(struct run *run, const struct tpk_frame *frame,
                                struct declared_frame *ret)
{
    *ret = (struct declared_frame){
        frame, .declared = ARENA_NEW(run->arena, struct declared, frame->variable_count)};
    TRY(arena_check(run->arena));
    for (size_t i = 0; i < frame->variable_count; i++) {
        ret->declared[i].variable = &frame->variables[i];
        TRY(read_variable(run, ret, &ret->declared[i]));
    }
    return NULL;
}

static bool has_this(const struct tpk_frame *frame)
{
    return frame->variable_count && strcmp(frame->variables[0].name, "this") == 0;
}

static tpk_error *read_registers(struct run *run, const struct tpk_frame *frame,
                                 struct call_readings *ret)
{
    if (frame->level > 0)
        return error_new(TPK_INVALID, "their places are known only at the function's entry");
    struct frame_registers registers = registers_of(frame);
    if (!registers.convention)
        return error_new(TPK_INVALID, "the calling convention of %s is not known",
                         frame->architecture);
    struct call call = {frame->symbol,
                        registers.convention,
                        {frame->entry, frame->pc, frame->sp, registers.values},
                        frame->is_operator ? frame->result_type : NULL,
                        frame->result_size,
                        has_this(frame)};
    return frameworks_read_arguments(&run->request->reader, &call, ret);
}

static tpk_error *read_own(struct run *run, const struct tpk_frame *frame,
                           struct arguments *arguments)
{
    struct declared_frame *own = &arguments->own;
    const char *cause = NULL;
    TRY(read_declared(run, frame, own));
    if (!frame->has_debug_info || frame->is_operator)
        TRY(arena_keep_cause(run->arena, read_registers(run, frame, &arguments->readings), &cause));
    if (arguments->readings.count)
        return NULL;
    if (!frame->has_debug_info)
        arguments->why_more = arena_printf(run->arena, "The arguments cannot be read: %s", cause);
    else if (own->any_is_lost || !own->any_is_tensor)
        arguments->why_more =
            own->any_is_lost ? "Some arguments are optimized out" : "No argument is a tensor";
    return NULL;
}

/* The innermost operator is nearest to the fault, and the outermost is the one that the user
 * called. */
static tpk_error *find_operators(struct run *run, struct arguments *arguments)
{
    const struct tpk_stop *stop = run->invocation->details;
    for (size_t i = stop->selected + 1; i < stop->frame_count; i++) {
        struct declared_frame found = {0};
        if (stop->frames[i].is_operator)
            TRY(read_declared(run, &stop->frames[i], &found));
        if (!found.any_is_tensor || found.any_is_lost)
            continue;
        arguments->operator_count += arguments->operator_count < COUNT(arguments->operators);
        arguments->operators[arguments->operator_count - 1] = found;
    }
    return NULL;
}

static tpk_error *compute(struct run *run, void *result)
{
    struct arguments *arguments = result;
    const struct tpk_stop *stop = run->invocation->details;
    const struct tpk_frame *frame = &stop->frames[stop->selected];
    TRY(read_own(run, frame, arguments));
    if (arguments->why_more)
        TRY(find_operators(run, arguments));
    /* The text has no use for candidates where it has names. A script may still count on them. */
    bool is_named = arguments->operator_count || (frame->is_operator && !arguments->why_more);
    if (is_named ? has_option(run->invocation, OPTION_JSON) && !arguments->readings.count
                 : arguments->why_more != NULL)
        TRY(candidates_search(run, !is_named && !arguments->own.any_is_tensor,
                              &arguments->candidates));
    return NULL;
}

static const char *function_of(const struct tpk_frame *frame)
{
    /* The symbol has the parameters' types too. A stripped library has none for an operator's cold
     * part. */
    bool has_better_symbol = frame->is_operator && starts_with(frame->symbol, frame->function);
    return frame->has_debug_info && !has_better_symbol ? frame->function : frame->symbol;
}

/* The name of a reading's nth argument, or NULL. */
static const char *name_in_reading(const struct tpk_frame *frame, size_t nth)
{
    nth += has_this(frame);
    return nth < frame->variable_count ? frame->variables[nth].name : NULL;
}

static bool points_to_tensor(const struct declared *declared)
{
    return declared->is_read && declared->variable->is_pointer &&
           declared->value.form == OBJECT_TENSOR;
}

static tpk_error *add_declared(const struct run *run, const struct declared_frame *frame,
                               struct text *out)
{
    for (size_t i = 0; i < frame->frame->variable_count; i++) {
        const struct declared *declared = &frame->declared[i];
        text_printf(out, "\n  %s: ", declared->variable->name);
        text_add_indented(out, declared->text, 2);
        text_add(out, points_to_tensor(declared) ? " -> " : "");
        if (points_to_tensor(declared) || (frame->frame->is_operator && declared->is_read))
            TRY(add_argument_value(run, &declared->value, out));
    }
    return NULL;
}

static tpk_error *add_readings(const struct run *run, const struct arguments *arguments,
                               struct text *out)
{
    const struct call_readings *readings = &arguments->readings;
    if (readings->count > 1)
        text_add(out,
                 "\nUndecided: the name does not show a return slot or `this`, and more than one "
                 "reading fits.");
    for (size_t i = 0; i < readings->count; i++) {
        const struct reading *reading = &readings->readings[i];
        if (readings->count > 1)
            text_printf(out, "\nIf %s:", readings->convention->hidden_arguments[reading->hidden]);
        if (reading->this_class)
            text_printf(out, "\n  this (%s): %s at 0x%" PRIx64,
                        readings->convention->register_names[reading->hidden - 1],
                        reading->this_class, reading->this_address);
        for (size_t nth = 0; nth < readings->argument_count; nth++) {
            const char *name = name_in_reading(arguments->own.frame, nth);
            text_printf(out, "\n  %s (%s): ", name ? name : arena_printf(run->arena, "arg%zu", nth),
                        reading->arguments[nth].place);
            TRY(add_argument_value(run, &reading->arguments[nth].value, out));
        }
    }
    return NULL;
}

static bool starts_with_any(const char *name, const char *const *prefixes)
{
    while (prefixes && *prefixes && !starts_with(name, *prefixes))
        prefixes++;
    return prefixes && *prefixes;
}

/* Whether the user is likely to have compiled a file, and so could do it again with -g. */
static bool is_users_own(const char *name)
{
    static const char *const system_files[] = {"libstdc++", "libc.so", "libgomp",
                                               "libpython", "python",  NULL};
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (starts_with_any(name, frameworks[i]->library_prefixes))
            return false;
    return !starts_with_any(name, system_files);
}

static tpk_error *add_text(struct run *run, const void *result, struct text *out)
{
    const struct arguments *arguments = result;
    const struct tpk_frame *frame = arguments->own.frame;
    text_add(out, function_of(frame));
    TRY(arguments->readings.count ? add_readings(run, arguments, out)
                                  : add_declared(run, &arguments->own, out));
    if (arguments->why_more)
        text_printf(out, "\n%s.%s", arguments->why_more,
                    arguments->operator_count ? "\nIt was called from:" : "");
    for (size_t i = 0; i < arguments->operator_count; i++) {
        const struct declared_frame *caller = &arguments->operators[i];
        text_printf(out, "\n#%" PRId64 " %s", caller->frame->level, caller->frame->function);
        TRY(add_declared(run, caller, out));
    }
    if (arguments->why_more && !arguments->operator_count)
        TRY(candidates_add_text(run, &arguments->candidates, out));
    if (!frame->has_debug_info && !*frame->unread_library &&
        is_users_own(path_base(frame->library)))
        text_printf(out,
                    "\n%s has no debug info here. For names and lines, compile it with -g: for an "
                    "extension, extra_compile_args=[\"-g\"], or extra_cflags=[\"-g\"] in load().",
                    path_base(frame->library));
    return NULL;
}

static tpk_error *add_declared_json(const struct declared_frame *frame, struct json *json)
{
    json_begin_object(json, NULL);
    json_put_integer(json, "frame", frame->frame->level);
    json_put_string(json, "function", function_of(frame->frame));
    json_begin_array(json, "arguments");
    for (size_t i = 0; i < frame->frame->variable_count; i++) {
        const struct declared *declared = &frame->declared[i];
        const struct tpk_variable *variable = declared->variable;
        json_begin_object(json, NULL);
        json_put_string(json, "name", variable->name);
        json_put_string(json, "type", variable->type);
        if (declared->is_read && !variable->is_pointer)
            TRY(show_object_json(&declared->value, json, "value"));
        else
            json_put_string(json, "value",
                            variable->is_unread || (variable->node && !variable->is_pointer)
                                ? NULL
                                : variable->text);
        if (points_to_tensor(declared))
            TRY(show_object_json(&declared->value, json, "points_to"));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    return NULL;
}

static tpk_error *add_reading_json(const struct arguments *arguments, const struct reading *reading,
                                   struct json *json)
{
    json_begin_object(json, NULL);
    json_put_integer(json, "hidden", reading->hidden);
    json_put_string(json, "this", reading->this_class);
    json_begin_array(json, "arguments");
    for (size_t i = 0; i < arguments->readings.argument_count; i++) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", name_in_reading(arguments->own.frame, i));
        json_put_string(json, "place", reading->arguments[i].place);
        json_put_string(json, "type", reading->arguments[i].type);
        TRY(show_object_json(&reading->arguments[i].value, json, "value"));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    return NULL;
}

static tpk_error *add_json(struct run *run, const void *result, struct json *json)
{
    const struct arguments *arguments = result;
    json_put_string(json, "function", function_of(arguments->own.frame));
    json_begin_array(json, "readings");
    if (arguments->own.frame->has_debug_info && !arguments->readings.count)
        TRY(add_declared_json(&arguments->own, json));
    for (size_t i = 0; i < arguments->readings.count; i++)
        TRY(add_reading_json(arguments, &arguments->readings.readings[i], json));
    json_end_array(json);
    json_begin_array(json, "operators");
    for (size_t i = 0; i < arguments->operator_count; i++)
        TRY(add_declared_json(&arguments->operators[i], json));
    json_end_array(json);
    return candidates_add_json(run, &arguments->candidates, json);
}

static void release(void *result)
{
    array_free(&((struct arguments *)result)->candidates.items);
}

const struct command args_command = {
    .gdb_name = "tensor args",
    .summary = "Show the selected frame's arguments, even where it has no debug info.",
    .help =
        "\nAt a function's entry they are read from its registers, going by its name."
        "\nElsewhere it shows the operators on the stack, or else the live tensors that the frame"
        "\npoints to.",
    .options = WITH(JSON),
    .parse = parse,
    .result_size = sizeof(struct arguments),
    .compute = compute,
    .add_text = add_text,
    .add_json = add_json,
    .release = release,
};
