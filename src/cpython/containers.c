/* The items of tuples, lists, deques, sets and dicts. */
#include <inttypes.h>
#include <string.h>

#include "cpython/references.h"
#include "target/journal.h"

enum {
    MAX_LENGTH = 1 << 30,
    WORDS_AT_ONCE = 256,
    WORD = 8,
};

static tpk_error *unfit(uint64_t object, const struct python_class *class)
{
    return error_new(TPK_CORRUPT, "the %s at 0x%" PRIx64 " is being changed, or is corrupt",
                     class->name, object);
}

tpk_error *python_length(const struct python *python, uint64_t object,
                         const struct python_class *class, uint64_t *ret)
{
    enum python_want want = class->kind == KIND_DICT  ? PY_DICT_USED
                            : class->kind == KIND_SET ? PY_SET_USED
                                                      : PY_SIZE;
    TRY(python_member(python, want, object, ret));
    return *ret > MAX_LENGTH ? unfit(object, class) : NULL;
}

/* Appends the `count` pointers at an address as the items from number `first` on. */
static tpk_error *add_run(const struct python *python, uint64_t address, uint64_t first,
                          uint64_t count, struct array *references)
{
    uint64_t words[WORDS_AT_ONCE];
    struct python_reference found[WORDS_AT_ONCE];
    for (uint64_t done = 0, batch; done < count; done += batch) {
        batch = count - done < WORDS_AT_ONCE ? count - done : WORDS_AT_ONCE;
        TRY(target_read(python->target, address + done * WORD, words, batch * WORD));
        size_t kept = 0;
        /* A container that is being filled has gaps. */
        for (uint64_t i = 0; i < batch; i++)
            if (words[i])
                found[kept++] = (struct python_reference){words[i], first + done + i, BY_INDEX};
        TRY(array_append(references, found, kept, sizeof(*found)));
    }
    return NULL;
}

/* While a list grows, its old array of items is freed before the list knows the new one. The
 * allocator then overwrites the first item with the address of the next free block, or with 0 if
 * there is none. A free block has 0 or another such address where an object has its count of
 * references. */
static tpk_error *is_freed_array(const struct python *python, uint64_t items, bool *ret)
{
    const uint64_t top_of_address = UINT64_C(0xff) << 40;
    uint64_t first, head;
    TRY(target_read_word(python->target, items, &first));
    *ret = !first;
    if (!first || python->is_free_threaded)
        return NULL;
    TRY(target_read_word(python->target, first, &head));
    journal_excuse(python->target->journal, &head, 0, sizeof(head));
    *ret = !head || head & top_of_address;
    return NULL;
}

static tpk_error *add_list_items(const struct python *python, uint64_t list,
                                 const struct python_class *class, uint64_t count,
                                 struct array *references)
{
    uint64_t items, capacity;
    TRY(python_member(python, PY_LIST_ITEMS, list, &items));
    TRY(python_member(python, PY_LIST_CAPACITY, list, &capacity));
    bool is_freed = false;
    /* If this cannot be read, whoever goes on to that item says so. */
    if (count)
        TRY(error_drop_unless_fatal(is_freed_array(python, items, &is_freed)));
    /* sort() takes the items away for a while, and leaves a capacity of -1. */
    if (is_freed || (int64_t)capacity < (int64_t)count)
        return unfit(list, class);
    return add_run(python, items, 0, count, references);
}

static tpk_error *add_deque_items(const struct python *python, uint64_t deque,
                                  const struct python_class *class, uint64_t count,
                                  struct array *references)
{
    uint64_t block, start, room = layout_size(&python->layout, PY_BLOCK_ITEMS) / WORD;
    TRY(python_member(python, PY_DEQUE_BLOCK, deque, &block));
    TRY(python_member(python, PY_DEQUE_START, deque, &start));
    for (uint64_t done = 0, run; done < count; done += run, start = 0) {
        if (start >= room)
            return unfit(deque, class);
        run = count - done < room - start ? count - done : room - start;
        TRY(add_run(python, block + python_offset(python, PY_BLOCK_ITEMS) + start * WORD, done, run,
                    references));
        TRY(python_member(python, PY_BLOCK_NEXT, block, &block));
    }
    return NULL;
}

static tpk_error *add_set_items(const struct python *python, uint64_t set,
                                const struct python_class *class, uint64_t count,
                                struct array *references)
{
    uint64_t table, mask, size = layout_size(&python->layout, PY_SET_ENTRY);
    TRY(python_member(python, PY_SET_TABLE, set, &table));
    TRY(python_member(python, PY_SET_MASK, set, &mask));
    for (uint64_t i = 0; count > 0; i++) {
        uint64_t key, hash;
        if (i > mask || mask > MAX_LENGTH)
            return unfit(set, class);
        TRY(python_member(python, PY_SET_ENTRY_KEY, table + i * size, &key));
        TRY(python_member(python, PY_SET_ENTRY_HASH, table + i * size, &hash));
        /* No hash is -1, which marks the place of an item that was removed. */
        if (!key || hash == UINT64_MAX)
            continue;
        TRY(ARRAY_PUSH(references, struct python_reference, key, 0, AS_MEMBER));
        count--;
    }
    return NULL;
}

static bool is_ordered_dict(const struct python_class *class)
{
    while (class && strcmp(class->full_name, "collections.OrderedDict") != 0)
        class = class->base;
    return class != NULL;
}

/* move_to_end() changes only a list of the keys that an OrderedDict keeps beside its dict. */
static tpk_error *add_ordered_items(const struct python *python, uint64_t dict,
                                    const struct python_class *class, uint64_t count,
                                    struct array *references)
{
    AUTO_ARRAY items = {0};
    uint64_t node, key;
    TRY(python_first_items(python, dict, UINT64_MAX, &items));
    ARRAY_SORT(&items, struct dict_item);
    TRY(python_member(python, PY_ORDER_FIRST, dict, &node));
    for (; node && count > 0; count--) {
        TRY(python_member(python, PY_ORDER_KEY, node, &key));
        TRY(python_member(python, PY_ORDER_NEXT, node, &node));
        const struct dict_item *item = ARRAY_FIND(&items, struct dict_item, key);
        if (!item)
            break;
        TRY(ARRAY_PUSH(references, struct python_reference, item->value, key, BY_KEY));
    }
    return count > 0 ? unfit(dict, class) : NULL;
}

static tpk_error *add_dict_items(const struct python *python, uint64_t dict, uint64_t count,
                                 struct array *references)
{
    AUTO_ARRAY items = {0};
    tpk_error *error = python_first_items(python, dict, count, &items);
    tpk_error *no_room = NULL;
    FOR_EACH (struct dict_item, item, &items)
        if (!no_room)
            no_room =
                ARRAY_PUSH(references, struct python_reference, item->value, item->key, BY_KEY);
    if (no_room)
        tpk_error_free(error);
    return no_room ? no_room : error;
}

tpk_error *python_items(const struct python *python, uint64_t object,
                        const struct python_class *class, uint64_t most, struct array *references)
{
    uint64_t count;
    TRY(python_length(python, object, class, &count));
    count = count < most ? count : most;
    switch (class->kind) {
    case KIND_TUPLE:
        return add_run(python, object + python_offset(python, PY_TUPLE_ITEMS), 0, count,
                       references);
    case KIND_LIST:
        return add_list_items(python, object, class, count, references);
    case KIND_DEQUE:
        return add_deque_items(python, object, class, count, references);
    case KIND_SET:
        return add_set_items(python, object, class, count, references);
    default:
        return !class->is_builtin && is_ordered_dict(class)
                   ? add_ordered_items(python, object, class, count, references)
                   : add_dict_items(python, object, count, references);
    }
}

tpk_error *python_gapless_items(const struct python *python, uint64_t object,
                                const struct python_class *class, uint64_t count,
                                struct array *references)
{
    size_t before = references->count;
    TRY(python_items(python, object, class, count, references));
    if (references->count - before != count)
        return error_new(TPK_CORRUPT, "the %s at 0x%" PRIx64 " is still being filled", class->name,
                         object);
    return NULL;
}
