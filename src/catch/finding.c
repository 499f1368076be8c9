#include "catch/finding.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "export/save.h"

enum {
    CALLERS_SHOWN = 8,
};

const struct code_line *users_line(const struct place *place)
{
    for (size_t i = 0; place && i < place->count; i++)
        if (!place->lines[i].is_framework)
            return &place->lines[i];
    return place && place->count ? place->lines : NULL;
}

/* A file goes by its path from the current folder, or from the folder of packages. */
static const char *short_path(const char *path)
{
    char folder[PATH_MAX];
    const char *packages = strstr(path, "-packages/");
    if (packages)
        return packages + strlen("-packages/");
    size_t length = getcwd(folder, sizeof(folder)) ? strlen(folder) : 0;
    return length > 1 && starts_with(path, folder) && path[length] == '/' ? path + length + 1
                                                                          : path;
}

static void add_line(struct text *out, const struct code_line *line)
{
    text_add(out, short_path(line->file));
    if (line->line)
        text_printf(out, ":%d", line->line);
    text_printf(out, " in %s%s", line->function,
                *line->function == '<' || strchr(line->function, '(') ? "" : "()");
}

/* The line that a user would look at: in the backward pass, that of the forward call. */
static const struct place *main_place(const struct culprit *culprit)
{
    return users_line(culprit->forward) ? culprit->forward : culprit->place;
}

void add_culprit(struct text *out, const struct culprit *culprit)
{
    const struct code_line *line = users_line(main_place(culprit));
    text_add(out, culprit->name);
    if (culprit->node)
        text_printf(out, " in %s", culprit->node);
    if (!line)
        return;
    text_add(out, main_place(culprit) == culprit->place ? ", at " : ", the backward of ");
    add_line(out, line);
}

static void add_exhibits(struct text *out, const struct finding *finding)
{
    AUTO_TEXT cells = {0};
    AUTO_TEXT table = {0};
    for (const struct exhibit *item = finding->exhibits; item < finding->exhibits + finding->count;
         item++)
        text_printf(&cells, "%s%s\t%s%s%s", cells.length ? "\n" : "", item->name, item->text,
                    *item->note ? "\t " : "", item->note);
    text_add_table(&table, text_string(&cells));
    text_add(out, "\n  ");
    text_add_indented(out, text_string(&table), 2);
    out->failed |= cells.failed || table.failed;
}

/* `is_running` says that the place is that of the call itself, and not of an earlier one. */
static void add_callers(struct text *out, const struct place *place, bool is_running)
{
    const struct code_line *own = users_line(place);
    size_t shown = 0;
    if (!own)
        return;
    if (own != place->lines && is_running && place->lines->text) {
        text_add(out, "\nthrough ");
        add_line(out, place->lines);
        text_printf(out, "\n    %s", place->lines->text);
    }
    for (const struct code_line *line = own + 1; line < place->lines + place->count; line++) {
        if (line->is_framework)
            continue;
        if (shown++ == CALLERS_SHOWN) {
            text_add(out, "\ncalled from ...");
            break;
        }
        text_add(out, "\ncalled from ");
        add_line(out, line);
    }
}

static void add_origins(struct text *out, const struct finding *finding)
{
    for (const struct exhibit *item = finding->exhibits; item < finding->exhibits + finding->count;
         item++) {
        if (item->is_output || !item->infinities || finding->kind != NAN_MADE)
            continue;
        text_printf(out, "\nThe infinity in %s ", item->name);
        if (!item->origin) {
            text_add(out, "comes from no operator that was traced.");
            continue;
        }
        const struct code_line *line = users_line(main_place(&item->origin->culprit));
        text_add(out, item->origin->was_asked_for ? "was asked for in " : "was made by ");
        add_culprit(out, &item->origin->culprit);
        if (line && line->text)
            text_printf(out, "\n    %s", line->text);
    }
}

void add_finding(struct text *out, const struct finding *finding, bool is_first)
{
    static const char *const remarks[] = {
        [NAN_MADE] = "",
        [NAN_ASKED_FOR] = "\nThe program asked for this NaN, in an argument.",
        [NAN_RECEIVED] =
            ("\nThis operator did not make the NaN. It came from something that is not "
             "traced: the data,\nNumPy, a custom operator or a compiled kernel; or it "
             "is older than the tracing."),
        [NAN_UNCLEAR] = "\nAn input cannot be read, so the NaN may have been made earlier.",
        [INFINITY_MADE] = "",
    };
    const struct culprit *culprit = &finding->culprit;
    const struct code_line *line = users_line(main_place(culprit));
    text_printf(out, "%s %s: %s", is_first ? "First" : "Another",
                finding->kind == INFINITY_MADE ? "infinity" : "NaN",
                finding->kind == NAN_RECEIVED ? "received by " : "");
    add_culprit(out, culprit);
    if (line && line->text)
        text_printf(out, "\n    %s", line->text);
    add_exhibits(out, finding);
    add_callers(out, main_place(culprit), !culprit->node);
    if (main_place(culprit) != culprit->place && users_line(culprit->place)) {
        text_add(out, "\nin the backward pass at ");
        add_line(out, users_line(culprit->place));
    } else if (culprit->node && main_place(culprit) == culprit->place) {
        text_printf(out, "\nThe line of the forward call that made %s is not known.",
                    culprit->node);
    }
    text_add(out, remarks[finding->kind]);
    add_origins(out, finding);
}

static void add_line_json(struct json *json, const char *key, const struct code_line *line)
{
    if (!line) {
        json_put_null(json, key);
        return;
    }
    json_begin_object(json, key);
    json_put_string(json, "function", line->function);
    json_put_string(json, "file", line->file);
    json_put_integer(json, "line", line->line);
    json_put_string(json, "source", line->text);
    json_end_object(json);
}

static void add_place_json(struct json *json, const char *key, const struct place *place)
{
    json_begin_array(json, key);
    for (size_t i = 0; place && i < place->count; i++)
        add_line_json(json, NULL, &place->lines[i]);
    json_end_array(json);
}

static void add_culprit_json(struct json *json, const struct culprit *culprit)
{
    json_put_string(json, "operator", culprit->name);
    json_put_string(json, "node", culprit->node);
    add_line_json(json, "at", users_line(main_place(culprit)));
    add_place_json(json, "frames", culprit->place);
    add_place_json(json, "forward_frames", culprit->forward);
}

static void add_exhibit_json(struct json *json, const struct exhibit *item)
{
    json_begin_object(json, NULL);
    json_put_string(json, "name", item->name);
    json_put_string(json, "text", item->text);
    if (item->tensor) {
        json_put_address(json, "address", item->address);
        json_put_integer(json, "nan", item->nans);
        json_put_integer(json, "inf", item->infinities);
        json_put_string(json, "note", item->note);
    }
    if (item->origin) {
        json_begin_object(json, "infinity_from");
        add_culprit_json(json, &item->origin->culprit);
        json_put_bool(json, "asked_for", item->origin->was_asked_for);
        json_end_object(json);
    }
    json_end_object(json);
}

void add_finding_json(struct json *json, const struct finding *finding)
{
    static const char *const kinds[] = {[NAN_MADE] = "nan",
                                        [NAN_ASKED_FOR] = "nan_asked_for",
                                        [NAN_RECEIVED] = "nan_received",
                                        [NAN_UNCLEAR] = "nan_unclear",
                                        [INFINITY_MADE] = "infinity"};
    json_put_string(json, "kind", kinds[finding->kind]);
    json_put_unsigned(json, "thread", finding->thread);
    add_culprit_json(json, &finding->culprit);
    for (int of_outputs = 0; of_outputs <= 1; of_outputs++) {
        json_begin_array(json, of_outputs ? "outputs" : "inputs");
        for (size_t i = 0; i < finding->count; i++)
            if (finding->exhibits[i].is_output == of_outputs)
                add_exhibit_json(json, &finding->exhibits[i]);
        json_end_array(json);
    }
}

void add_argument_addresses(struct text *out, const struct finding *finding)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    for (const struct exhibit *item = finding->exhibits; item < finding->exhibits + finding->count;
         item++) {
        int length = (int)strspn(item->name, letters);
        if (item->tensor && length)
            text_printf(out, "%.*s=0x%" PRIx64 " ", length, item->name, item->address);
    }
}

/* "self[3]" becomes "self-3". */
static const char *file_for(struct arena *arena, const char *folder, const char *name)
{
    struct text path = {0};
    text_printf(&path, "%s/", folder);
    for (; *name; name++)
        text_repeat(&path, (char)(strchr("[/. ", *name) ? '-' : *name), *name != ']');
    text_add(&path, ".npy");
    return text_move(&path, arena);
}

tpk_error *save_inputs(const struct finding *finding, const char *folder, struct text *out)
{
    AUTO_ARENA arena = {0};
    TRY(make_directories(folder));
    for (const struct exhibit *item = finding->exhibits; item < finding->exhibits + finding->count;
         item++) {
        AUTO_TEXT notes = {0};
        const char *path = file_for(&arena, folder, item->name),
                   *cause = item->was_overwritten ? "the operator has overwritten it" : NULL;
        if (item->is_output || !item->tensor)
            continue;
        TRY(arena_check(&arena));
        if (!cause)
            TRY(arena_keep_cause(&arena, tensor_save(item->tensor, path, &notes), &cause));
        if (cause)
            text_printf(out, "\n%s was not saved: %s.", item->name, cause);
        else
            text_printf(out, "\nSaved %s to %s.%s", item->name, path, text_string(&notes));
    }
    return NULL;
}
