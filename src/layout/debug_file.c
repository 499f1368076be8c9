#include "layout/debug_file.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <zlib.h>

#include "base/file.h"

enum {
    COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
};

static Elf_Scn *info_section(const struct elf_file *file)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".debug_info", &header);
    if (!section)
        section = elf_file_section(file, ".zdebug_info", &header);
    return section && header.sh_type != SHT_NOBITS ? section : NULL;
}

/* How a file names its separate debug file: by build ID, or else by a checksum of the whole. */
struct identity {
    const char *build_id;
    GElf_Word crc;
};

static bool has_identity(const struct elf_file *file, const struct identity *identity)
{
    if (identity->build_id) {
        AUTO_ARENA arena = {0};
        const char *own = elf_file_build_id(file, &arena);
        return own && strcmp(own, identity->build_id) == 0;
    }
    size_t size;
    const char *bytes = elf_rawfile(file->elf, &size);
    return bytes && crc32_z(0, (const unsigned char *)bytes, size) == identity->crc;
}

static bool try_file(struct elf_file *file, const char *path, const struct identity *identity)
{
    tpk_error *error = elf_file_open(file, path, ELF_C_READ_MMAP);
    if (!error && (!identity || has_identity(file, identity)))
        return true;
    tpk_error_free(error);
    elf_file_close(file);
    return false;
}

/* Tries DIRECTORY/relative for each of the debug directories. */
static bool try_directories(struct elf_file *file, const char *directories, const char *relative,
                            const struct identity *identity)
{
    AUTO_ARENA arena = {0};
    for (const char *at = directories; at && *at; at += strspn(at, ":")) {
        int length = (int)strcspn(at, ":");
        if (try_file(file, arena_printf(&arena, "%.*s/%s", length, at, relative), identity))
            return true;
        at += length;
    }
    return false;
}

static bool try_build_id(struct elf_file *file, const char *directories,
                         const struct identity *identity)
{
    AUTO_ARENA arena = {0};
    const char *id = identity->build_id;
    return id && strlen(id) > 2 &&
           try_directories(file, directories,
                           arena_printf(&arena, ".build-id/%.2s/%s.debug", id, id + 2), identity);
}

static bool find_separate(struct elf_file *found, const struct elf_file *stripped,
                          const struct debug_source *source, struct arena *arena, const char **path)
{
    if (source->debug_path && try_file(found, source->debug_path, NULL)) {
        *path = source->debug_path;
        return true;
    }
    struct identity identity = {.build_id = elf_file_build_id(stripped, arena)};
    if (try_build_id(found, source->directories, &identity))
        return true;
    const char *link = dwelf_elf_gnu_debuglink(stripped->elf, &identity.crc);
    if (!link)
        return false;
    const char *directory = path_directory(arena, path_resolve(arena, source->path));
    const char *beside = arena_printf(arena, "%s/%s", directory, link);
    /* A link may name the stripped file itself, which has the right build ID. */
    if (try_file(found, beside, &identity) && info_section(found))
        return true;
    elf_file_close(found);
    return try_file(found, arena_printf(arena, "%s/.debug/%s", directory, link), &identity) ||
           try_directories(found, source->directories, beside, &identity);
}

/* Opens the file that dwz shares between libraries, checking its build ID. Left to itself, libdw
 * would accept any file at the recorded path, and then give the wrong names. */
static tpk_error *attach_shared(struct debug_file *debug, const char *path, const char *directories)
{
    const char *name;
    const void *id;
    ssize_t id_length = dwelf_dwarf_gnu_debugaltlink(debug->dwarf, &name, &id);
    if (id_length <= 0)
        return NULL;
    AUTO_ARENA arena = {0};
    struct identity identity = {.build_id = hexadecimal(&arena, id, (size_t)id_length)};
    if (name[0] != '/')
        name =
            arena_printf(&arena, "%s/%s", path_directory(&arena, path_resolve(&arena, path)), name);
    TRY(arena_check(&arena));
    if (try_file(&debug->shared_file, name, &identity) ||
        try_build_id(&debug->shared_file, directories, &identity))
        debug->shared = dwarf_begin_elf(debug->shared_file.elf, DWARF_C_READ, NULL);
    if (!debug->shared)
        return error_new(TPK_NO_LAYOUT, "%s, the dwz file of %s, is missing or of another build",
                         name, path);
    dwarf_setalt(debug->dwarf, debug->shared);
    return NULL;
}

tpk_error *debug_file_open(struct debug_file *debug, const struct debug_source *source)
{
    AUTO_ARENA arena = {0};
    *debug = (struct debug_file){ELF_FILE_CLOSED, ELF_FILE_CLOSED, NULL, NULL};
    const char *path = source->path;
    TRY(elf_file_open(&debug->file, path, ELF_C_READ_MMAP));
    if (debug->file.header.e_type == ET_REL)
        return error_new(TPK_INVALID, "%s is an object file: link it first", path);
    if (!info_section(&debug->file)) {
        AUTO_ELF stripped = debug->file;
        debug->file = ELF_FILE_CLOSED;
        bool found = find_separate(&debug->file, &stripped, source, &arena, &path);
        TRY(arena_check(&arena));
        if (!found || !info_section(&debug->file))
            return error_new(TPK_NOT_FOUND, "%s has no debug info", source->path);
    }
    GElf_Chdr compression;
    bool zstd = gelf_getchdr(info_section(&debug->file), &compression) &&
                compression.ch_type == COMPRESSED_WITH_ZSTD;
    debug->dwarf = dwarf_begin_elf(debug->file.elf, DWARF_C_READ, NULL);
    if (!debug->dwarf)
        return error_new(TPK_NO_LAYOUT, "cannot read the debug info of %s: %s", path,
                         zstd ? "zstd compression needs libdw 0.189" : dwarf_errmsg(-1));
    return attach_shared(debug, path, source->directories);
}

void debug_file_close(struct debug_file *debug)
{
    dwarf_end(debug->dwarf);
    dwarf_end(debug->shared);
    debug->dwarf = debug->shared = NULL;
    elf_file_close(&debug->file);
    elf_file_close(&debug->shared_file);
}
