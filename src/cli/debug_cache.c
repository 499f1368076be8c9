#include "cli/debug_cache.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "cli/process.h"
#include "debuginfo/follow.h"
#include "debuginfo/separate_file.h"
#include "frameworks/torch/build/install.h"
#include "frameworks/torch/operators/operators.h"
#include "layout/cache.h"

#define FORMAT "tensorpeek-debug-info 1\n"

enum {
    MAX_FILE_SIZE = 1 << 28,
};

struct trailer {
    char format[32];
    char sources[400]; /* the identities of the files that it was made from */
    char shortfall[400];
    uint32_t function_count;
    uint32_t checksum; /* of all before it */
};

/* What the file for one library is made from. */
struct sources {
    const char *library, *libtorch_cpu, *include_folder;
    const char *identities;
};

const char *libtorch_cpu_beside(const char *library, struct arena *arena)
{
    if (starts_with(path_base(library), "libtorch_cpu"))
        return library;
    const char *found = path_glob(arena, path_directory(arena, library), "libtorch_cpu*.so*");
    return found ? path_resolve(arena, found) : NULL;
}

/* Reproducible builds share their size and their time of writing, but not an inode's time of
 * change. */
static const char *identity_of(const char *path, struct arena *arena)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return "-";
    return arena_printf(arena, "%jx.%jx.%jx.%lx", (uintmax_t)file.st_ino, (uintmax_t)file.st_size,
                        (uintmax_t)file.st_ctim.tv_sec, (unsigned long)file.st_ctim.tv_nsec);
}

static tpk_error *find_sources(const char *library, struct arena *arena, struct sources *ret)
{
    library = path_resolve(arena, library);
    const char *cpu = libtorch_cpu_beside(library, arena);
    if (!cpu)
        return error_new(TPK_NOT_FOUND, "no libtorch_cpu.so is beside %s", library);
    const char *folder = torch_find_headers(path_directory(arena, cpu), arena);
    *ret = (struct sources){
        library, cpu, folder,
        arena_printf(arena, "%s %s %s %s", identity_of(library, arena), identity_of(cpu, arena),
                     identity_of(folder ? arena_printf(arena, "%s/ATen/ops", folder) : "", arena),
                     identity_of("/proc/self/exe", arena))};
    return arena_check(arena);
}

static uint32_t checksum_of(const struct text *contents)
{
    return (uint32_t)crc32_z(0, (const unsigned char *)contents->data,
                             contents->length - sizeof(uint32_t));
}

/* Fails with TPK_NOT_FOUND if there is no file. Any other error means that it is damaged. */
static tpk_error *read_trailer(const char *path, struct trailer *ret)
{
    AUTO_TEXT contents = {0};
    TRY(file_read(path, MAX_FILE_SIZE, &contents));
    if (contents.length >= sizeof(*ret)) {
        memcpy(ret, contents.data + contents.length - sizeof(*ret), sizeof(*ret));
        ret->sources[sizeof(ret->sources) - 1] = ret->shortfall[sizeof(ret->shortfall) - 1] = 0;
        if (memcmp(ret->format, FORMAT, sizeof(FORMAT)) == 0 &&
            ret->checksum == checksum_of(&contents))
            return NULL;
    }
    return error_new(TPK_CORRUPT, "%s is damaged", path);
}

/* If `contents` is NULL, this only finds out what the file would describe. */
static tpk_error *make_contents(const struct sources *sources, struct text *contents,
                                struct trailer *ret)
{
    AUTO_ARENA arena = {0};
    AUTO_ELF library = ELF_FILE_CLOSED;
    AUTO_ELF cpu = ELF_FILE_CLOSED;
    CLEANUP(library_code_free) struct library_code code = {0};
    CLEANUP(described_functions_free) struct array functions = {0};
    const char *shortfall;
    TRY(elf_file_open(&library, sources->library, ELF_C_READ_MMAP));
    TRY(elf_file_open(&cpu, sources->libtorch_cpu, ELF_C_READ_MMAP));
    TRY(library_code_read(&code, &library, is_operator_symbol));
    TRY(describe_operators(&code, (struct operator_sources){&cpu, sources->include_folder}, &arena,
                           &functions, &shortfall));
    size_t count = functions.count;
    if (contents)
        TRY(make_separate_file(&code, &functions, contents, &count));
    *ret = (struct trailer){FORMAT, .function_count = (uint32_t)count};
    snprintf(ret->sources, sizeof(ret->sources), "%s", sources->identities);
    snprintf(ret->shortfall, sizeof(ret->shortfall), "%s", shortfall ? shortfall : "");
    if (!contents)
        return NULL;
    text_add_bytes(contents, (const char *)ret, sizeof(*ret));
    TRY(text_check(contents));
    ret->checksum = checksum_of(contents);
    memcpy(contents->data + contents->length - sizeof(*ret), ret, sizeof(*ret));
    return NULL;
}

static tpk_error *check_writable(const char *folder, struct arena *arena)
{
    while (!file_exists(folder) && strlen(folder) > 1)
        folder = path_directory(arena, folder);
    /* With the dot, a file in the place of a folder is refused too. */
    return access(arena_printf(arena, "%s/.", folder), W_OK) == 0
               ? NULL
               : error_from_errno("cannot write in %s", folder);
}

static tpk_error *make_file(const struct sources *sources, const char *folder, const char *path,
                            struct trailer *ret)
{
    TRY(make_directories(folder));
    AUTO_TEXT contents = {0};
    TRY(make_contents(sources, &contents, ret));
    catch_interruptions(); /* Or a temporary file could be left behind. */
    tpk_error *error = file_write(path, contents.data, contents.length);
    release_interruptions();
    return error;
}

tpk_error *debug_info_for(const char *library, enum cache_use use, struct arena *arena,
                          struct written_info *ret)
{
    struct sources sources = {0};
    struct trailer trailer = {0};
    TRY(find_sources(library, arena, &sources));
    const char *cache = cache_default_folder(arena);
    if (!cache)
        return error_new(TPK_NOT_FOUND, "its cache needs $XDG_CACHE_HOME or $HOME");
    const char *folder = arena_printf(arena, "%s/debug-info-1", cache);
    const char *path =
        arena_printf(arena, "%s/%s-%08lx.debug", folder, path_base(sources.library),
                     crc32_z(0, (const unsigned char *)sources.library, strlen(sources.library)));
    TRY(arena_check(arena));
    tpk_error *error = read_trailer(path, &trailer);
    bool was_damaged = error && tpk_error_code(error) == TPK_CORRUPT;
    bool is_current = !error && strcmp(trailer.sources, sources.identities) == 0;
    TRY(error_drop_unless_fatal(error));
    if (use == WRITE_ALWAYS || !is_current) {
        /* This comes first, so that a cache that cannot be written costs no time at each start. */
        TRY(check_writable(folder, arena));
        TRY(use == WRITE_NEVER ? make_contents(&sources, NULL, &trailer)
                               : make_file(&sources, folder, path, &trailer));
    }
    *ret = (struct written_info){path, trailer.function_count,
                                 *trailer.shortfall ? arena_copy(arena, trailer.shortfall) : NULL,
                                 was_damaged};
    return arena_check(arena);
}
