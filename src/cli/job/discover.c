#include "cli/job/discover.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/debuggee.h"

enum {
    MAX_PROC_FILE = 1 << 28,
    MAX_DEPTH = 256,
};

/* These are sorted, so that the children of one process lie together. */
struct kinship {
    uint64_t parent_and_child; /* in the upper and in the lower half */
};

struct search {
    struct arena *arena;
    struct array kinships, *found;
    bool only_own; /* other users' processes are passed over */
};

static tpk_error *read_proc(int pid, const char *name, struct text *ret)
{
    AUTO_ARENA arena = {0};
    return file_read(arena_printf(&arena, "/proc/%d/%s", pid, name), MAX_PROC_FILE, ret);
}

static tpk_error *list_processes(struct array *kinships)
{
    DIR *listing = opendir("/proc");
    if (!listing)
        return error_from_errno("/proc");
    tpk_error *error = NULL;
    for (const struct dirent *entry; !error && (entry = readdir(listing));) {
        AUTO_TEXT status = {0};
        int pid = (int)strtol(entry->d_name, NULL, 10);
        error = pid > 0 ? error_drop_unless_fatal(read_proc(pid, "status", &status)) : NULL;
        const char *parent = strstr(text_string(&status), "\nPPid:");
        if (!error && parent)
            error = ARRAY_PUSH(kinships, struct kinship,
                               (uint64_t)strtoull(parent + strlen("\nPPid:"), NULL, 10) << 32 |
                                   (uint64_t)pid);
    }
    closedir(listing);
    ARRAY_SORT(kinships, struct kinship);
    return error;
}

static const char *find_in_environ(const void *context, const char *name)
{
    const struct text *all = context;
    for (size_t at = 0; at < all->length; at += strlen(all->data + at) + 1)
        if (starts_with(all->data + at, name) && all->data[at + strlen(name)] == '=')
            return all->data + at + strlen(name) + 1;
    return NULL;
}

struct look {
    struct identity identity;
    bool has_torch, is_closed; /* the second if we may not read its memory */
};

static tpk_error *look_at(struct search *search, int pid, struct look *ret)
{
    AUTO_TEXT maps = {0};
    AUTO_TEXT environment = {0};
    AUTO_DEBUGGEE debuggee = {.pid = pid};
    struct stat folder;
    *ret = (struct look){.identity = {NO_RANK, .job = ""}};
    if (pid == 0 || stat(arena_printf(search->arena, "/proc/%d", pid), &folder) != 0 ||
        (search->only_own && folder.st_uid != geteuid()))
        return NULL;
    tpk_error *error = read_proc(pid, "maps", &maps);
    ret->is_closed = error && tpk_error_code(error) == TPK_SYSTEM && !search->only_own;
    TRY(error_drop_unless_fatal(error));
    if (!(ret->has_torch = strstr(text_string(&maps), "/libc10.so")))
        return NULL;
    TRY(error_drop_unless_fatal(read_proc(pid, "environ", &environment)));
    ret->identity = identity_from_environment(find_in_environ, &environment, search->arena);
    error = debuggee_open(&debuggee);
    ret->is_closed = error && tpk_error_code(error) == TPK_SYSTEM;
    return error_drop_unless_fatal(
        error ? error : read_identity(debuggee.session, search->arena, &ret->identity));
}

static bool has_same_number(const struct identity *a, const struct identity *b)
{
    return a->rank != NO_RANK && a->rank == b->rank && a->size == b->size;
}

/* A process with a process group is a rank. Its children are its workers, unless they have another
 * number in that group, as under Lightning. One without may be a launcher, a worker, or a rank that
 * has yet to join. It is the last if it has started no rank, and its environment gives it a number
 * that it has not inherited from another user of PyTorch. */
static tpk_error *visit(struct search *search, int pid, const struct identity *inherited, int depth)
{
    struct look look;
    TRY(look_at(search, pid, &look));
    const struct identity *own = &look.identity;
    bool is_under_rank = inherited && inherited->has_group,
         is_inherited = inherited && has_same_number(inherited, own),
         has_joined =
             own->has_group && (!is_under_rank || (!is_inherited && own->size == inherited->size));
    if (has_joined)
        TRY(ARRAY_PUSH(search->found, struct found_rank, pid, *own));
    size_t before = search->found->count;
    const struct kinship *all = search->kinships.items,
                         *first = last_at_most(all, search->kinships.count, sizeof(*all),
                                               (uint64_t)pid << 32);
    for (size_t i = first ? (size_t)(first - all) + 1 : 0;
         depth < MAX_DEPTH && i < search->kinships.count &&
         all[i].parent_and_child >> 32 == (uint64_t)pid;
         i++)
        TRY(visit(search, (int)(uint32_t)all[i].parent_and_child,
                  has_joined || (look.has_torch && !is_under_rank) ? own : inherited, depth + 1));
    bool is_yet_to_join = !own->has_group && !is_under_rank &&
                          (own->rank != NO_RANK ? !is_inherited : look.is_closed);
    return is_yet_to_join && search->found->count == before
               ? ARRAY_PUSH(search->found, struct found_rank, pid, *own)
               : NULL;
}

static int parent_of(const struct search *search, int pid)
{
    FOR_EACH (struct kinship, kinship, &search->kinships)
        if ((uint32_t)kinship->parent_and_child == (uint32_t)pid)
            return (int)(kinship->parent_and_child >> 32);
    return 0;
}

/* `pgrep` also gives a rank's workers, which have its number. Each stands for that rank. */
static tpk_error *climb_from_worker(struct search *search, int *pid)
{
    struct look own, above;
    TRY(look_at(search, *pid, &own));
    for (int depth = 0; own.has_torch && depth < MAX_DEPTH; depth++) {
        int parent = parent_of(search, *pid);
        TRY(look_at(search, parent, &above));
        if (!has_same_number(&own.identity, &above.identity) ||
            (own.identity.has_group && !above.identity.has_group))
            break;
        *pid = parent;
        own = above;
    }
    return NULL;
}

tpk_error *discover_ranks(int pid, struct arena *arena, struct array *found)
{
    struct search search = {arena, .found = found, .only_own = pid == 0 && geteuid() != 0};
    tpk_error *error = list_processes(&search.kinships);
    error = error ? error : climb_from_worker(&search, &pid);
    error = error ? error : visit(&search, pid, NULL, 0);
    array_free(&search.kinships);
    return error;
}
