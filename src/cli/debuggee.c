#include "cli/debuggee.h"

#include <sys/stat.h>

#include "base/file.h"
#include "cli/cli.h"
#include "cli/process.h"
#include "private.h"
#include "target/core.h"
#include "target/target.h"

enum {
    MAX_MAPS_FILE = 1 << 28,
};

/* The library reads a process or a core itself, and asks only when that has failed. */
static void refuse_read(void *context, int space, uint64_t address, void *buffer, size_t length,
                        enum tpk_origin *origin, enum tpk_answer *answer)
{
    (void)context, (void)space, (void)address, (void)buffer, (void)length;
    *origin = TPK_FROM_NOWHERE;
    *answer = TPK_NO;
}

/* Given no module, the library finds them among the mapped files. */
static void give_no_module(void *context, size_t index, struct tpk_module *module,
                           enum tpk_answer *answer)
{
    (void)context, (void)index, (void)module;
    *answer = TPK_NO;
}

static void poll(void *context, uint64_t done, uint64_t total, enum tpk_answer *answer)
{
    (void)total;
    if (done == READING_IS_OVER)
        freeze_end(&((struct debuggee *)context)->freeze);
    *answer = was_interrupted() ? TPK_NO : TPK_YES;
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

static tpk_error *check_access(struct debuggee *debuggee)
{
    struct arena *arena = &debuggee->arena;
    AUTO_TEXT maps = {0};
    AUTO_CLOSE int memory = -1;
    tpk_error *error =
        file_read(arena_printf(arena, "/proc/%d/maps", debuggee->pid), MAX_MAPS_FILE, &maps);
    if (!error && !maps.length)
        return error_new(TPK_NOT_FOUND, "process %d has ended, or has no memory", debuggee->pid);
    /* Opening this takes the same right as tracing, and stops nothing. */
    error = error ? error : file_open(arena_printf(arena, "/proc/%d/mem", debuggee->pid), &memory);
    return error ? error_replace(error, TPK_SYSTEM, "%s", why_not_traceable(debuggee->pid, arena))
                 : NULL;
}

static tpk_error *open_process(struct debuggee *debuggee)
{
    TRY(check_access(debuggee));
    if (!debuggee->sysroot)
        debuggee->sysroot = root_of(debuggee);
    return tpk_private_set_state(debuggee->session, &(struct tpk_state){.pid = debuggee->pid});
}

static tpk_error *open_core(struct debuggee *debuggee)
{
    struct core *core = NULL;
    tpk_error *error = core_open(debuggee->core, &core);
    if (error)
        return error_replace(error, TPK_CORRUPT, "%s", tpk_error_message(error));
    if (!core->file_count)
        error = error_new(TPK_CORRUPT, "%s does not name its libraries%s", debuggee->core,
                          core->truncated ? ": it was cut short, and gcore writes them last" : "");
    core_close(core);
    return error ? error : tpk_session_set_path(debuggee->session, TPK_PATH_CORE, debuggee->core);
}

tpk_error *debuggee_open(struct debuggee *debuggee)
{
    static const struct tpk_callbacks callbacks = {sizeof(callbacks), refuse_read, give_no_module,
                                                   .poll = poll};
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
    /* It has run since it was opened. */
    return tpk_private_set_state(debuggee->session, &(struct tpk_state){.pid = debuggee->pid});
}

void debuggee_close(struct debuggee *debuggee)
{
    freeze_end(&debuggee->freeze);
    tpk_session_destroy(debuggee->session);
    arena_free(&debuggee->arena);
    *debuggee = (struct debuggee){0};
}
