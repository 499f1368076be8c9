#include "object/object.h"

#include <inttypes.h>
#include <math.h>

#include "format/number.h"

tpk_error *object_child(const struct object *parent, int64_t index, struct object *ret)
{
    *ret = (struct object){0};
    tpk_error *error = parent->read_child(parent, index, ret);
    if (error) {
        const char *name = ret->name;
        *ret = text_object(arena_printf(parent->arena, "<%s>", tpk_error_message(error)));
        ret->name = name;
        ret->is_error = true;
    }
    if (!ret->name)
        ret->name = arena_printf(parent->arena, "[%" PRId64 "]", index);
    TRY(error_drop_unless_fatal(error));
    return arena_check(parent->arena);
}

static tpk_error *read_held_child(const struct object *parent, int64_t index, struct object *ret)
{
    *ret = ((const struct object *)parent->context)[index];
    return NULL;
}

struct object record_of(struct arena *arena, const char *heading, struct object *children,
                        int64_t count)
{
    return (struct object){.form = OBJECT_RECORD,
                           .text = heading,
                           .arena = arena,
                           .items.count = count,
                           .read_child = read_held_child,
                           .context = children};
}

const char *object_path(struct arena *arena, const char *outer, const char *inner)
{
    return arena_printf(arena, "%s%s%s", outer, *outer && *inner != '[' ? "." : "", inner);
}

struct object integer_object(struct arena *arena, int64_t value)
{
    struct object object = text_object(arena_printf(arena, "%" PRId64, value));
    object.json = object.text;
    return object;
}

struct object double_object(struct arena *arena, double value)
{
    struct text digits = {0};
    text_add_double(&digits, value);
    struct object object = text_object(text_move(&digits, arena));
    object.json = isfinite(value) ? object.text : NULL;
    return object;
}

struct object bool_object(bool value)
{
    struct object object = text_object(value ? "True" : "False");
    object.json = value ? "true" : "false";
    return object;
}
