#include "cpython/types.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_TYPE_NAME = 1024,
    MAX_ANCESTORS = 256,
    MAX_METATYPES = 4,
    WORD = 8,
    FREE_THREADED_EXTRA_HEAD = 16,
};

/* Following the type of the type must soon lead to `type`, which is its own type. */
static tpk_error *has_type_at(struct target *target, uint64_t object, uint64_t offset, bool *ret)
{
    *ret = false;
    for (int depth = 0; depth <= MAX_METATYPES && !*ret; depth++) {
        uint64_t type;
        tpk_error *error = target_read_word(target, object + offset, &type);
        if (error)
            return error_drop_unless_fatal(error);
        *ret = type == object;
        object = type;
    }
    return NULL;
}

tpk_error *may_be_python_object(struct target *target, uint64_t object, bool *ret)
{
    *ret = false;
    for (uint64_t offset = WORD; offset <= WORD + FREE_THREADED_EXTRA_HEAD && !*ret; offset += WORD)
        TRY(has_type_at(target, object, offset, ret));
    return NULL;
}

tpk_error *python_expect_object(struct python_types *types, uint64_t object, uint64_t *extra_head)
{
    for (uint64_t extra = 0; extra <= FREE_THREADED_EXTRA_HEAD; extra += FREE_THREADED_EXTRA_HEAD) {
        bool found;
        TRY(has_type_at(types->target, object, types->type_offset + extra, &found));
        if (!found)
            continue;
        types->type_offset += extra;
        types->name_offset += extra;
        types->base_offset += extra;
        *extra_head = extra;
        return NULL;
    }
    return error_new(TPK_NOT_FOUND, "no Python object at 0x%" PRIx64, object);
}

tpk_error *python_type_of(const struct python_types *types, uint64_t object, uint64_t *ret)
{
    return target_read_word(types->target, object + types->type_offset, ret);
}

static tpk_error *read_name(const struct python_types *types, uint64_t type,
                            char name[MAX_TYPE_NAME])
{
    uint64_t address;
    TRY(target_read_word(types->target, type + types->name_offset, &address));
    return target_read_name(types->target, address, name, MAX_TYPE_NAME);
}

tpk_error *python_full_type_name(const struct python_types *types, uint64_t type,
                                 struct arena *arena, const char **ret)
{
    char name[MAX_TYPE_NAME];
    TRY(read_name(types, type, name));
    *ret = arena_copy(arena, name);
    return arena_check(arena);
}

tpk_error *python_type_name(const struct python_types *types, uint64_t type, struct arena *arena,
                            const char **ret)
{
    const char *name = "";
    TRY(python_full_type_name(types, type, arena, &name));
    const char *dot = strrchr(name, '.');
    *ret = dot ? dot + 1 : name;
    return NULL;
}

tpk_error *python_ancestor_named(const struct python_types *types, uint64_t object,
                                 const char *name, uint64_t *ret)
{
    uint64_t type;
    TRY(python_type_of(types, object, &type));
    for (int depth = 0; type; depth++) {
        char own[MAX_TYPE_NAME];
        if (depth == MAX_ANCESTORS)
            return error_new(TPK_CORRUPT, "the bases of a Python type form a cycle");
        TRY(read_name(types, type, own));
        if (strcmp(own, name) == 0)
            break;
        TRY(target_read_word(types->target, type + types->base_offset, &type));
    }
    *ret = type;
    return NULL;
}
