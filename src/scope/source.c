#include "scope/source.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cpython/references.h"
#include "cpython/threads.h"
#include "target/core.h"
#include "target/process.h"

enum {
    MAX_FILE_SIZE = 1 << 26,
    MAX_LINE = 200,
};

#define BYTE_ORDER_MARK_TEXT "\xef\xbb\xbf"

struct source_file {
    struct source_file *next;
    const char *name;
    struct source source;
};

/* Cuts the text in place. A line ends in LF, CR or both, as it does for Python. */
static tpk_error *split_lines(struct arena *arena, char *text, struct source *source)
{
    AUTO_ARRAY lines = {0};
    text += starts_with(text, BYTE_ORDER_MARK_TEXT) ? strlen(BYTE_ORDER_MARK_TEXT) : 0;
    while (*text) {
        char *end = text + strcspn(text, "\r\n");
        TRY(ARRAY_PUSH(&lines, const char *, text));
        text = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
    }
    source->lines = ARRAY_KEEP(&lines, const char *, arena);
    source->line_count = lines.count;
    return arena_check(arena);
}

/* Notebooks and generators of code put their text in linecache.cache, as (size, time, lines, name).
 */
static tpk_error *read_line_cache(struct python *python, const char *name, struct text *out)
{
    struct python_class *class;
    AUTO_ARRAY fields = {0};
    AUTO_ARRAY lines = {0};
    uint64_t found = 0;
    TRY(python_global(python, "linecache", "cache", &found));
    if (found)
        TRY(python_dict_get(python, found, name, &found));
    if (!found)
        return NULL;
    TRY(python_class_of(python, found, &class));
    if (class->kind == KIND_TUPLE)
        TRY(python_items(python, found, class, 3, &fields));
    if (fields.count < 3)
        return NULL;
    found = ((const struct python_reference *)fields.items)[2].target;
    TRY(python_class_of(python, found, &class));
    if (class->kind == KIND_LIST)
        TRY(python_items(python, found, class, UINT64_MAX, &lines));
    FOR_EACH (struct python_reference, line, &lines) {
        size_t start = out->length;
        if (start > MAX_FILE_SIZE)
            break;
        TRY(python_add_characters(python, line->target, MAX_FILE_SIZE, out, &(uint64_t){0}));
        text_add(out, ends_with(text_string(out) + start, "\n") ? "" : "\n");
    }
    return NULL;
}

static const char *path_to_open(const struct target *target, struct arena *arena, const char *name)
{
    if (*name == '/')
        return arena_printf(arena, "%s%s", target->sysroot ? target->sysroot : "", name);
    return target->process
               ? arena_printf(arena, "/proc/%d/cwd/%s", process_id(target->process), name)
               : name;
}

static const char *why_doubtful(const struct target *target, const char *path)
{
    struct stat status;
    struct timespec known = {0};
    if (target->core)
        known = target->core->written;
    else if (target->process)
        known = process_start_time(target->process);
    if (!known.tv_sec || stat(path, &status) != 0 || status.st_mtim.tv_sec < known.tv_sec ||
        (status.st_mtim.tv_sec == known.tv_sec && status.st_mtim.tv_nsec <= known.tv_nsec))
        return NULL;
    return target->core ? "the file is newer than the core" : "the file is newer than the process";
}

static tpk_error *read_source(struct python *python, struct arena *arena, const char *name,
                              struct source *ret)
{
    AUTO_TEXT text = {0};
    const char *path = path_to_open(python->target, arena, name);
    /* A name such as "<string>" is no file's. */
    tpk_error *error = *name == '<' ? NULL : file_read(path, MAX_FILE_SIZE, &text);
    bool is_from_file = *name != '<' && !error;
    TRY(error_drop_unless_fatal(error));
    if (is_from_file) {
        ret->path = path;
        ret->caveat = why_doubtful(python->target, path);
    } else if (strcmp(name, "<string>") == 0) {
        /* All that exec() runs has this name, so the text that is cached under it may be another's.
         */
        return NULL;
    } else {
        text_free(&text);
        TRY(arena_keep_cause(arena, read_line_cache(python, name, &text), &ret->caveat));
        if (ret->caveat)
            return NULL;
    }
    if (!text.length && *name != '<' && !is_from_file)
        ret->caveat = "the file cannot be read";
    return text.length ? split_lines(arena, (char *)text_move(&text, arena), ret) : NULL;
}

static const char *without_indent(const struct source *source, int line)
{
    const char *text = source->lines[line - 1];
    return text + strspn(text, " \t\f");
}

/* The first line of a function or a class defines or decorates it, and the line that runs is code.
 * After most edits one of these no longer holds. A generated function, which has no file, may have
 * been renamed. */
static bool fits_code(const struct source *source, const struct python_frame *frame)
{
    const struct python_code *code = frame->code;
    /* An empty module runs its line 1. */
    if (!source->line_count && frame->line <= 1)
        return true;
    if ((size_t)frame->line > source->line_count || (size_t)code->first_line > source->line_count)
        return false;
    /* A module that has not begun is at its first line. In an f-string, code may follow a "#". */
    const char *line = frame->line > 1 ? without_indent(source, frame->line) : "pass";
    if (!*line || (*line == '#' && !strchr(line, '{')))
        return false;
    if (*code->name == '<' || code->first_line < 1)
        return true;
    line = without_indent(source, code->first_line);
    bool defines =
        starts_with(line, "def") || starts_with(line, "async") || starts_with(line, "class");
    return *line == '@' || strstr(line, code->name) || strstr(line, "lambda") ||
           (defines && !source->path);
}

tpk_error *source_of_frame(struct python *python, struct arena *arena, struct sources *sources,
                           const struct python_frame *frame, struct source *ret)
{
    struct source_file *file = sources->files;
    while (file && strcmp(file->name, frame->code->file) != 0)
        file = file->next;
    if (!file) {
        if (!(file = ARENA_NEW(arena, struct source_file, 1)))
            return error_no_memory();
        *file = (struct source_file){sources->files, frame->code->file, .source.lines = NULL};
        TRY(read_source(python, arena, file->name, &file->source));
        sources->files = file;
    }
    *ret = file->source;
    if ((ret->line_count || ret->path) && !fits_code(ret, frame))
        *ret = (struct source){.caveat = "the file has changed since Python read it"};
    return NULL;
}

const char *source_line(struct arena *arena, const struct source *source, int line)
{
    if (line < 1 || (size_t)line > source->line_count)
        return NULL;
    const char *text = source->lines[line - 1];
    text += strspn(text, " \t\f");
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t\f", text[length - 1]))
        length--;
    size_t shown = length < MAX_LINE ? length : MAX_LINE;
    while (shown > 0 && (text[shown] & 0xc0) == 0x80)
        shown--;
    char *copy =
        (char *)arena_printf(arena, "%.*s%s", (int)shown, text, shown < length ? "..." : "");
    for (char *tab = strchr(copy, '\t'); tab; tab = strchr(tab, '\t'))
        *tab = ' ';
    return printable(arena, copy);
}
