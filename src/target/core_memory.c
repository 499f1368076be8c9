#include "target/core_memory.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "target/filler.h"
#include "target/maps.h"
#include "target/module.h"

#define NOT_IN_CORE "memory at 0x%" PRIx64 " is not in the core"
#define FILTER_CURE "0x3f in /proc/PID/coredump_filter keeps such pages"

/* A file that the process had mapped, on this machine. */
struct mapped_file {
    struct mapped_file *next;
    const char *name, *path, *label;
    const char *problem; /* if set, it cannot stand in */
    bool is_program;
};

/* Bytes that all have one source. */
struct stretch {
    uint64_t end;
    const struct core_segment *segment;
    bool held;
    bool is_doubtful;                   /* held, but as zeros that gcore may have made up */
    const struct file_mapping *mapping; /* if the core leaves them to a file */
};

static struct stretch stretch_at(const struct core *core, uint64_t address)
{
    const struct core_segment *segment = core_segment_at(core, address);
    struct filler filler = segment ? filler_of(core, segment) : (struct filler){0};
    if (address < filler.doubtful)
        return (struct stretch){filler.doubtful, segment, .held = true};
    if (address < filler.certain)
        return (struct stretch){filler.certain, segment, .held = true, .is_doubtful = true};
    /* What was to be dumped differed from any file. */
    if (segment && (address < segment->dumped_end || !segment->accessible))
        return (struct stretch){segment->end, segment, .held = false};
    const struct file_mapping *mapping = core_file_at(core, address);
    uint64_t end = mapping ? mapping->end : segment ? segment->end : UINT64_MAX;
    return (struct stretch){end, segment, .mapping = mapping};
}

/* Values can be shown with a label, but a struct cannot. A struct is still read from the doubtful
 * zeros that end a mapping, which are nearly always true, but not from a mapping of nothing else.
 */
static bool can_read(const struct core *core, struct stretch stretch, bool files_will_do)
{
    if (files_will_do)
        return true;
    return stretch.held && (!stretch.is_doubtful ||
                            filler_of(core, stretch.segment).doubtful > stretch.segment->start);
}

static const struct mapped_file *known_file(const struct target *target, const char *name)
{
    const struct mapped_file *file = target->mapped_files;
    while (file && strcmp(file->name, name) != 0)
        file = file->next;
    return file;
}

/* The debugger may have found a library elsewhere. */
static tpk_error *choose_path(struct target *target, struct mapped_file *file)
{
    const struct module *module = NULL;
    TRY(target_modules(target, &module));
    for (; module && !file->path; module = module->next) {
        const struct file_mapping *code = core_file_at(target->core, module->text_address);
        if (code && strcmp(code->name, file->name) == 0)
            file->path = module->path;
    }
    if (!file->path)
        file->path = arena_printf(&target->arena, "%s%s", target->sysroot ? target->sysroot : "",
                                  file->name);
    return arena_check(&target->arena);
}

/* Where the core has the ELF header of the file, or 0. */
static uint64_t find_elf_header(const struct target *target, const char *name)
{
    for (size_t i = 0; i < target->core->file_count; i++) {
        const struct file_mapping *mapping = &target->core->files[i];
        const struct core_segment *segment = core_segment_at(target->core, mapping->start);
        char magic[SELFMAG];
        if (mapping->offset == 0 && strcmp(mapping->name, name) == 0 && segment &&
            segment->start == mapping->start && segment->held_end > segment->start &&
            file_read_at(target->core->descriptor, segment->offset, magic, SELFMAG) &&
            memcmp(magic, ELFMAG, SELFMAG) == 0)
            return mapping->start;
    }
    return 0;
}

static tpk_error *examine(struct target *target, struct mapped_file *file)
{
    uint64_t header = find_elf_header(target, file->name);
    file->is_program = header != 0;
    if (header) {
        AUTO_ELF elf = ELF_FILE_CLOSED;
        TRY(elf_file_open(&elf, file->path, ELF_C_READ));
        TRY(module_check(target, &elf, header - elf_file_base(&elf), file->path));
    } else if (ends_with(file->name, DELETED_SUFFIX)) {
        return error_new(TPK_NOT_FOUND, "%s", file->name);
    }
    AUTO_CLOSE int descriptor = -1;
    struct stat status;
    TRY(file_open(file->path, &descriptor));
    struct timespec written = target->core->written;
    bool later =
        fstat(descriptor, &status) != 0 || status.st_mtim.tv_sec > written.tv_sec ||
        (status.st_mtim.tv_sec == written.tv_sec && status.st_mtim.tv_nsec > written.tv_nsec);
    file->label =
        arena_printf(&target->arena, "%s as it is now%s", printable(&target->arena, file->path),
                     later ? ", modified after the core" : "");
    return arena_check(&target->arena);
}

static tpk_error *find_file(struct target *target, const char *name, const struct mapped_file **ret)
{
    *ret = known_file(target, name);
    if (*ret)
        return NULL;
    struct mapped_file *file = ARENA_NEW(&target->arena, struct mapped_file, 1);
    if (!file)
        return error_no_memory();
    *file = (struct mapped_file){target->mapped_files, name, .label = ""};
    TRY(choose_path(target, file));
    /* Listed first, since checking it may read it. */
    *ret = target->mapped_files = file;
    tpk_error *fatal = arena_keep_cause(&target->arena, examine(target, file), &file->problem);
    if (fatal)
        target->mapped_files = file->next;
    return fatal;
}

static tpk_error *lost_program(const struct mapped_file *file)
{
    return error_new(TPK_NO_LAYOUT, "%s; give a sysroot with the files that the process ran with",
                     file->problem);
}

static tpk_error *explain(struct target *target, uint64_t address, bool files_will_do)
{
    struct stretch stretch = stretch_at(target->core, address);
    const struct core_segment *segment = stretch.segment;
    if (stretch.held && !stretch.is_doubtful)
        return error_new(TPK_UNREADABLE, "the core cannot be read for 0x%" PRIx64, address);
    TRY(target_modules(target, &(const struct module *){NULL}));
    const char *guess = target->gpu && segment && !segment->writable ? ": a device pointer?" : "";
    if (segment && !segment->accessible)
        return error_new(TPK_UNREADABLE, NOT_IN_CORE ", nor could the process read it%s", address,
                         guess);
    if (segment && address < segment->held_end)
        return error_new(TPK_UNREADABLE,
                         NOT_IN_CORE
                         ": gcore %s written zeros there for memory that it could not read%s",
                         address, stretch.is_doubtful ? "may have" : "has", guess);
    if (segment && address < segment->dumped_end)
        return error_new(TPK_UNREADABLE, NOT_IN_CORE ", which " WAS_CUT_SHORT, address);
    if (!stretch.mapping && !segment && !target->core->by_gcore)
        return error_new(TPK_UNREADABLE, "memory at 0x%" PRIx64 " was not mapped", address);
    if (!stretch.mapping)
        return error_new(TPK_UNREADABLE,
                         NOT_IN_CORE ": %s, or marked MADV_DONTDUMP, which gcore keeps after `set "
                                     "dump-excluded-mappings on`",
                         address, segment ? "never written" : "not mapped");
    const struct mapped_file *file = NULL;
    if (files_will_do)
        TRY(find_file(target, stretch.mapping->name, &file));
    if (file && file->problem && file->is_program)
        return lost_program(file);
    if (file)
        return error_new(TPK_UNREADABLE, NOT_IN_CORE ", nor in its file (%s); " FILTER_CURE,
                         address, file->problem ? file->problem : "it is shorter now");
    return error_new(TPK_UNREADABLE, NOT_IN_CORE ", but was mapped from %s; " FILTER_CURE, address,
                     stretch.mapping->name);
}

static bool read_stretch(const struct target *target, struct stretch stretch, uint64_t address,
                         void *buffer, size_t length)
{
    if (stretch.held)
        return file_read_at(target->core->descriptor,
                            stretch.segment->offset + (address - stretch.segment->start), buffer,
                            length);
    const struct mapped_file *file =
        stretch.mapping ? known_file(target, stretch.mapping->name) : NULL;
    AUTO_CLOSE int descriptor = -1;
    if (file && !file->problem)
        tpk_error_free(file_open(file->path, &descriptor));
    return descriptor >= 0 &&
           file_read_at(descriptor, stretch.mapping->offset + (address - stretch.mapping->start),
                        buffer, length);
}

/* How many of the bytes could be read. */
static size_t read_some(const struct target *target, uint64_t address, char *buffer, size_t length,
                        bool files_will_do)
{
    size_t done = 0;
    while (done < length) {
        struct stretch stretch = stretch_at(target->core, address + done);
        uint64_t room = stretch.end - (address + done);
        size_t piece = room < length - done ? room : length - done;
        if (!can_read(target->core, stretch, files_will_do) ||
            !read_stretch(target, stretch, address + done, buffer + done, piece))
            break;
        done += piece;
    }
    return done;
}

bool core_read_quietly(const struct target *target, uint64_t address, void *buffer, size_t length,
                       bool files_will_do)
{
    return read_some(target, address, buffer, length, files_will_do) == length;
}

tpk_error *core_read(struct target *target, uint64_t address, void *buffer, size_t length,
                     bool files_will_do)
{
    for (size_t done = 0;;) {
        done +=
            read_some(target, address + done, (char *)buffer + done, length - done, files_will_do);
        if (done == length)
            return NULL;
        const struct file_mapping *mapping = stretch_at(target->core, address + done).mapping;
        if (!files_will_do || !mapping || known_file(target, mapping->name))
            return explain(target, address + done, files_will_do);
        TRY(find_file(target, mapping->name, &(const struct mapped_file *){NULL}));
    }
}

tpk_error *core_survey(struct target *target, uint64_t address, uint64_t length, const char **label)
{
    bool any = false;
    for (uint64_t at = address; at - address < length && at < UINT64_MAX;) {
        struct stretch stretch = stretch_at(target->core, at);
        const struct mapped_file *file = NULL;
        if (stretch.mapping)
            TRY(find_file(target, stretch.mapping->name, &file));
        if (file && !file->problem)
            *label = file->label;
        if (stretch.is_doubtful)
            *label = "zeros that gcore may have made up";
        any |= stretch.held || (file && !file->problem);
        at = stretch.end;
    }
    return any ? NULL : explain(target, address, true);
}

tpk_error *core_check_libraries(struct target *target, const char *prefix)
{
    for (size_t i = 0; target->core && i < target->core->file_count; i++) {
        const struct mapped_file *file = NULL;
        if (starts_with(path_base(target->core->files[i].name), prefix))
            TRY(find_file(target, target->core->files[i].name, &file));
        if (file && file->problem)
            return lost_program(file);
    }
    return NULL;
}
