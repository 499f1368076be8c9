#include "target/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "target/core.h"

/* The bits of a page's entry in /proc/PID/pagemap. */
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_OF_A_FILE (UINT64_C(1) << 61)
#define PAGE_IS_EXCLUSIVE (UINT64_C(1) << 56)

enum {
    MAX_PROC_FILE = 1 << 28,
    PAGES_AT_ONCE = 512,
};

enum page_state {
    PAGE_OWN,    /* in memory, and no copy is made if it is pinned */
    PAGE_SHARED, /* copy-on-write, swapped out, or in an unknown state */
    PAGE_ABSENT, /* not in the process's page tables */
};

/* What has been learnt about the absent pages of a region. */
struct region_notes {
    bool file_was_sought;
    const char *file;
    atomic_bool reads_as_zeros;
};

struct process {
    int pid;
    int memory, page_map; /* descriptors, or -1 */
    size_t page_size;

    pthread_mutex_t lock; /* guards what follows, which any thread may fill in */
    struct arena arena;
    struct array regions;
    struct region_notes *notes; /* one per region; NULL until the regions are listed */
};

static int open_in_proc(const struct process *process, const char *name)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", process->pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void forget_regions(struct process *process)
{
    array_free(&process->regions);
    arena_free(&process->arena);
    process->notes = NULL;
}

static void release(struct process *process)
{
    close_indirect(&process->memory);
    close_indirect(&process->page_map);
    forget_regions(process);
}

void process_has_run(struct process *process)
{
    release(process);
    process->memory = open_in_proc(process, "mem");
    process->page_map = open_in_proc(process, "pagemap");
}

tpk_error *process_open(int pid, struct process **ret)
{
    struct process *process = malloc(sizeof(*process));
    if (!process)
        return error_no_memory();
    *process = (struct process){pid, -1, -1, (size_t)sysconf(_SC_PAGESIZE),
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    process_has_run(process);
    *ret = process;
    return NULL;
}

void process_close(struct process *process)
{
    if (process)
        release(process);
    free(process);
}

int process_id(const struct process *process)
{
    return process->pid;
}

uint64_t process_entry_point(const struct process *process)
{
    char vector[4096];
    AUTO_CLOSE int descriptor = open_in_proc(process, "auxv");
    ssize_t length = descriptor < 0 ? -1 : read(descriptor, vector, sizeof(vector));
    return length > 0 ? auxv_entry_point(vector, (size_t)length) : 0;
}

static tpk_error *parse_proc_file(struct process *process, const char *name)
{
    AUTO_TEXT text = {0};
    process->regions.count = 0;
    TRY(file_read(arena_printf(&process->arena, "/proc/%d/%s", process->pid, name), MAX_PROC_FILE,
                  &text));
    return text.length ? maps_parse(text.data, &process->arena, &process->regions) : NULL;
}

static tpk_error *list_regions(struct process *process)
{
    TRY(parse_proc_file(process, "maps"));
    bool any_is_vast = false;
    FOR_EACH (struct region, region, &process->regions)
        any_is_vast |= region->writable && region->end - region->start >= VAST_MAPPING;
    /* smaps is slow, so it is read only where its flags matter. */
    if (any_is_vast)
        TRY(parse_proc_file(process, "smaps"));
    process->notes = ARENA_NEW(&process->arena, struct region_notes, process->regions.count);
    return arena_check(&process->arena);
}

tpk_error *process_regions(struct process *process, const struct array **ret)
{
    pthread_mutex_lock(&process->lock);
    tpk_error *error = process->notes ? NULL : list_regions(process);
    if (error)
        forget_regions(process);
    pthread_mutex_unlock(&process->lock);
    *ret = &process->regions;
    return error;
}

static struct region_notes *notes_of(const struct process *process, const struct region *region)
{
    return process->notes + (region - (const struct region *)process->regions.items);
}

static bool is_file_of(const char *path, const struct region *region)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == region->inode &&
           access(path, R_OK) == 0;
}

/* A deleted file, such as a DataLoader's shared memory, can be reached through a descriptor that
 * the process still has. */
static const char *find_open_file(struct process *process, const struct region *region)
{
    char path[64 + sizeof(((struct dirent *)NULL)->d_name)], target[4096];
    snprintf(path, sizeof(path), "/proc/%d/fd", process->pid);
    DIR *listing = opendir(path);
    const char *found = NULL;
    for (const struct dirent *entry; listing && !found && (entry = readdir(listing));) {
        snprintf(path, sizeof(path), "/proc/%d/fd/%s", process->pid, entry->d_name);
        ssize_t length = readlink(path, target, sizeof(target) - 1);
        target[length < 0 ? 0 : length] = '\0';
        if (strcmp(target, region->name) == 0 && is_file_of(path, region))
            found = arena_copy(&process->arena, path);
    }
    if (listing)
        closedir(listing);
    return found;
}

static const char *find_file(struct process *process, const struct region *region)
{
    /* Only a privileged user may follow the links in map_files. */
    const char *link = arena_printf(&process->arena, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                    process->pid, region->start, region->end);
    if (is_file_of(link, region))
        return link;
    if (ends_with(region->name, DELETED_SUFFIX))
        return find_open_file(process, region);
    const char *path = arena_printf(&process->arena, "/proc/%d/root%s", process->pid, region->name);
    return is_file_of(path, region) ? path : NULL;
}

const char *process_file_of(struct process *process, const struct region *region)
{
    struct region_notes *notes = notes_of(process, region);
    pthread_mutex_lock(&process->lock);
    if (!notes->file_was_sought)
        notes->file = find_file(process, region);
    notes->file_was_sought = true;
    pthread_mutex_unlock(&process->lock);
    return notes->file;
}

/* An absent page of a mapped file holds what the file does. Reading the file instead keeps the page
 * out of the process, and leaves a hole in shared memory unallocated. */
static bool read_mapped_file(struct process *process, const struct region *region, uint64_t address,
                             void *buffer, size_t length)
{
    const char *path = process_file_of(process, region);
    AUTO_CLOSE int descriptor = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    return descriptor >= 0 &&
           file_read_at(descriptor, region->offset + (address - region->start), buffer, length);
}

/* An absent page of anonymous memory is zeros, unless a userfaultfd handler is to supply it. In
 * that case /proc/PID/mem refuses it, so reading one byte of the region settles the matter. */
static bool read_untouched(struct process *process, const struct region *region, uint64_t address,
                           void *buffer, size_t length)
{
    struct region_notes *notes = notes_of(process, region);
    bool is_supplied_by_kernel = starts_with(region->name, "[v"); /* [vdso], [vvar] */
    if (is_supplied_by_kernel ||
        !(notes->reads_as_zeros || file_read_at(process->memory, address, buffer, 1)))
        return false;
    notes->reads_as_zeros = true;
    memset(buffer, 0, length);
    return true;
}

static bool read_by_region(struct process *process, enum page_state state, uint64_t address,
                           char *buffer, size_t length)
{
    const struct array *regions;
    tpk_error *error = process_regions(process, &regions);
    bool listed = !error;
    tpk_error_free(error);
    for (size_t piece; length > 0; address += piece, buffer += piece, length -= piece) {
        const struct region *region = listed ? region_ending_after(regions, address) : NULL;
        if (!region || region->start > address || !region->accessible)
            return false;
        piece = region->end - address < length ? region->end - address : length;
        bool is_read = state == PAGE_ABSENT &&
                       (region->inode ? read_mapped_file(process, region, address, buffer, piece)
                                      : read_untouched(process, region, address, buffer, piece));
        if (!is_read && !file_read_at(process->memory, address, buffer, piece))
            return false;
    }
    return true;
}

static bool read_pages(struct process *process, enum page_state state, uint64_t address,
                       void *buffer, size_t length)
{
    struct iovec local = {buffer, length}, remote = {(void *)address, length};
    return state == PAGE_OWN
               ? process_vm_readv(process->pid, &local, 1, &remote, 1, 0) == (ssize_t)length
               : read_by_region(process, state, address, buffer, length);
}

static enum page_state state_of(uint64_t entry)
{
    if (entry & PAGE_IS_PRESENT)
        return entry & (PAGE_IS_EXCLUSIVE | PAGE_IS_OF_A_FILE) ? PAGE_OWN : PAGE_SHARED;
    return entry & PAGE_IS_SWAPPED ? PAGE_SHARED : PAGE_ABSENT;
}

/* Reads the entries of the pages that hold the bytes, or of the first PAGES_AT_ONCE. Returns how
 * many, or 0 if the kernel does not tell. */
static size_t read_page_map(const struct process *process, uint64_t address, size_t length,
                            uint64_t entries[PAGES_AT_ONCE])
{
    uint64_t first = address / process->page_size,
             count = (address + length - 1) / process->page_size + 1 - first;
    count = count < PAGES_AT_ONCE ? count : PAGES_AT_ONCE;
    return file_read_at(process->page_map, first * sizeof(*entries), entries,
                        count * sizeof(*entries))
               ? count
               : 0;
}

bool process_read_values(struct process *process, uint64_t address, void *buffer, size_t length)
{
    if (address + length < address)
        return false;
    char *rest = buffer;
    while (length > 0) {
        uint64_t entries[PAGES_AT_ONCE];
        size_t count = read_page_map(process, address, length, entries);
        if (count == 0)
            return read_pages(process, PAGE_SHARED, address, rest, length);
        for (size_t first = 0, end = 0; first < count; first = end) {
            enum page_state state = state_of(entries[first]);
            while (end < count && state_of(entries[end]) == state)
                end++;
            size_t run = (end - first) * process->page_size - address % process->page_size;
            run = run < length ? run : length;
            if (!read_pages(process, state, address, rest, run))
                return false;
            address += run;
            rest += run;
            length -= run;
        }
    }
    return true;
}

bool process_read_struct(struct process *process, uint64_t address, void *buffer, size_t length)
{
    return length > process->page_size ? process_read_values(process, address, buffer, length)
                                       : file_read_at(process->memory, address, buffer, length);
}

bool process_never_touched(const struct process *process, uint64_t address, size_t length)
{
    uint64_t entries[PAGES_AT_ONCE];
    size_t count = read_page_map(process, address, length, entries);
    for (size_t i = 0; i < count; i++)
        if (state_of(entries[i]) != PAGE_ABSENT)
            return false;
    return count > 0;
}

struct timespec process_start_time(const struct process *process)
{
    enum {
        FIELDS_BEFORE_START = 20, /* in /proc/PID/stat, after the name in brackets */
        MAX_STATUS = 4096,
        NANOSECONDS = 1000000000,
    };
    AUTO_ARENA arena = {0};
    AUTO_TEXT status = {0};
    struct timespec now, since_boot;
    tpk_error_free(
        file_read(arena_printf(&arena, "/proc/%d/stat", process_id(process)), MAX_STATUS, &status));
    const char *field = strrchr(text_string(&status), ')');
    for (int i = 0; field && i < FIELDS_BEFORE_START; i++)
        field = strchr(field + 1, ' ');
    if (!field || clock_gettime(CLOCK_BOOTTIME, &since_boot) || clock_gettime(CLOCK_REALTIME, &now))
        return (struct timespec){0};
    int64_t start = (now.tv_sec - since_boot.tv_sec) * NANOSECONDS + now.tv_nsec -
                    since_boot.tv_nsec +
                    (strtoll(field, NULL, 10) + 1) * (NANOSECONDS / sysconf(_SC_CLK_TCK));
    return (struct timespec){start / NANOSECONDS, start % NANOSECONDS};
}
