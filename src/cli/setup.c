/* tensorpeek setup: our lines in the user's gdb init file, between two markers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

#define BEGIN_MARK "# >>> tensorpeek >>>"
#define END_MARK "# <<< tensorpeek <<<"
/* What --undo must know to leave things as they were. */
#define NOTE_NEW_FILE " (new file)"
#define NOTE_NEW_LINE " (after an unfinished line)"

enum {
    MAX_INIT_FILE = 16 << 20,
};

struct init_file {
    const char *path;
    struct text kept; /* the contents without our lines */
    bool exists, had_block, ours_alone;
    size_t block_at; /* where in `kept` they were */
};

/* The start of the first line that, less its indentation, begins with the marker. */
static const char *find_line(const char *from, const char *end, const char *marker)
{
    for (const char *line = from; line < end;) {
        if (starts_with(line + strspn(line, " \t"), marker))
            return line;
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        line = newline ? newline + 1 : end;
    }
    return NULL;
}

static const char *line_end(const char *line, const char *end)
{
    const char *newline = memchr(line, '\n', (size_t)(end - line));
    return newline ? newline + 1 : end;
}

static bool line_has(const char *line, const char *end, const char *words)
{
    return memmem(line, (size_t)(line_end(line, end) - line), words, strlen(words)) != NULL;
}

/* Lines that the user has put between the markers are theirs, and stay. */
static void keep_foreign_lines(struct text *kept, const char *line, const char *end)
{
    for (; line < end; line = line_end(line, end))
        if (!starts_with(line + strspn(line, " \t"), "source ") ||
            !line_has(line, end, "tensorpeek-gdb.py"))
            text_add_bytes(kept, line, (size_t)(line_end(line, end) - line));
}

static tpk_error *read_init_file(struct init_file *file)
{
    AUTO_TEXT contents = {0};
    file->exists = file_exists(file->path);
    if (file->exists)
        TRY(file_read(file->path, MAX_INIT_FILE, &contents));
    const char *at = text_string(&contents), *end = at + contents.length;
    size_t added_newline = 0; /* its length */
    for (const char *begin; (begin = find_line(at, end, BEGIN_MARK));) {
        const char *last = find_line(begin, end, END_MARK);
        if (!last)
            return error_new(TPK_CORRUPT, "%s has \"" BEGIN_MARK "\" but no \"" END_MARK "\"",
                             file->path);
        text_add_bytes(&file->kept, at, (size_t)(begin - at));
        file->block_at = file->kept.length;
        keep_foreign_lines(&file->kept, line_end(begin, end), last);
        file->had_block = true;
        file->ours_alone |= line_has(begin, end, NOTE_NEW_FILE);
        added_newline = !line_has(begin, end, NOTE_NEW_LINE) ? 0
                        : line_has(begin, end, "\r\n")       ? 2
                                                             : 1;
        at = line_end(last, end);
    }
    text_add_bytes(&file->kept, at, (size_t)(end - at));
    TRY(text_check(&file->kept));
    if (!file->had_block)
        file->block_at = file->kept.length;
    if (added_newline && file->block_at == file->kept.length && file->block_at >= added_newline) {
        file->block_at -= added_newline;
        file->kept.length = file->block_at;
    }
    file->ours_alone |= !file->exists;
    return NULL;
}

/* Through a link, as managers of dotfiles make them. */
static tpk_error *save(const struct init_file *file, const struct text *contents,
                       struct arena *arena)
{
    TRY(text_check(contents));
    struct stat link;
    if (!file->exists && lstat(file->path, &link) == 0)
        return error_new(TPK_SYSTEM, "%s is a link to a missing file", file->path);
    if (file->exists && access(file->path, W_OK) != 0)
        return error_from_errno("cannot write %s", file->path);
    return file_write(path_resolve(arena, file->path), text_string(contents), contents->length);
}

static tpk_error *add_block(struct init_file *file, struct arena *arena)
{
    const char *loader;
    TRY(find_data(LOADER, arena, &loader));
    TRY(read_init_file(file));
    const char *kept = text_string(&file->kept);
    const char *newline = memmem(kept, file->kept.length, "\r\n", 2) ? "\r\n" : "\n";
    bool unfinished = file->block_at > 0 && kept[file->block_at - 1] != '\n';
    AUTO_TEXT contents = {0};
    text_add_bytes(&contents, kept, file->block_at);
    text_printf(&contents, "%s" BEGIN_MARK "%s%s%ssource %s%s" END_MARK "%s",
                unfinished ? newline : "", file->ours_alone ? NOTE_NEW_FILE : "",
                unfinished ? NOTE_NEW_LINE : "", newline, loader, newline, newline);
    text_add_bytes(&contents, kept + file->block_at, file->kept.length - file->block_at);
    TRY(save(file, &contents, arena));
    printf("%s %s the printers. `tensorpeek setup --undo` takes them out.\n", file->path,
           file->had_block ? "still loads" : "now loads");
    return NULL;
}

static tpk_error *remove_block(struct init_file *file, struct arena *arena)
{
    TRY(read_init_file(file));
    if (!file->had_block)
        return NULL;
    if (!file->ours_alone || file->kept.length > 0)
        TRY(save(file, &file->kept, arena));
    else if (unlink(file->path) != 0)
        return error_from_errno("cannot remove %s", file->path);
    printf("%s no longer loads the printers.\n", file->path);
    return NULL;
}

static tpk_error *run(int argc, char **argv, struct arena *arena)
{
    bool undo = argc == 2 && strcmp(argv[1], "--undo") == 0;
    if (argc > 1 && !undo)
        return usage_error("usage: tensorpeek setup [--undo]");
    const char *home = getenv("HOME"), *config = getenv("XDG_CONFIG_HOME");
    if (!home || !*home)
        return error_new(TPK_NOT_FOUND, "$HOME is not set, so gdb reads no init file");
    config = config && *config ? config : arena_printf(arena, "%s/.config", home);
    /* gdb reads only the first of these that exists, so making that one would hide the other. */
    struct init_file files[] = {
        {.path = arena_printf(arena, "%s/gdb/gdbinit", config)},
        {.path = arena_printf(arena, "%s/.gdbinit", home)},
    };
    TRY(arena_check(arena));
    tpk_error *error = undo ? remove_block(&files[0], arena)
                            : add_block(&files[file_exists(files[0].path) ? 0 : 1], arena);
    if (undo && !error)
        error = remove_block(&files[1], arena);
    if (undo && !error && !files[0].had_block && !files[1].had_block)
        puts("No gdb init file has lines from `tensorpeek setup`.");
    text_free(&files[0].kept);
    text_free(&files[1].kept);
    return error;
}

const struct subcommand setup_command = {
    "setup",
    "Make every gdb load the printers.",
    "usage: tensorpeek setup [--undo]\n\n"
    "Adds three lines to the init file that gdb reads: ~/.config/gdb/gdbinit if it exists, else\n"
    "~/.gdbinit. --undo takes them out again.\n",
    run,
};
