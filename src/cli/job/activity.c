#include "cli/job/activity.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "cli/freeze.h"

enum {
    MAX_PROC_FILE = 1 << 16,
    WATCH_NANOSECONDS = 250000000,
    FIELDS_BEFORE_TIMES = 12, /* in `stat`, from the end of the name */
    /* To be stopped and to go back to sleep costs a thread no more than this. */
    IDLE_SLEEPS = 3,
    IDLE_TICKS = 2,
};

struct counters {
    uint64_t sleeps, ticks;
};

struct watched {
    int pid;
    json_t *facts;
    struct counters before;
};

/* Gives zeros for a process that has ended. */
static struct counters read_counters(int pid)
{
    AUTO_ARENA arena = {0};
    AUTO_TEXT stat = {0};
    const char *thread = arena_printf(&arena, "/proc/%d/task/%d", pid, pid);
    long sleeps =
        proc_number(arena_printf(&arena, "%s/status", thread), "\nvoluntary_ctxt_switches:");
    struct counters counters = {.sleeps = sleeps < 0 ? 0 : (uint64_t)sleeps};
    tpk_error_free(file_read(arena_printf(&arena, "%s/stat", thread), MAX_PROC_FILE, &stat));
    const char *field = strrchr(text_string(&stat), ')');
    for (int i = 0; field && i < FIELDS_BEFORE_TIMES; i++)
        field = strchr(field + 1, ' ');
    if (field) {
        char *system_time;
        counters.ticks = strtoull(field, &system_time, 10);
        counters.ticks += strtoull(system_time, NULL, 10);
    }
    return counters;
}

tpk_error *activity_begin(struct array *watched, const struct records *records, int pid)
{
    const struct record_of_rank *all = records->ranks.items;
    return ARRAY_PUSH(watched, struct watched, pid, all[records->ranks.count - 1].facts,
                      read_counters(pid));
}

/* A rank that hangs in a collective never wakes. One that hangs elsewhere may poll, as a data
 * loader and init_process_group do, so only its use of the processor counts. */
tpk_error *activity_end(const struct array *watched)
{
    if (watched->count)
        nanosleep(&(struct timespec){.tv_nsec = WATCH_NANOSECONDS}, NULL);
    FOR_EACH (struct watched, rank, watched) {
        const json_t *call = json_object_get(rank->facts, "collective");
        struct counters now = read_counters(rank->pid);
        bool has_worked = now.ticks > rank->before.ticks + IDLE_TICKS,
             has_woken = now.sleeps > rank->before.sleeps + IDLE_SLEEPS,
             should_sleep = json_is_object(call) &&
                            strcmp(text_in(call, "operation"), "init_process_group") != 0;
        if (json_object_set_new(rank->facts, "kept_running",
                                json_boolean(has_worked || (has_woken && should_sleep))))
            return error_no_memory();
    }
    return NULL;
}
