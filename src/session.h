/* A debuggee, and what is known of each array library in it. */
#pragma once

#include "torch/build.h"
#include "python/python.h"

struct tpk_session {
    struct target target;
    struct arena arena; /* of the paths */
    struct search_paths paths;
    struct torch_build torch;
    struct python python;
};

/* Forgets what was learnt if memory ran short meanwhile: it may hold empty strings for real ones.
 */
void session_begin_request(tpk_session *session);
