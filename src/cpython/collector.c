#include "cpython/collector.h"

enum {
    FLAG_BITS = 3, /* of a link in the ring */
    MAX_TRACKED = 1 << 28,
    OBJECTS_BETWEEN_POLLS = 1 << 16,
};

tpk_error *python_has_sound_links(const struct python *python, uint64_t object,
                                  const struct python_class *class, bool *ret)
{
    uint64_t head = object - layout_size(&python->layout, PY_COLLECTOR_HEAD), next, back;
    if ((*ret = python->is_free_threaded || !class->is_collected || class->kind == KIND_TYPE))
        return NULL;
    TRY(python_member(python, PY_COLLECTOR_NEXT, head, &next));
    /* The collector stops tracking a dict or a tuple that can be in no cycle. */
    if (!(next &= ~(uint64_t)FLAG_BITS)) {
        *ret = is_python_container(class->kind);
        return NULL;
    }
    /* A head is two words, of which the second leads back. */
    TRY(target_read_word(python->target, next + sizeof(next), &back));
    *ret = (back & ~(uint64_t)FLAG_BITS) == head;
    return NULL;
}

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
