#include "commands/candidates.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "format/describe.h"
#include "object/show.h"

enum {
    MAX_FRAMES_SEARCHED = 16,
};

static bool mentions_a_tensor(const char *parameter)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        const char *type = frameworks[i]->tensor_type;
        for (const char *at = type ? strstr(parameter, type) : NULL; at;
             at = strstr(at + 1, type)) {
            const char *end = at + strlen(type);
            end += starts_with(end, "Base") ? strlen("Base") : 0;
            if (!is_identifier_character(*end))
                return true;
        }
    }
    return false;
}

/* Only its own parameters count. The name of a lambda has those of the function around it, and a
 * parameter may be such a lambda. */
static tpk_error *takes_a_tensor(const char *symbol, struct arena *arena, bool *ret)
{
    const char *clone = strstr(symbol, " [clone ");
    struct signature signature = {0};
    TRY(error_drop_unless_fatal(
        signature_parse(clone ? arena_printf(arena, "%.*s", (int)(clone - symbol), symbol) : symbol,
                        arena, &signature)));
    *ret = false;
    for (size_t i = 0; i < signature.count; i++)
        *ret |= mentions_a_tensor(signature.parameters[i]) &&
                !strstr(signature.parameters[i], "{lambda");
    return NULL;
}

/* After `catch throw` or an abort, the innermost frames are the C++ runtime's. */
tpk_error *candidates_search(struct run *run, bool also_data, struct candidates *ret)
{
    const struct tpk_stop *stop = run->invocation->details;
    if (also_data)
        TRY(find_data_candidates(run, &stop->frames[stop->selected], &ret->items));
    for (size_t i = stop->selected;
         i < stop->frame_count && i < stop->selected + MAX_FRAMES_SEARCHED; i++) {
        const struct tpk_frame *frame = &stop->frames[i];
        bool is_far_enough;
        TRY(find_candidates(run, frame, &ret->items));
        TRY(takes_a_tensor(frame->symbol, run->arena, &is_far_enough));
        if (*frame->unread_library && !ret->blocked_at)
            ret->blocked_at = frame;
        if (ret->items.count && is_far_enough)
            break;
    }
    return NULL;
}

tpk_error *add_argument_value(const struct run *run, const struct object *value, struct text *out)
{
    struct tpk_print_options given = run->settings.print, options;
    given.scan_budget = NULL;
    TRY(print_options_settle(&given, &options));
    AUTO_TEXT text = {0};
    TRY(show_object(value, TPK_STYLE_FULL, &options, &text, NULL));
    text_add_indented(out, text_string(&text), 2);
    return text_check(&text);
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

static const char *why_blocked(struct run *run, const struct tpk_frame *frame)
{
    const char *name = path_base(frame->unread_library);
    return arena_printf(run->arena,
                        "gdb has not read the symbols of %s, so the frames beyond #%" PRId64
                        " are missing or wrong. `sharedlibrary` reads them; for a core from "
                        "another machine, `set sysroot` first.",
                        name, frame->level);
}

tpk_error *candidates_add_text(struct run *run, const struct candidates *candidates,
                               struct text *out)
{
    if (candidates->items.count)
        text_add(out,
                 "\nCandidates (live tensors that registers and the stack point to; some may be "
                 "left over):");
    else if (!candidates->blocked_at)
        text_add(out, "\nNo register or stack slot here points to a live tensor.");
    const struct tpk_frame *frame = NULL;
    FOR_EACH (struct candidate, candidate, &candidates->items) {
        struct object tensor;
        if (candidate->frame != frame)
            text_printf(out, "\n#%" PRId64 " %s", candidate->frame->level,
                        candidate->frame->symbol);
        frame = candidate->frame;
        text_printf(out, "\n  0x%" PRIx64 " (%s%s): ", candidate->address, candidate->place,
                    candidate->is_by_data ? " points into its data" : "");
        TRY(read_candidate(run, candidate, &tensor));
        TRY(add_argument_value(run, &tensor, out));
    }
    if (candidates->blocked_at)
        text_printf(out, "\n%s", why_blocked(run, candidates->blocked_at));
    return NULL;
}

tpk_error *candidates_add_json(struct run *run, const struct candidates *candidates,
                               struct json *json)
{
    json_begin_array(json, "candidates");
    FOR_EACH (struct candidate, candidate, &candidates->items) {
        struct object tensor;
        TRY(read_candidate(run, candidate, &tensor));
        json_begin_object(json, NULL);
        json_put_integer(json, "frame", candidate->frame->level);
        json_put_string(json, "place", candidate->place);
        json_put_bool(json, "points_into_data", candidate->is_by_data);
        TRY(show_object_json(&tensor, json, "tensor"));
        json_end_object(json);
    }
    json_end_array(json);
    json_put_string(json, "incomplete",
                    candidates->blocked_at ? why_blocked(run, candidates->blocked_at) : NULL);
    return NULL;
}
