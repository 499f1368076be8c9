#include "base/workers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

enum {
    MAX_THREADS = 64,
    DEFAULT_MAX_THREADS = 16,
};

struct assignment {
    job_runner *run;
    void *job;
};

static void *work(void *context)
{
    const struct assignment *assignment = context;
    tpk_error_free(assignment->run(assignment->job, true));
    return NULL;
}

tpk_error *run_on_threads(job_runner *run, void *job, int threads, int64_t tasks)
{
    cpu_set_t allowed;
    if (threads <= 0 && sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
        threads =
            CPU_COUNT(&allowed) < DEFAULT_MAX_THREADS ? CPU_COUNT(&allowed) : DEFAULT_MAX_THREADS;
    struct assignment assignment = {run, job};
    pthread_t workers[MAX_THREADS - 1];
    size_t started = 0;
    /* Workers inherit this mask. They must block every signal, or they could take one that the
     * debugger is waiting for. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (started < COUNT(workers) && (int)started + 1 < threads && (int)started + 1 < tasks &&
           pthread_create(&workers[started], NULL, work, &assignment) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    tpk_error *error = run(job, false);
    while (started > 0)
        pthread_join(workers[--started], NULL);
    return error;
}
