#include "cli/debuggee.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/cli.h"
#include "cli/process.h"
#include "private.h"
#include "target/core.h"
#include "target/elf_file.h"
#include "target/target.h"

enum {
    MAX_PROC_FILE = 1 << 28,
};

/* The library reads a process or a core itself, and asks only when that has failed. */
static void refuse_read(void *context, int space, uint64_t address, void *buffer, size_t length,
                        enum tpk_origin *origin, enum tpk_answer *answer)
{
    (void)context, (void)space, (void)address, (void)buffer, (void)length;
    *origin = TPK_FROM_NOWHERE;
    *answer = TPK_NO;
}

static void give_module(void *context, size_t index, struct tpk_module *module,
                        enum tpk_answer *answer)
{
    const struct array *modules = &((struct debuggee *)context)->modules;
    if (index < modules->count)
        *module = ((const struct tpk_module *)modules->items)[index];
    *answer = index < modules->count ? TPK_YES : TPK_NO;
}

static void give_mapping(void *context, uint64_t address, struct tpk_mapping *mapping,
                         enum tpk_answer *answer)
{
    const struct array *all = &((struct debuggee *)context)->mappings;
    const struct tpk_mapping *first = all->items,
                             *found = last_at_most(first, all->count, sizeof(*found), address);
    size_t index = found ? (size_t)(found - first) + (found->end <= address) : 0;
    if (index < all->count)
        *mapping = first[index];
    *answer = index < all->count ? TPK_YES : TPK_NO;
}

static void poll(void *context, uint64_t done, uint64_t total, enum tpk_answer *answer)
{
    (void)total;
    if (done == READING_IS_OVER)
        freeze_end(&((struct debuggee *)context)->freeze);
    *answer = was_interrupted() ? TPK_NO : TPK_YES;
}

static bool is_covered(const struct file_mapping *files, size_t count, const char *name,
                       uint64_t address)
{
    const struct file_mapping *found = last_at_most(files, count, sizeof(*found), address);
    return found && address < found->end && strcmp(found->name, name) == 0;
}

/* A file that cannot be opened is listed all the same, so that the library can name it. */
static tpk_error *add_module(struct debuggee *debuggee, const struct file_mapping *files,
                             size_t count, const struct file_mapping *first, uint64_t executable)
{
    static const char deleted[] = " (deleted)";
    size_t length = strlen(first->name) - (ends_with(first->name, deleted) ? strlen(deleted) : 0);
    struct tpk_module module = {arena_printf(&debuggee->arena, "%s%.*s",
                                             debuggee->sysroot ? debuggee->sysroot : "",
                                             (int)length, first->name),
                                NULL, first->start};
    bool is_executable = first->start <= executable && executable < first->end;
    AUTO_ELF file = ELF_FILE_CLOSED;
    GElf_Shdr text;
    if (!is_executable && !strstr(path_base(first->name), ".so"))
        return NULL;
    TRY(error_keep_fatal(elf_file_open(&file, module.path, ELF_C_READ)));
    if (file.elf && elf_file_section(&file, ".text", &text)) {
        module.text_address += text.sh_addr - elf_file_base(&file);
        /* A backtrace library maps whole files too, as plain data and in one piece. */
        if (!is_executable &&
            (first + 1 == files + count || strcmp(first[1].name, first->name) != 0))
            return NULL;
        if (!is_covered(files, count, first->name, module.text_address))
            module.text_address = first->start;
    }
    if (is_executable)
        *(struct tpk_module *)debuggee->modules.items = module;
    return is_executable ? NULL : array_append(&debuggee->modules, &module, 1, sizeof(module));
}

static tpk_error *list_modules(struct debuggee *debuggee, const struct file_mapping *files,
                               size_t count, uint64_t program_headers)
{
    TRY(ARRAY_PUSH(&debuggee->modules, struct tpk_module, "the executable", NULL, 0));
    for (size_t i = 0; i < count; i++)
        if (files[i].offset == 0 &&
            (i == 0 || files[i - 1].offset != 0 || strcmp(files[i - 1].name, files[i].name) != 0))
            TRY(add_module(debuggee, files, count, &files[i], program_headers));
    return arena_check(&debuggee->arena);
}

/* "START-END rwxp OFFSET DEVICE INODE NAME" */
static tpk_error *parse_mapping(struct debuggee *debuggee, char *line, struct array *files)
{
    struct tpk_mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + (*line == '-'), &line, 16);
    if (strlen(line) < strlen(" rwxp "))
        return NULL;
    mapping.readable = !starts_with(line, " ---");
    mapping.no_heap = line[2] != 'w' || line[4] != 'p';
    uint64_t offset = strtoull(line + strlen(" rwxp "), NULL, 16);
    const char *name = strchr(line, '/');
    mapping.path = name ? arena_copy(&debuggee->arena, name) : NULL;
    if (name && files)
        TRY(ARRAY_PUSH(files, struct file_mapping, mapping.start, mapping.end, offset,
                       mapping.path));
    return array_append(&debuggee->mappings, &mapping, 1, sizeof(mapping));
}

static tpk_error *read_proc(struct debuggee *debuggee, const char *name, struct text *contents)
{
    const char *path = arena_printf(&debuggee->arena, "/proc/%d/%s", debuggee->pid, name);
    tpk_error *error = file_read(path, MAX_PROC_FILE, contents);
    return error ? error_replace(error, TPK_SYSTEM, "%s",
                                 why_not_traceable(debuggee->pid, &debuggee->arena))
                 : NULL;
}

static tpk_error *read_mappings(struct debuggee *debuggee, struct array *files)
{
    AUTO_TEXT maps = {0};
    TRY(read_proc(debuggee, "maps", &maps));
    if (!maps.length)
        return error_new(TPK_NOT_FOUND, "process %d has ended, or has no memory", debuggee->pid);
    debuggee->mappings.count = 0;
    for (char *rest, *line = strtok_r(maps.data, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest))
        TRY(parse_mapping(debuggee, line, files));
    return NULL;
}

/* A process in a container has its own files. */
static const char *root_of(struct debuggee *debuggee)
{
    struct stat ours, theirs;
    const char *root = arena_printf(&debuggee->arena, "/proc/%d/root", debuggee->pid),
               *space = arena_printf(&debuggee->arena, "/proc/%d/ns/mnt", debuggee->pid);
    bool apart = stat("/proc/self/ns/mnt", &ours) == 0 && stat(space, &theirs) == 0 &&
                 ours.st_ino != theirs.st_ino;
    return apart ? root : NULL;
}

static tpk_error *open_process(struct debuggee *debuggee)
{
    AUTO_ARRAY files = {0};
    AUTO_TEXT auxv = {0};
    TRY(read_mappings(debuggee, &files));
    TRY(read_proc(debuggee, "auxv", &auxv));
    /* Reading takes the same right as tracing, and stops nothing. */
    const char *memory = arena_printf(&debuggee->arena, "/proc/%d/mem", debuggee->pid);
    AUTO_CLOSE int descriptor = -1;
    tpk_error *error = file_open(memory, &descriptor);
    if (error)
        return error_replace(error, TPK_SYSTEM, "%s",
                             why_not_traceable(debuggee->pid, &debuggee->arena));
    if (!debuggee->sysroot)
        debuggee->sysroot = root_of(debuggee);
    tpk_private_read_directly(debuggee->session, debuggee->pid, false);
    return list_modules(debuggee, files.items, files.count,
                        auxv_program_headers(auxv.data, auxv.length));
}

static tpk_error *open_core(struct debuggee *debuggee)
{
    struct core *core = NULL;
    tpk_error *error = core_open(debuggee->core, &core);
    if (error)
        return error_replace(error, TPK_CORRUPT, "%s", tpk_error_message(error));
    error =
        core->file_count
            ? list_modules(debuggee, core->files, core->file_count, core->program_headers)
            : error_new(TPK_CORRUPT, "%s does not name its libraries%s", debuggee->core,
                        core->truncated ? ": it was cut short, and gcore writes them last" : "");
    core_close(core);
    return error ? error : tpk_session_set_path(debuggee->session, TPK_PATH_CORE, debuggee->core);
}

tpk_error *debuggee_open(struct debuggee *debuggee)
{
    static const struct tpk_callbacks callbacks = {sizeof(callbacks), refuse_read, give_module,
                                                   give_mapping, .poll = poll};
    if (debuggee->sysroot && !file_exists(debuggee->sysroot))
        return error_from_errno("%s", debuggee->sysroot);
    const char *layouts;
    TRY(find_data("layouts", &debuggee->arena, &layouts));
    TRY(tpk_session_create(&callbacks, debuggee, &debuggee->session));
    TRY(debuggee->core ? open_core(debuggee) : open_process(debuggee));
    TRY(tpk_session_set_path(debuggee->session, TPK_PATH_LAYOUTS, layouts));
    return tpk_session_set_path(debuggee->session, TPK_PATH_SYSROOT, debuggee->sysroot);
}

tpk_error *debuggee_stop(struct debuggee *debuggee)
{
    if (debuggee->core)
        return NULL;
    TRY(freeze_begin(&debuggee->freeze, debuggee->pid));
    return read_mappings(debuggee, NULL);
}

void debuggee_close(struct debuggee *debuggee)
{
    freeze_end(&debuggee->freeze);
    tpk_session_destroy(debuggee->session);
    array_free(&debuggee->modules);
    array_free(&debuggee->mappings);
    arena_free(&debuggee->arena);
    *debuggee = (struct debuggee){0};
}
