/* A debuggee, and what is known of each framework in it. */
#pragma once

#include "frameworks/frameworks.h"
#include "target/journal.h"

struct tpk_session {
    struct target target;
    struct journal journal;
    struct arena arena; /* of the paths */
    struct search_paths paths;
    struct python python;
    struct framework_state frameworks[FRAMEWORK_COUNT];
};

/* Drops what may be kept only within one request, and gives a reader that allocates in the arena.
 */
struct reader session_begin_request(tpk_session *session, struct arena *arena);
