#include "request.h"

#include "object/tree.h"
#include "session.h"
#include "torch/companions.h"
#include "torch/open.h"

void request_begin(struct request *request, tpk_session *session)
{
    session_recover(session);
    *request = (struct request){.session = session};
    request->decoder = (struct decoder){.build = &session->torch,
                                        .target = &session->target,
                                        .layout = &session->torch.layout,
                                        .arena = &request->arena};
}

void request_end(struct request *request)
{
    arena_free(&request->arena);
}

static tpk_error *read_root(struct decoder *decoder, const struct tpk_node *node,
                            struct object *ret)
{
    uint64_t impl = node->address;
    struct lent value = {.type = node->detail, .name = "", .address = node->address};
    struct span items;
    switch (node->root) {
    case TPK_ROOT_ADDRESS:
        TRY(torch_find_impl(decoder, node->address, &impl));
        return read_impl(decoder, impl, ret);
    case TPK_ROOT_TYPED:
        TRY(lent_find(decoder->target, decoder->arena, value, "", &value));
        return companion_read(decoder, value, ret);
    case TPK_ROOT_INTEGERS:
        TRY(span_make(node->address, node->detail, sizeof(int64_t), &items));
        return list_object(decoder, "", items, sizeof(int64_t), read_long, ret);
    default:
        return read_impl(decoder, impl, ret);
    }
}

tpk_error *request_resolve(struct request *request, const struct tpk_node *node, struct object *ret)
{
    TRY(read_root(&request->decoder, node, ret));
    for (size_t i = 0; i < node->depth; i++)
        TRY(tree_step(ret, node->steps[i]));
    return arena_check(&request->arena);
}

tpk_error *request_tensor(struct request *request, const struct tpk_node *node,
                          const tpk_tensor **ret)
{
    struct object object;
    TRY(request_resolve(request, node, &object));
    if (object.form != OBJECT_TENSOR)
        return error_new(TPK_INVALID, "%s is not a tensor",
                         object.is_plain ? "a list" : object.text);
    *ret = object.tensor;
    return NULL;
}
