/* What a debugger's backtrace asks of the library, to show Python's frames among its own. */
#include "base/json.h"
#include "format/describe.h"
#include "request.h"
#include "scope/locals.h"
#include "scope/placing.h"
#include "scope/scope.h"
#include "scope/values.h"

static void add_frame(struct json *json, const struct placing *placing, size_t number)
{
    const struct python_frame *frame = &placing->thread->frames[number];
    json_begin_object(json, NULL);
    json_put_unsigned(json, "number", number);
    if (number < placing->placed)
        json_put_unsigned(json, "level", placing->levels[number]);
    else
        json_put_null(json, "level");
    json_put_string(json, "function", frame->code->qualified_name);
    json_put_string(json, "file", frame->code->file);
    json_put_integer(json, "line", frame->line);
    json_put_unsigned(json, "address", frame->address);
    json_end_object(json);
}

tpk_error *tpk_private_python_frames(tpk_session *session, const struct tpk_outline *outline,
                                     char **ret)
{
    REQUEST(request, session);
    struct placing placing;
    AUTO_TEXT out = {0};
    struct json json = {.out = &out};
    TRY(place_python_frames(request.reader.python, &request.arena, outline, &placing));
    json_begin_object(&json, NULL);
    if (placing.thread)
        add_thread_id(json_raw_value(&json, "thread"), placing.thread);
    else
        json_put_integer(&json, "thread", 0);
    json_put_unsigned(&json, "settled", placing.settled);
    json_put_string(&json, "problem", placing.problem);
    json_begin_array(&json, "frames");
    size_t count = !placing.thread     ? 0
                   : outline->is_whole ? placing.thread->frame_count
                                       : placing.placed;
    for (size_t i = 0; i < count; i++)
        add_frame(&json, &placing, i);
    json_end_array(&json);
    json_end_object(&json);
    return request_answer(&request, &out, ret);
}

static void add_variable(struct json *json, const char *name, uint64_t address, const char *text)
{
    json_begin_object(json, NULL);
    json_put_string(json, "name", name);
    json_put_unsigned(json, "address", address);
    json_put_string(json, "text", text);
    json_end_object(json);
}

/* read_locals would spend time and the scan budget on the other variables too. */
static tpk_error *add_arguments(const struct reader *reader, const struct python_frame *frame,
                                const struct tpk_print_options *options, struct json *json)
{
    AUTO_ARRAY variables = {0};
    if (frame->code->is_function)
        TRY(python_variables(reader->python, frame, &variables));
    FOR_EACH (struct python_variable, variable, &variables) {
        AUTO_TEXT text = {0};
        const char *name;
        if (!variable->is_argument)
            continue;
        TRY(python_string(reader->python, variable->name, reader->arena, &name));
        TRY(add_python_value(reader, variable->value, options, &text));
        add_variable(json, name, variable->value, text_move(&text, reader->arena));
    }
    return NULL;
}

static tpk_error *add_locals(const struct reader *reader, const struct python_frame *frame,
                             const struct tpk_print_options *options, struct json *json)
{
    struct locals locals;
    TRY(read_locals(reader, frame, options, &locals));
    for (size_t i = 0; i < locals.count; i++)
        if (!locals.items[i].is_argument)
            add_variable(json, locals.items[i].name, locals.items[i].address, locals.items[i].text);
    return locals.problem ? error_new(TPK_CORRUPT, "%s", locals.problem) : NULL;
}

tpk_error *tpk_private_python_variables(tpk_session *session, uint64_t address, int arguments,
                                        const struct tpk_print_options *options, char **ret)
{
    REQUEST(request, session);
    struct tpk_print_options settled;
    struct python_frame frame;
    const char *problem = NULL;
    AUTO_TEXT out = {0};
    struct json json = {.out = &out};
    TRY(print_options_settle(options, &settled));
    TRY(python_need_known(request.reader.python));
    TRY(python_frame_at(request.reader.python, address, &frame));
    if (!frame.code)
        return error_changed_while_read();
    json_begin_array(&json, NULL);
    TRY(arena_keep_cause(
        &request.arena,
        (arguments ? add_arguments : add_locals)(&request.reader, &frame, &settled, &json),
        &problem));
    if (problem)
        add_variable(&json, "...", 0, arena_printf(&request.arena, "<%s>", problem));
    json_end_array(&json);
    return request_answer(&request, &out, ret);
}
