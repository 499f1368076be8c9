#include "cli/doctor/checkup.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "cli/process.h"

enum {
    MAX_CURES = 4,
    MAX_SMALL_FILE = 8 << 20,
};

struct finding {
    enum verdict verdict;
    const char *subject, *text, *cures[MAX_CURES], *loss;
    size_t cure_count;
};

static const char *const verdicts[] = {"ok", "warn", "fail"};

static void note(struct checkup *checkup, tpk_error *error)
{
    if (!checkup->fatal)
        checkup->fatal = error_drop_unless_fatal(error);
    else
        tpk_error_free(error);
}

static const char *formatted(struct checkup *checkup, const char *format, va_list list)
{
    char *text = NULL;
    if (vasprintf(&text, format, list) < 0) {
        note(checkup, error_no_memory());
        return "";
    }
    const char *kept = printable(checkup->arena, text);
    free(text);
    return kept;
}

void found(struct checkup *checkup, enum verdict verdict, const char *subject, const char *format,
           ...)
{
    va_list list;
    va_start(list, format);
    const char *text = formatted(checkup, format, list);
    va_end(list);
    note(checkup, ARRAY_PUSH(&checkup->findings, struct finding, verdict, subject, .text = text));
}

static struct finding *last_finding(const struct checkup *checkup)
{
    return checkup->fatal ? NULL
                          : (struct finding *)checkup->findings.items + checkup->findings.count - 1;
}

void cure(struct checkup *checkup, const char *format, ...)
{
    struct finding *finding = last_finding(checkup);
    va_list list;
    va_start(list, format);
    if (finding && finding->cure_count < MAX_CURES)
        finding->cures[finding->cure_count++] = formatted(checkup, format, list);
    va_end(list);
}

void deletes(struct checkup *checkup, const char *what)
{
    if (last_finding(checkup))
        last_finding(checkup)->loss = what;
}

void found_by_gdb(struct checkup *checkup, char *fields)
{
    const char *status = strsep(&fields, "\t"), *subject = strsep(&fields, "\t"),
               *text = strsep(&fields, "\t");
    found(checkup, strcmp(status, verdicts[FINE]) == 0 ? FINE : WARNING, subject ? subject : "gdb",
          "%s", text ? text : "");
    if (fields)
        cure(checkup, "%s", fields);
}

bool has_checked(const struct checkup *checkup, const char *subject)
{
    FOR_EACH (struct finding, finding, &checkup->findings)
        if (strcmp(finding->subject, subject) == 0)
            return true;
    return false;
}

static void add_lines(struct text *out, const struct finding *finding)
{
    enum {
        INDENT = 19
    };
    text_printf(out, "%-6s%-*s%s\n",
                finding->verdict == FAILURE ? "FAIL" : verdicts[finding->verdict], INDENT - 6,
                finding->subject, finding->text);
    for (size_t i = 0; i < finding->cure_count; i++)
        text_printf(out, "%*s%s %s\n", INDENT, "", i ? "     " : "cure:", finding->cures[i]);
    if (finding->loss)
        text_printf(out, "%*sWARNING: that deletes %s\n", INDENT, "", finding->loss);
}

static void add_object(struct json *json, const struct finding *finding)
{
    json_begin_object(json, NULL);
    json_put_string(json, "status", verdicts[finding->verdict]);
    json_put_string(json, "check", finding->subject);
    json_put_string(json, "finding", finding->text);
    json_begin_array(json, "cure");
    for (size_t i = 0; i < finding->cure_count; i++)
        json_put_string(json, NULL, finding->cures[i]);
    json_end_array(json);
    json_put_string(json, "deletes", finding->loss);
    json_end_object(json);
}

static void add_json(struct text *out, const struct checkup *checkup, size_t failed)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "checks");
    FOR_EACH (struct finding, finding, &checkup->findings)
        add_object(&json, finding);
    json_end_array(&json);
    json_put_unsigned(&json, "failed", failed);
    json_end_object(&json);
    text_add(out, "\n");
}

size_t add_checkup(struct text *out, const struct checkup *checkup, bool json)
{
    size_t failed = 0;
    FOR_EACH (struct finding, finding, &checkup->findings) {
        failed += finding->verdict == FAILURE;
        if (!json)
            add_lines(out, finding);
    }
    if (json)
        add_json(out, checkup, failed);
    else if (failed)
        text_printf(out, "%zu check%s failed.\n", failed, failed == 1 ? "" : "s");
    return failed;
}

struct outcome try_program(struct checkup *checkup, const char *const *argv)
{
    AUTO_TEXT output = {0};
    bool succeeded = false;
    tpk_error *error = checkup->fatal ? NULL : run_program(argv, &output, &succeeded);
    if (error)
        text_add(&output, tpk_error_message(error));
    note(checkup, error);
    char *kept = ARENA_NEW(checkup->arena, char, output.length + 1);
    if (!kept)
        return (struct outcome){false, "", 0};
    return (struct outcome){succeeded, memcpy(kept, text_string(&output), output.length),
                            output.length};
}

const char *contents_of(struct checkup *checkup, const char *path)
{
    AUTO_TEXT text = {0};
    tpk_error *error = file_read(path, MAX_SMALL_FILE, &text);
    const char *contents = text_string(&text);
    contents = error ? NULL
                     : arena_printf(checkup->arena, "%.*s",
                                    (int)text.length - ends_with(contents, "\n"), contents);
    note(checkup, error);
    return contents;
}

const char *value_after(struct checkup *checkup, const char *text, const char *label)
{
    const char *at = text ? strstr(text, label) : NULL;
    at = at ? at + strlen(label) : NULL;
    return at ? arena_printf(checkup->arena, "%.*s", (int)strcspn(at, "\r\n"), at) : NULL;
}

const char *complaint_in(struct checkup *checkup, const char *output)
{
    const char *line = strcasestr(output, "error");
    while (line && line > output && line[-1] != '\n')
        line--;
    line = line ? line : output + strspn(output, " \n");
    const char *text = value_after(checkup, line, ""), *next = line + strlen(text);
    /* CMake and gdb say what is wrong on the line after the place. */
    if (ends_with(text, ":"))
        text = arena_printf(checkup->arena, "%s %s", text,
                            value_after(checkup, next + strspn(next, " \r\n"), ""));
    return *text ? arena_printf(checkup->arena, "%.300s", text) : "it printed nothing";
}

const char *shell_word(struct checkup *checkup, const char *word)
{
    static const char plain[] =
        "+,-./0123456789:=@ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";
    if (*word && !word[strspn(word, plain)])
        return word;
    struct text quoted = {0};
    text_add(&quoted, "'");
    for (; *word; word++)
        text_add_bytes(&quoted, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    text_add(&quoted, "'");
    return text_move(&quoted, checkup->arena);
}
