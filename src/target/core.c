#include "target/core.h"

#include <stdlib.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"
#include "target/elf_file.h"
#include "target/filler.h"

enum {
    MAX_SEGMENTS = 1 << 22,
    MAX_NOTE_BYTES = 1 << 28,
};

static tpk_error *refuse_if_packed(const char *path)
{
    static const struct {
        const char *magic, *what, *cure;
    } packings[] = {
        {"\x28\xb5\x2f\xfd", "compressed", "`zstd -d`, or `coredumpctl dump -o FILE`"},
        {"\x04\x22\x4d\x18", "compressed", "`lz4 -d`, or `coredumpctl dump -o FILE`"},
        {"\xfd\x37\x7a\x58", "compressed", "`xz -d`, or `coredumpctl dump -o FILE`"},
        {"\x1f\x8b", "compressed", "`gzip -d`"},
        {"BZh", "compressed", "`bzip2 -d`"},
        {"ProblemType:", "a report of apport", "`apport-unpack`"},
    };
    AUTO_CLOSE int descriptor = -1;
    char start[16] = {0};
    TRY(file_open(path, &descriptor));
    file_read_at(descriptor, 0, start, sizeof(start) - 1);
    for (size_t i = 0; i < COUNT(packings); i++)
        if (starts_with(start, packings[i].magic))
            return error_new(TPK_CORRUPT, "%s is %s; unpack it first with %s", path,
                             packings[i].what, packings[i].cure);
    return NULL;
}

uint64_t auxv_entry_point(const void *vector, size_t length)
{
    Elf64_auxv_t entry;
    for (size_t at = 0; at + sizeof(entry) <= length; at += sizeof(entry)) {
        memcpy(&entry, (const char *)vector + at, sizeof(entry));
        if (entry.a_type == AT_ENTRY)
            return entry.a_un.a_val;
    }
    return 0;
}

/* A count and a page size, then the start, end and page of each mapping, then their names. */
static tpk_error *parse_files(struct core *core, const char *note, size_t length)
{
    uint64_t head[2], entry[3];
    if (length < sizeof(head) || core->files)
        return NULL;
    memcpy(head, note, sizeof(head));
    if (head[0] > (length - sizeof(head)) / sizeof(entry))
        return error_new(TPK_CORRUPT, "its list of mapped files is damaged");
    core->files = ARENA_NEW(&core->arena, struct file_mapping, head[0]);
    const char *name = note + sizeof(head) + head[0] * sizeof(entry), *end = note + length;
    for (size_t i = 0; core->files && i < head[0]; i++) {
        const char *name_end = memchr(name, '\0', (size_t)(end - name));
        memcpy(entry, note + sizeof(head) + i * sizeof(entry), sizeof(entry));
        if (!name_end || entry[0] >= entry[1] ||
            __builtin_mul_overflow(entry[2], head[1], &entry[2]))
            return error_new(TPK_CORRUPT, "its list of mapped files is damaged");
        core->files[core->file_count++] =
            (struct file_mapping){entry[0], entry[1], entry[2], arena_copy(&core->arena, name)};
        name = name_end + 1;
    }
    sort_by_key(core->files, core->file_count, sizeof(*core->files));
    return arena_check(&core->arena);
}

static tpk_error *parse_notes(struct core *core, Elf *elf, uint64_t offset, uint64_t length)
{
    Elf_Data *data = length ? elf_getdata_rawchunk(elf, (int64_t)offset, length, ELF_T_NHDR) : NULL;
    GElf_Nhdr note;
    size_t name, body;
    for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name, &body));) {
        const char *bytes = data->d_buf;
        if (note.n_namesz != sizeof("CORE") || memcmp(bytes + name, "CORE", sizeof("CORE")) != 0)
            continue;
        if (note.n_type == NT_FILE)
            TRY(parse_files(core, bytes + body, note.n_descsz));
        else if (note.n_type == NT_AUXV)
            core->entry_point = auxv_entry_point(bytes + body, note.n_descsz);
        else if (note.n_type == NT_PRSTATUS && !core->first_thread &&
                 note.n_descsz >= offsetof(struct elf_prstatus, pr_ppid))
            memcpy(&core->first_thread, bytes + body + offsetof(struct elf_prstatus, pr_pid),
                   sizeof(pid_t));
    }
    return NULL;
}

static void add_segment(struct core *core, const GElf_Phdr *header, uint64_t present)
{
    if (header->p_filesz > header->p_memsz || header->p_vaddr + header->p_memsz <= header->p_vaddr)
        return;
    bool accessible = header->p_flags != 0;
    core->segments[core->segment_count++] = (struct core_segment){
        .start = header->p_vaddr,
        .end = header->p_vaddr + header->p_memsz,
        .dumped_end = header->p_vaddr + (accessible ? header->p_filesz : 0),
        .held_end = header->p_vaddr + (accessible ? present : 0),
        .offset = header->p_offset,
        .accessible = accessible,
        .writable = header->p_flags & PF_W,
    };
}

static tpk_error *parse(struct core *core, const struct elf_file *file)
{
    size_t count, note_bytes = 0;
    struct stat status;
    if (file->header.e_type != ET_CORE)
        return error_new(TPK_CORRUPT, "it is not a core file");
    if (elf_getphdrnum(file->elf, &count) != 0 || count > MAX_SEGMENTS ||
        fstat(file->descriptor, &status) != 0)
        return error_new(TPK_CORRUPT, "its headers are damaged, or cut short");
    core->segments = ARENA_NEW(&core->arena, struct core_segment, count);
    core->fillers = ARENA_NEW(&core->arena, _Atomic uint64_t, 2 * count);
    core->by_gcore = file->header.e_shnum != 1 && file->header.e_shoff != 0; /* it has sections */
    core->written = status.st_mtim;
    TRY(arena_check(&core->arena));
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(file->elf, (int)i, &header))
            return error_new(TPK_CORRUPT, "its headers are damaged, or cut short");
        uint64_t size = (uint64_t)status.st_size,
                 present = header.p_offset < size ? size - header.p_offset : 0;
        core->truncated |= present < header.p_filesz;
        present = present < header.p_filesz ? present : header.p_filesz;
        if (header.p_type == PT_LOAD)
            add_segment(core, &header, present);
        else if (header.p_type == PT_NOTE && (note_bytes += present) <= MAX_NOTE_BYTES)
            TRY(parse_notes(core, file->elf, header.p_offset, present));
    }
    sort_by_key(core->segments, core->segment_count, sizeof(*core->segments));
    return NULL;
}

tpk_error *core_open(const char *path, struct core **ret)
{
    AUTO_ELF file = ELF_FILE_CLOSED;
    TRY(refuse_if_packed(path));
    TRY(elf_file_open(&file, path, ELF_C_READ));
    struct core *core = calloc(1, sizeof(*core));
    if (!core)
        return error_no_memory();
    tpk_error *error = parse(core, &file);
    core->descriptor = file.descriptor;
    file.descriptor = -1;
    core->holes_mean_unwritten = core->by_gcore && holes_mean_unwritten(core);
    if (error) {
        core_close(core);
        return error_replace(error, TPK_CORRUPT, "%s: %s", path, tpk_error_message(error));
    }
    *ret = core;
    return NULL;
}

void core_close(struct core *core)
{
    if (!core)
        return;
    close_indirect(&core->descriptor);
    arena_free(&core->arena);
    free(core);
}

const struct core_segment *core_segment_at(const struct core *core, uint64_t address)
{
    const struct core_segment *found =
        last_at_most(core->segments, core->segment_count, sizeof(*found), address);
    return found && address < found->end ? found : NULL;
}

const struct file_mapping *core_file_at(const struct core *core, uint64_t address)
{
    const struct file_mapping *found =
        last_at_most(core->files, core->file_count, sizeof(*found), address);
    return found && address < found->end ? found : NULL;
}
