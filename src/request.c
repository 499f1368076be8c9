#include "request.h"

#include <inttypes.h>

#include "base/file.h"
#include "export/npy.h"
#include "frameworks/torch/tensor/open.h"
#include "frameworks/torch/types/accessor.h"
#include "object/tree.h"
#include "session.h"
#include "tensor/slice.h"

static void begin_in(struct request *request, tpk_session *session, struct arena *arena)
{
    session_begin_request(session);
    *request = (struct request){.session = session, .files = {-1, -1}};
    request->reader =
        (struct reader){&session->target, arena, &session->python, .states = session->libraries};
    request->decoder = (struct decoder){&session->torch, &session->target, &session->torch.layout,
                                        arena, .reader = &request->reader};
}

void request_begin(struct request *request, tpk_session *session)
{
    begin_in(request, session, &request->arena);
}

void request_end(struct request *request)
{
    for (size_t i = 0; i < COUNT(request->files); i++)
        close_indirect(&request->files[i]);
    arena_free(&request->arena);
}

static tpk_error *read_npy(struct request *request, const char *path, struct object *ret)
{
    int *file = &request->files[request->files[0] >= 0];
    tpk_tensor like = {.arena = &request->arena, .target = request->decoder.target};
    *ret = tensor_object(NULL);
    TRY(file_open(path, file));
    tpk_error *error = npy_read(*file, &like, &ret->tensor);
    return error ? error_replace(error, TPK_INVALID, "%s: %s", path, tpk_error_message(error))
                 : NULL;
}

/* Else the cause would be a missing PyTorch, which a user of NumPy does not miss. */
static tpk_error *refuse_without_torch(struct request *request, uint64_t address)
{
    const struct module *c10 = NULL;
    struct python *python = request->reader.python;
    const char *name = NULL;
    uint64_t type = 0;
    TRY(target_module_named(python->target, "libc10", &c10));
    if (c10 || python->target->core)
        return NULL;
    tpk_error *error = python_need(python);
    error = error ? error : member_read(python->target, &python->layout, PY_TYPE, address, &type);
    TRY(error_keep_fatal(error ? error
                               : python_name_of_type(python, type, request->reader.arena, &name)));
    return name ? error_new(TPK_INVALID, "the Python object at 0x%" PRIx64 " is a %s, not an array",
                            address, name)
                : NULL;
}

static tpk_error *read_at(struct request *request, uint64_t address, struct object *ret)
{
    const char *library;
    uint64_t impl = 0;
    TRY(error_keep_fatal(torch_find_cxx_impl(request->decoder.target, address, &impl)));
    if (!impl) {
        TRY(library_read_at(request->reader, address, &library, ret));
        if (library)
            return NULL;
        TRY(refuse_without_torch(request, address));
        TRY(torch_find_impl(&request->decoder, address, &impl));
    }
    return read_impl(&request->decoder, impl, ret);
}

tpk_error *tpk_tensor_open(tpk_session *session, uint64_t address, tpk_tensor **ret)
{
    struct request request;
    struct object object;
    struct arena *arena = tensor_arena_create();
    if (!arena)
        return error_no_memory();
    begin_in(&request, session, arena);
    tpk_error *error = read_at(&request, address, &object);
    if (error)
        arena_free(arena);
    else
        *ret = (tpk_tensor *)object.tensor;
    return error;
}

/* A running thread may have assigned to the variable since the debugger read it. Reading it again
 * also puts it among the reads that are confirmed at the end. */
static tpk_error *check_handle(struct target *target, const struct tpk_node *node)
{
    uint64_t impl = node->address;
    if (target->threads_are_running && node->detail)
        TRY(target_read_word(target, node->detail, &impl));
    return impl == node->address ? NULL : error_changed_while_read();
}

static tpk_error *read_root(struct request *request, const struct tpk_node *node,
                            struct object *ret)
{
    struct decoder *decoder = &request->decoder;
    struct lent value = {.type = node->detail, .name = "", .address = node->address};
    struct span items;
    switch (node->root) {
    case TPK_ROOT_ADDRESS:
        return read_at(request, node->address, ret);
    case TPK_ROOT_TYPED:
        TRY(lent_find(decoder->target, decoder->arena, value, "", &value));
        return companion_read(decoder, value, ret);
    case TPK_ROOT_INTEGERS:
        TRY(span_make(node->address, node->detail, sizeof(int64_t), &items));
        return list_object(decoder, "", items, sizeof(int64_t), read_long, ret);
    case TPK_ROOT_MODULE:
        return read_module(decoder, node->address, ret);
    case TPK_ROOT_RAW:
        return read_raw(decoder, node->address, node->text, ret);
    case TPK_ROOT_NPY:
        return read_npy(request, node->text, ret);
    default:
        TRY(check_handle(decoder->target, node));
        return read_impl(decoder, node->address, ret);
    }
}

tpk_error *request_resolve(struct request *request, const struct tpk_node *node, struct object *ret)
{
    TRY(read_root(request, node, ret));
    for (size_t i = 0; i < node->depth; i++)
        TRY(tree_step(ret, node->steps[i]));
    if (node->slice && ret->form != OBJECT_TENSOR)
        return error_new(TPK_INVALID, "only a tensor can be sliced");
    if (node->slice)
        TRY(tensor_slice(ret->tensor, node->slice, &ret->tensor));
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

tpk_error *request_answer(const struct request *request, struct text *text, char **ret)
{
    TRY(arena_check(&request->arena));
    TRY(target_confirm_reads(request->decoder.target));
    return text_take(text, ret);
}
