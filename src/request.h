/* One call into the library. All that it decodes lives in its arena, and is freed when it returns.
 */
#pragma once

#include "frameworks/frameworks.h"
#include "private.h"

struct request {
    struct arena arena;
    struct reader reader;
};

void request_begin(struct request *request, tpk_session *session);
void request_end(struct request *request);
/* Declares and begins a request, which ends with its scope. */
#define REQUEST(name, session)                \
    CLEANUP(request_end) struct request name; \
    request_begin(&(name), session)

/* Reads the object that a node stands for. */
tpk_error *request_resolve(struct request *request, const struct tpk_node *node,
                           struct object *ret);

/* Hands the text to the caller. Fails instead if memory ran short on the way, which may have left
 * holes in it, or if a running thread has changed what was read. */
tpk_error *request_answer(const struct request *request, struct text *text, char **ret);

/* Passes an error on. If a running thread has changed what was read, gives that as the cause
 * instead. If one only could have, says that threads are running. */
tpk_error *request_blame(const struct request *request, tpk_error *error);
