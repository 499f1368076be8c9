/* A debuggee, and what is known of each array library in it. */
#pragma once

#include "frameworks/frameworks.h"
#include "frameworks/torch/build/build.h"
#include "target/journal.h"

struct tpk_session {
    struct target target;
    struct arena arena; /* of the paths */
    struct journal journal;
    struct search_paths paths;
    struct torch_build torch;
    struct python python;
    struct library_state libraries[LIBRARY_COUNT];
};

/* Forgets what was learnt if memory ran short meanwhile: it may hold empty strings for real ones.
 */
void session_begin_request(tpk_session *session);
