#include "frameworks/reader.h"

#include <inttypes.h>
#include <string.h>

tpk_error *reader_find(const struct reader *reader, struct lent owner, const char *path,
                       struct lent *ret)
{
    return lent_find(reader->target, reader->arena, owner, path, ret);
}

tpk_error *reader_unsigned(const struct reader *reader, struct lent owner, const char *path,
                           uint64_t *ret)
{
    return lent_read(reader->target, reader->arena, owner, path, ret);
}

static int64_t with_sign(uint64_t bits, size_t size)
{
    return dtype_to_signed(&(struct dtype){.size = (unsigned)size}, bits);
}

tpk_error *reader_signed(const struct reader *reader, struct lent owner, const char *path,
                         int64_t *ret)
{
    uint64_t bits;
    TRY(reader_unsigned(reader, owner, path, &bits));
    TRY(reader_find(reader, owner, path, &owner));
    *ret = with_sign(bits, owner.size);
    return NULL;
}

tpk_error *reader_follow(const struct reader *reader, struct lent owner, const char *path,
                         struct lent *ret)
{
    uint64_t pointer;
    TRY(reader_unsigned(reader, owner, path, &pointer));
    TRY(reader_find(reader, owner, arena_printf(reader->arena, "%s.*", path), ret));
    ret->address = pointer;
    return pointer ? NULL : error_new(TPK_CORRUPT, "null pointer: not constructed yet");
}

tpk_error *reader_dims(const struct reader *reader, uint64_t address, int64_t rank, size_t size,
                       int64_t **ret)
{
    if (rank < 0 || rank >= MAX_RANK)
        return error_new(TPK_CORRUPT, "absurd rank %" PRId64, rank);
    char *bytes = arena_array(reader->arena, (size_t)rank, size);
    *ret = ARENA_NEW(reader->arena, int64_t, (size_t)rank + 1);
    TRY(arena_check(reader->arena));
    TRY(target_read(reader->target, address, bytes, (size_t)rank * size));
    for (size_t i = 0; i < (size_t)rank; i++) {
        uint64_t bits = 0;
        memcpy(&bits, bytes + i * size, size);
        (*ret)[i] = with_sign(bits, size);
    }
    return NULL;
}

tpk_error *reader_need_layout(const struct reader *reader, const struct library *library,
                              struct library_instance instance)
{
    struct framework_state *own = reader->own;
    if (!own->layout.fields && !own->problem) {
        instance.target = reader->target;
        instance.paths = reader->paths;
        instance.probeable = &own->missed_parts;
        tpk_error *error = library_layout(library, &instance, &own->layout);
        if (error_is_fatal(error))
            return error;
        own->problem = error;
    }
    return own->problem ? error_new(TPK_NO_LAYOUT, "%s", tpk_error_message(own->problem)) : NULL;
}

tpk_error *reader_make(const struct reader *reader, tpk_tensor like, const struct strided *layout,
                       struct object *ret, tpk_tensor **tensor)
{
    tpk_tensor *made = NULL;
    like.arena = reader->arena;
    like.target = reader->target;
    TRY(tensor_over_memory(&like, layout, &made));
    if (made->numel && !made->data && made->dtype->size)
        tensor_lacks_values(made, "its data pointer is null");
    tensor_add_address(made, "data", made->data);
    *ret = tensor_object(made);
    if (tensor)
        *tensor = made;
    return arena_check(reader->arena);
}
