#include "import/npz.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "export/npy.h"
#include "import/zip_member.h"

#define DAMAGED(...) error_new(TPK_CORRUPT, "not a valid .npz file: " __VA_ARGS__)
#define SUFFIX ".npy"

enum {
    MAX_MEMBERS = 1 << 20,
    MAX_NAME_BYTES = 1 << 27,
    MEMBERS_PER_POLL = 256,
};

static tpk_error *list_members(unzFile archive, const tpk_tensor *like, struct array *entries)
{
    unz_global_info64 directory;
    if (unzGetGlobalInfo64(archive, &directory) != UNZ_OK || directory.number_entry > MAX_MEMBERS)
        return error_new(TPK_INVALID, "it has over %d members", MAX_MEMBERS);
    /* A name's length has 16 bits. The extra byte stays 0, so the longest name is terminated. */
    AUTO_FREE char *name = calloc(UINT16_MAX + 1, 1);
    size_t name_bytes = 0;
    if (!name)
        return error_no_memory();
    for (uint64_t i = 0; i < directory.number_entry; i++) {
        if ((i + 1) % MEMBERS_PER_POLL == 0)
            TRY(target_poll(like->target, i, directory.number_entry));
        unz64_file_pos place;
        if ((i ? unzGoToNextFile(archive) : unzGoToFirstFile(archive)) != UNZ_OK ||
            unzGetCurrentFileInfo64(archive, NULL, name, UINT16_MAX, NULL, 0, NULL, 0) != UNZ_OK ||
            unzGetFilePos64(archive, &place) != UNZ_OK)
            return DAMAGED("its zip directory is damaged");
        if (!ends_with(name, SUFFIX))
            continue;
        name[strlen(name) - strlen(SUFFIX)] = '\0';
        name_bytes += strlen(name);
        if (name_bytes > MAX_NAME_BYTES)
            return error_new(TPK_INVALID, "its names take over %d MiB", MAX_NAME_BYTES >> 20);
        TRY(ARRAY_PUSH(entries, struct file_entry, .key = arena_copy(like->arena, name),
                       .offset = place.pos_in_zip_directory, .number = place.num_of_file));
    }
    return arena_check(like->arena);
}

static tpk_error *read_array(int descriptor, const struct zip_member *member,
                             const tpk_tensor *like, const tpk_tensor **ret)
{
    tpk_error *error = npy_read(descriptor, like, ret);
    if (!error)
        return NULL;
    return error_replace(error, TPK_INVALID, "'%s': %s", member->name, tpk_error_message(error));
}

/* The values of a stored member are used where they lie. Since npy_read wants a file of its own, it
 * gets a sparse stand-in of the member's size, and the result is then moved over. The stand-in
 * holds only the first chunk, which is longer than any header that npy_read accepts. */
static tpk_error *read_stored(const struct zip_member *member, const tpk_tensor *like,
                              const tpk_tensor **ret)
{
    AUTO_OUTPUT stand_in = {memfd_create("npy", MFD_CLOEXEC), .path = "a temporary file"};
    if (stand_in.descriptor < 0 || ftruncate(stand_in.descriptor, (off_t)member->size) != 0)
        return error_from_errno("cannot write %s", stand_in.path);
    TRY(zip_member_unpack(member, like->target, &stand_in));
    const tpk_tensor *array = NULL;
    TRY(read_array(stand_in.descriptor, member, like, &array));
    tpk_tensor *moved = ARENA_NEW(like->arena, tpk_tensor, 1);
    if (!moved)
        return error_no_memory();
    *moved = *array;
    moved->descriptor = member->descriptor;
    moved->data += member->start;
    *ret = moved;
    return NULL;
}

/* Opens a file under $TMPDIR that has no name, and so vanishes when it is closed. */
static tpk_error *open_temporary(struct output *output, uint64_t size)
{
    const char *directory = getenv("TMPDIR");
    directory = directory && *directory ? directory : "/tmp";
    output->path = arena_printf(&output->arena, "a temporary file in %s ($TMPDIR)", directory);
    AUTO_TEXT name = {0};
    text_printf(&name, "%s/tensorpeek-XXXXXX", directory);
    TRY(text_check(&name));
    TRY(arena_check(&output->arena));
    output->descriptor = mkostemp(name.data, O_CLOEXEC);
    if (output->descriptor < 0 || unlink(name.data) != 0)
        return error_from_errno("cannot write %s", output->path);
    struct statvfs disk;
    if (fstatvfs(output->descriptor, &disk) == 0 && disk.f_blocks && disk.f_frsize &&
        size / disk.f_frsize > disk.f_bavail)
        return error_new(TPK_SYSTEM, "cannot write %s: no space on the disk for %ju bytes",
                         output->path, (uintmax_t)size);
    return NULL;
}

static tpk_error *read_deflated(const struct zip_member *member, int *descriptor,
                                const tpk_tensor *like, const tpk_tensor **ret)
{
    AUTO_OUTPUT copy = OUTPUT_CLOSED;
    TRY(open_temporary(&copy, member->size));
    TRY(zip_member_unpack(member, like->target, &copy));
    close(*descriptor);
    *descriptor = copy.descriptor;
    copy.descriptor = -1;
    return read_array(*descriptor, member, like, ret);
}

/* Gives NULL for an archive with no members. */
static tpk_error *open_archive(struct zip_source *source, unzFile *ret)
{
    struct stat status;
    if (fstat(source->descriptor, &status) != 0)
        return error_from_errno("its size is unknown");
    source->size = (uint64_t)status.st_size;
    errno = 0;
    *ret = zip_source_open(source);
    /* Minizip does not tell a failed allocation from a damaged archive. */
    if (errno == ENOMEM)
        return error_no_memory();
    /* An archive with no members is only its closing record, which minizip cannot open. */
    char start[4];
    if (*ret ||
        (file_read_at(source->descriptor, 0, start, sizeof(start)) && !memcmp(start, "PK\5\6", 4)))
        return NULL;
    return DAMAGED("it is cut short, or is not a zip archive");
}

tpk_error *npz_list(int descriptor, const tpk_tensor *like, struct array *entries)
{
    struct zip_source source = {.descriptor = descriptor};
    CLEANUP(zip_close_indirect) unzFile archive = NULL;
    TRY(open_archive(&source, &archive));
    return archive ? list_members(archive, like, entries) : NULL;
}

tpk_error *npz_read_entry(int *descriptor, const struct file_entry *entry, const tpk_tensor *like,
                          const tpk_tensor **ret)
{
    struct zip_source source = {.descriptor = *descriptor};
    CLEANUP(zip_close_indirect) unzFile archive = NULL;
    TRY(open_archive(&source, &archive));
    if (!archive ||
        unzGoToFilePos64(archive, &(unz64_file_pos){entry->offset, entry->number}) != UNZ_OK)
        return DAMAGED("its zip directory is damaged");
    struct zip_member member = {0};
    TRY(zip_member_locate(archive, &source, arena_printf(like->arena, "%.200s", entry->key),
                          &member));
    return member.is_deflated ? read_deflated(&member, descriptor, like, ret)
                              : read_stored(&member, like, ret);
}

tpk_error *npz_read(int *descriptor, struct key_search *search, const tpk_tensor *like,
                    const tpk_tensor **ret)
{
    AUTO_ARRAY entries = {0};
    struct file_entry chosen = {.key = ""};
    TRY(npz_list(*descriptor, like, &entries));
    FOR_EACH (struct file_entry, entry, &entries)
        if (key_search_offer(search, entry->key))
            chosen = *entry;
    TRY(key_search_finish(search));
    return npz_read_entry(descriptor, &chosen, like, ret);
}
