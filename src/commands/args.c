/* args: the arguments of the selected frame, with or without debug info. */
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "commands/frames.h"
#include "format/describe.h"
#include "object/show.h"

enum {
    MAX_FRAMES = 16, /* that are searched for candidates */
    ITEMS_SEARCHED = 16,
    MAX_SEARCH_DEPTH = 3,
};

/* An argument that the debug info declares. */
struct declared {
    const struct tpk_variable *variable;
    bool is_read; /* by us, into `value` */
    struct object value;
};

struct arguments {
    const struct tpk_frame *frame;
    struct declared *declared;     /* one per variable of the frame */
    struct call_readings readings; /* from the registers, if there is no debug info */
    const char *why_candidates;    /* NULL if the arguments are answer enough */
    struct array candidates;
    struct tpk_print_options options;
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

static tpk_error *read_declared(struct run *run, struct arguments *arguments)
{
    const struct tpk_frame *frame = arguments->frame;
    bool any_is_tensor = false, any_is_lost = false;
    arguments->declared = ARENA_NEW(run->arena, struct declared, frame->variable_count);
    TRY(arena_check(run->arena));
    for (size_t i = 0; i < frame->variable_count; i++) {
        struct declared *declared = &arguments->declared[i];
        const struct tpk_variable *variable = declared->variable = &frame->variables[i];
        any_is_lost |= variable->is_optimized_out;
        if (variable->caveat)
            run_add_caveat(run,
                           (struct caveat){.text = arena_printf(run->arena, "%s: %s",
                                                                variable->name, variable->caveat)});
        if (!variable->node)
            continue;
        tpk_error *error = request_resolve(run->request, variable->node, &declared->value);
        declared->is_read = !error;
        /* A damaged tensor is a tensor still, and the debugger's text says what is wrong with it.
         */
        any_is_tensor |= error && !variable->is_pointer;
        TRY(error ? error_drop_unless_fatal(error)
                  : find_tensor(&declared->value, 0, &any_is_tensor));
    }
    if (any_is_lost || !any_is_tensor)
        arguments->why_candidates =
            any_is_lost ? "Some arguments are optimized out" : "No argument is a tensor";
    return NULL;
}

static tpk_error *read_registers(struct run *run, struct arguments *arguments)
{
    const struct tpk_frame *frame = arguments->frame;
    if (frame->level > 0)
        return error_new(TPK_INVALID, "their places are known only at the function's entry");
    if (!frame_is_x86_64(frame))
        return error_new(TPK_INVALID, "only the calling convention of x86-64 is known");
    struct call call = {frame->symbol, frame->entry, frame->pc, frame->sp,
                        argument_registers_of(frame->registers)};
    return frameworks_read_arguments(&run->request->reader, &call, &arguments->readings);
}

static bool takes_a_tensor(const char *signature)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        const char *type = frameworks[i]->tensor_type;
        for (const char *at = type ? strstr(signature, type) : NULL; at;
             at = strstr(at + 1, type)) {
            const char *end = at + strlen(type);
            end += starts_with(end, "Base") ? strlen("Base") : 0;
            if (!is_identifier_character(*end))
                return true;
        }
    }
    return false;
}

/* After `catch throw` or an abort the innermost frames are the C++ runtime's. So the search goes
 * outwards, to the first function that takes a tensor. */
static tpk_error *search_outwards(struct run *run, struct array *candidates)
{
    const struct tpk_stop *stop = run->invocation->details;
    for (size_t i = stop->selected; i < stop->frame_count; i++) {
        TRY(find_candidates(run, &stop->frames[i], candidates));
        if (candidates->count && takes_a_tensor(stop->frames[i].symbol))
            break;
    }
    return NULL;
}

static tpk_error *compute(struct run *run, void *result)
{
    struct arguments *arguments = result;
    const struct tpk_stop *stop = run->invocation->details;
    struct tpk_print_options options = run->settings.print;
    options.scan_budget = NULL;
    TRY(print_options_settle(&options, &arguments->options));
    arguments->frame = &stop->frames[stop->selected];
    if (arguments->frame->has_debug_info) {
        TRY(read_declared(run, arguments));
    } else {
        const char *cause = NULL;
        TRY(arena_keep_cause(run->arena, read_registers(run, arguments), &cause));
        if (cause)
            arguments->why_candidates =
                arena_printf(run->arena, "The arguments cannot be read: %s", cause);
    }
    return arguments->why_candidates ? search_outwards(run, &arguments->candidates) : NULL;
}

static const char *function_of(const struct tpk_frame *frame)
{
    return frame->has_debug_info ? frame->function : frame->symbol;
}

static tpk_error *add_value(const struct arguments *arguments, const struct object *value,
                            struct text *out)
{
    AUTO_TEXT text = {0};
    TRY(show_object(value, TPK_STYLE_FULL, &arguments->options, &text, NULL));
    text_add_indented(out, text_string(&text), 2);
    return text_check(&text);
}

static bool points_to_tensor(const struct declared *declared)
{
    return declared->is_read && declared->variable->is_pointer &&
           declared->value.form == OBJECT_TENSOR;
}

static tpk_error *add_declared(const struct arguments *arguments, struct text *out)
{
    for (size_t i = 0; i < arguments->frame->variable_count; i++) {
        const struct declared *declared = &arguments->declared[i];
        text_printf(out, "\n  %s: ", declared->variable->name);
        text_add_indented(out, declared->variable->text, 2);
        if (points_to_tensor(declared)) {
            text_add(out, " -> ");
            TRY(add_value(arguments, &declared->value, out));
        }
    }
    return NULL;
}

static tpk_error *add_readings(const struct arguments *arguments, struct text *out)
{
    const struct call_readings *readings = &arguments->readings;
    if (readings->count > 1)
        text_add(out,
                 "\nUndecided: the name does not show a return slot or `this`, and more than one "
                 "reading fits.");
    for (size_t i = 0; i < readings->count; i++) {
        const struct reading *reading = &readings->readings[i];
        text_printf(out, readings->count > 1 ? "\nIf %s:" : "\nThe one reading that fits: %s.",
                    describe_hidden_arguments(reading->hidden));
        for (size_t nth = 0; nth < readings->argument_count; nth++) {
            text_printf(out, "\n  arg%zu (%s): ", nth, reading->arguments[nth].place);
            TRY(add_value(arguments, &reading->arguments[nth].value, out));
        }
    }
    return NULL;
}

/* A candidate that turns out to be damaged becomes a text with the cause. */
static tpk_error *read_candidate(struct run *run, const struct candidate *candidate,
                                 struct object *ret)
{
    const char *cause = NULL;
    TRY(arena_keep_cause(
        run->arena, frameworks_read_at(&run->request->reader, candidate->address, ret), &cause));
    if (cause)
        *ret = text_object(arena_printf(run->arena, "<%s>", cause));
    return NULL;
}

static tpk_error *add_candidates(struct run *run, const struct arguments *arguments,
                                 struct text *out)
{
    text_printf(out, "\n%s.\n%s", arguments->why_candidates,
                arguments->candidates.count
                    ? "Candidates (live tensors that registers and the stack point to; some may be "
                      "left over):"
                    : "No register or stack slot here points to a live tensor.");
    const struct tpk_frame *frame = NULL;
    FOR_EACH (struct candidate, candidate, &arguments->candidates) {
        struct object tensor;
        if (candidate->frame != frame)
            text_printf(out, "\n#%" PRId64 " %s", candidate->frame->level,
                        candidate->frame->symbol);
        frame = candidate->frame;
        text_printf(out, "\n  0x%" PRIx64 " (%s): ", candidate->address, candidate->place);
        TRY(read_candidate(run, candidate, &tensor));
        TRY(add_value(arguments, &tensor, out));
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
    const struct tpk_frame *frame = arguments->frame;
    text_add(out, function_of(frame));
    TRY(frame->has_debug_info ? add_declared(arguments, out) : add_readings(arguments, out));
    if (arguments->why_candidates)
        TRY(add_candidates(run, arguments, out));
    if (!frame->has_debug_info && is_users_own(path_base(frame->library)))
        text_printf(out,
                    "\n%s has no debug info here. For names and lines, compile it with -g: for an "
                    "extension, extra_compile_args=[\"-g\"], or extra_cflags=[\"-g\"] in load().",
                    path_base(frame->library));
    return NULL;
}

static tpk_error *add_declared_json(const struct arguments *arguments, struct json *json)
{
    json_begin_object(json, NULL);
    json_begin_array(json, "arguments");
    for (size_t i = 0; i < arguments->frame->variable_count; i++) {
        const struct declared *declared = &arguments->declared[i];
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

static tpk_error *add_reading_json(const struct reading *reading, size_t count, struct json *json)
{
    json_begin_object(json, NULL);
    json_put_integer(json, "hidden", reading->hidden);
    json_begin_array(json, "arguments");
    for (size_t i = 0; i < count; i++) {
        json_begin_object(json, NULL);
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
    json_put_string(json, "function", function_of(arguments->frame));
    json_begin_array(json, "readings");
    if (arguments->frame->has_debug_info)
        TRY(add_declared_json(arguments, json));
    for (size_t i = 0; i < arguments->readings.count; i++)
        TRY(add_reading_json(&arguments->readings.readings[i], arguments->readings.argument_count,
                             json));
    json_end_array(json);
    json_begin_array(json, "candidates");
    FOR_EACH (struct candidate, candidate, &arguments->candidates) {
        struct object tensor;
        TRY(read_candidate(run, candidate, &tensor));
        json_begin_object(json, NULL);
        json_put_integer(json, "frame", candidate->frame->level);
        json_put_string(json, "place", candidate->place);
        TRY(show_object_json(&tensor, json, "tensor"));
        json_end_object(json);
    }
    json_end_array(json);
    return NULL;
}

static void release(void *result)
{
    array_free(&((struct arguments *)result)->candidates);
}

const struct command args_command = {
    .gdb_name = "tensor args",
    .summary = "Show the selected frame's arguments, even where it has no debug info.",
    .help = "\nAt a function's entry they are read from its registers, going by its name."
            "\nElsewhere the live tensors that the frame points to are listed as candidates.",
    .options = WITH(JSON),
    .parse = parse,
    .result_size = sizeof(struct arguments),
    .compute = compute,
    .add_text = add_text,
    .add_json = add_json,
    .release = release,
};
