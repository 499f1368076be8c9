/* Which of a debugger's C frames runs each Python frame of a thread. */
#pragma once

#include "cpython/threads.h"
#include "private.h"

struct placing {
    const struct python_thread *thread; /* NULL if the thread runs no Python code */
    const char *problem;                /* a sentence on frames that are missing; or NULL */

    /* For each of the innermost `placed` Python frames, the level of the C frame that runs it. The
     * levels never decrease. The place of the other Python frames is unknown. */
    const size_t *levels;
    size_t placed;
    /* How many of the C frames would get no further Python frame if more of the stack were given.
     */
    size_t settled;
};

/* The result lives in the arena. It is empty if the debuggee has no Python that is running. */
tpk_error *place_python_frames(struct python *python, struct arena *arena,
                               const struct tpk_outline *outline, struct placing *ret);
