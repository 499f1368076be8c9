#include "cpython/collector.h"

enum {
    FLAG_BITS = 3, /* of a link in the ring */
    MAX_TRACKED = 1 << 28,
    OBJECTS_BETWEEN_POLLS = 1 << 16,
};

tpk_error *python_add_generation(struct python *python, uint64_t object, struct map *tracked)
{
    struct python_class *class;
    uint64_t head_size = layout_size(&python->layout, PY_COLLECTOR_HEAD), next;
    if (python->is_free_threaded)
        return error_new(TPK_INVALID, "a free-threaded Python keeps no list of its objects");
    if (map_get(tracked, object))
        return NULL;
    TRY(python_class_of(python, object, &class));
    /* A class that is written in C has no links before it. */
    if (!class->is_collected || class->kind == KIND_TYPE)
        return NULL;
    for (; !map_get(tracked, object); object = next + head_size) {
        TRY(python_member(python, PY_COLLECTOR_NEXT, object - head_size, &next));
        if (!(next &= ~(uint64_t)FLAG_BITS) || next + head_size == 0)
            break;
        if (tracked->count == MAX_TRACKED)
            return error_new(TPK_INVALID, "there are over %d objects", MAX_TRACKED);
        if (tracked->count % OBJECTS_BETWEEN_POLLS == 0)
            TRY(target_poll(python->target, 0, 0));
        TRY(map_put(tracked, object, true));
    }
    return NULL;
}
