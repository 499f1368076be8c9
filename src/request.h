/* One call into the library: all that it decodes is freed when it returns. */
#pragma once

#include "frameworks/torch/tensor/decode.h"
#include "object/object.h"
#include "private.h"

struct request {
    tpk_session *session;
    struct arena arena;
    struct reader reader;
    struct decoder decoder;
    int files[2]; /* that its tensors are in */
};

void request_begin(struct request *request, tpk_session *session);
void request_end(struct request *request);
#define REQUEST(name, session)                \
    CLEANUP(request_end) struct request name; \
    request_begin(&(name), session)

tpk_error *request_resolve(struct request *request, const struct tpk_node *node,
                           struct object *ret);
/* Fails for a node that is no tensor. */
tpk_error *request_tensor(struct request *request, const struct tpk_node *node,
                          const tpk_tensor **ret);

/* Hands the text over, unless memory ran short on the way: it may then have holes. */
tpk_error *request_answer(const struct request *request, struct text *text, char **ret);
