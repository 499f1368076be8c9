#include "request.h"

#include <string.h>

#include "frameworks/containers.h"
#include "object/tree.h"
#include "session.h"
#include "tensor/slice.h"

#define THREADS_ARE_RUNNING "threads are running"

void request_begin(struct request *request, tpk_session *session)
{
    request->arena = (struct arena){0};
    request->reader = session_begin_request(session, &request->arena);
}

void request_end(struct request *request)
{
    arena_free(&request->arena);
}

/* A running thread may have assigned to the variable since the debugger read it. Reading it again
 * also puts it among the reads that are confirmed at the end. */
static tpk_error *check_variable(struct target *target, const struct tpk_node *node)
{
    uint64_t pointer = node->address;
    if (target->threads_are_running && node->detail)
        TRY(target_read_word(target, node->detail, &pointer));
    return pointer == node->address ? NULL : error_changed_while_read();
}

static tpk_error *read_root(const struct reader *reader, const struct tpk_node *node,
                            struct object *ret)
{
    struct lent value = {.name = "", .address = node->address};
    switch (node->root) {
    case TPK_ROOT_TYPED:
        value.type = node->detail;
        TRY(reader_find(reader, value, "", &value));
        return reader_read_any(reader, value, ret);
    case TPK_ROOT_OF_CLASS:
        value.name = node->class_name;
        TRY(check_variable(reader->target, node));
        return reader_read_any(reader, value, ret);
    case TPK_ROOT_PARAMETER:
        return frameworks_read_parameter(reader, node->class_name, node->address, ret);
    case TPK_ROOT_INTEGERS:
        return read_long_list(reader, node->address, node->detail, ret);
    default:
        return frameworks_read_at(reader, node->address, ret);
    }
}

static tpk_error *read_node(struct request *request, const struct tpk_node *node,
                            struct object *ret)
{
    TRY(read_root(&request->reader, node, ret));
    for (size_t i = 0; i < node->depth; i++)
        TRY(tree_step(ret, node->steps[i]));
    if (node->slice && ret->form != OBJECT_TENSOR)
        return error_new(TPK_INVALID, "only a tensor can be sliced");
    if (node->slice)
        TRY(tensor_slice(ret->tensor, node->slice, &ret->tensor));
    return arena_check(&request->arena);
}

tpk_error *request_resolve(struct request *request, const struct tpk_node *node, struct object *ret)
{
    return request_blame(request, read_node(request, node, ret));
}

tpk_error *request_answer(const struct request *request, struct text *text, char **ret)
{
    TRY(arena_check(&request->arena));
    TRY(target_confirm_reads(request->reader.target));
    return text_take(text, ret);
}

tpk_error *request_blame(const struct request *request, tpk_error *error)
{
    if (!error || error_is_fatal(error) || !request->reader.target->threads_are_running ||
        strstr(tpk_error_message(error), THREADS_ARE_RUNNING))
        return error;
    tpk_error *changed = target_confirm_reads(request->reader.target);
    if (changed) {
        tpk_error_free(error);
        return changed;
    }
    /* The debugger may have followed a pointer that a thread has replaced since. */
    enum tpk_code code = tpk_error_code(error);
    return code == TPK_CORRUPT || code == TPK_UNREADABLE
               ? error_replace(error, code, "%s (" THREADS_ARE_RUNNING ")",
                               tpk_error_message(error))
               : error;
}
