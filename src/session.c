#include "session.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "base/file.h"
#include "config.h"
#include "layout/cache.h"
#include "private.h"
#include "target/core.h"
#include "target/process.h"

const char *tpk_version(void)
{
    return TPK_VERSION;
}

/* Relative to our own file, so that an installation can be moved. */
static const char *installed_layouts(struct arena *arena)
{
    static const char anchor = 0;
    Dl_info self;
    if (!dladdr(&anchor, &self) || !self.dli_fname)
        return NULL;
    return arena_printf(arena, "%s/%s/layouts",
                        path_directory(arena, path_resolve(arena, self.dli_fname)),
                        TPK_DATA_FROM_LIB);
}

tpk_error *tpk_session_create(const struct tpk_callbacks *callbacks, void *context,
                              tpk_session **ret)
{
    tpk_session *session = calloc(1, sizeof(*session));
    if (!session)
        return error_no_memory();
    session->journal = EMPTY_JOURNAL;
    session->paths = (struct search_paths){
        .layouts = installed_layouts(&session->arena),
        .cache = cache_default_folder(&session->arena),
        .debug = "/usr/lib/debug",
    };
    session->python = (struct python){.target = &session->target, .paths = &session->paths};
    tpk_error *error = target_init(&session->target, callbacks, context);
    error = error ? error : arena_check(&session->arena);
    if (error)
        tpk_session_destroy(session);
    else
        *ret = session;
    return error;
}

void tpk_session_destroy(tpk_session *session)
{
    if (!session)
        return;
    tpk_session_refresh(session);
    target_deinit(&session->target);
    journal_clear(&session->journal);
    arena_free(&session->arena);
    free(session);
}

void tpk_session_refresh(tpk_session *session)
{
    python_reset(&session->python);
    framework_states_reset(session->frameworks);
    target_refresh(&session->target);
}

static tpk_error *set_core(tpk_session *session, const char *path)
{
    struct core *core = NULL;
    if (path)
        TRY(core_open(path, &core));
    core_close(session->target.core);
    session->target.core = core;
    return NULL;
}

static tpk_error *set_directory(tpk_session *session, const char **slot, const char *path)
{
    session->arena.failed = false;
    const char *copy = path ? arena_copy(&session->arena, path) : NULL;
    TRY(arena_check(&session->arena));
    *slot = copy;
    return NULL;
}

tpk_error *tpk_session_set_path(tpk_session *session, enum tpk_path which, const char *path)
{
    tpk_session_refresh(session);
    switch (which) {
    case TPK_PATH_LAYOUTS:
        return set_directory(session, &session->paths.layouts, path);
    case TPK_PATH_CACHE:
        return set_directory(session, &session->paths.cache, path);
    case TPK_PATH_DEBUG:
        return set_directory(session, &session->paths.debug, path);
    case TPK_PATH_CORE:
        return set_core(session, path);
    case TPK_PATH_SYSROOT:
        return set_directory(session, &session->target.sysroot, path);
    }
    return error_new(TPK_INVALID, "no such path");
}

struct reader session_begin_request(tpk_session *session, struct arena *arena)
{
    session->target.ahead.length = 0;
    page_cache_empty(&session->target.cache);
    python_begin_request(&session->python);
    journal_clear(&session->journal);
    if (session->target.threads_are_running && session->target.process)
        process_has_run(session->target.process);
    /* If memory ran short, what was learnt may hold empty strings in the place of real ones. */
    if (session->target.arena.failed || session->python.layout.arena.failed ||
        framework_states_have_gaps(session->frameworks))
        tpk_session_refresh(session);
    return (struct reader){&session->target, arena, &session->python, &session->paths,
                           .states = session->frameworks};
}

tpk_error *tpk_tensor_open(tpk_session *session, uint64_t address, tpk_tensor **ret)
{
    struct object object;
    struct arena *arena = tensor_arena_create();
    if (!arena)
        return error_no_memory();
    struct reader reader = session_begin_request(session, arena);
    tpk_error *error = frameworks_read_at(&reader, address, &object);
    if (error)
        arena_free(arena);
    else
        *ret = (tpk_tensor *)object.tensor;
    return error;
}

tpk_error *tpk_private_set_state(tpk_session *session, const struct tpk_state *state)
{
    struct target *target = &session->target;
    page_cache_empty(&target->cache);
    target->is_absent = state->is_absent;
    target->is_distant = state->is_distant;
    target->is_replaying = state->is_replaying;
    target->threads_are_running = state->threads_are_running;
    target->journal = state->threads_are_running ? &session->journal : NULL;
    if (target->process && process_id(target->process) == state->pid) {
        process_has_run(target->process);
        return NULL;
    }
    process_close(target->process);
    target->process = NULL;
    return state->pid ? process_open(state->pid, &target->process) : NULL;
}
