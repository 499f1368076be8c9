/* Dicts, instances and subclasses. */
#include <inttypes.h>
#include <string.h>

#include "cpython/python.h"
#include "target/journal.h"

enum {
    MAX_SUBCLASSES = 1 << 12,
    MAX_ENTRIES = 1 << 28,
    MAX_ENTRY_SIZE = 64,
    ENTRIES_AT_ONCE = 128,
    /* From 3.11 the interpreter keeps a __dict__ before the object, past the collector's header. A
     * free-threaded one has no such header. */
    MANAGED_DICT_OFFSET = -24,
    FREE_THREADED_DICT_OFFSET = -8,
};

static uint64_t index_bytes(const struct record *keys)
{
    if (layout_has(keys->layout, PY_KEYS_LOG_INDEX_BYTES))
        return UINT64_C(1) << record_unsigned(keys, PY_KEYS_LOG_INDEX_BYTES) % 64;
    uint64_t slots = record_unsigned(keys, PY_KEYS_SLOTS);
    return slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
}

static uint64_t word_at(const char *bytes, uint64_t offset)
{
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof(word));
    return word;
}

tpk_error *python_read_object(const struct python *python, enum python_want whole, uint64_t object,
                              struct record *ret)
{
    TRY(record_read(ret, python->target, &python->layout, whole, object));
    journal_excuse(python->target->journal, ret->bytes, 0, python_offset(python, PY_TYPE));
    return NULL;
}

tpk_error *python_refcount(const struct python *python, uint64_t object, uint64_t *ret)
{
    int64_t count;
    uint64_t own = 0;
    TRY(member_read_signed(python->target, &python->layout, PY_REFCOUNT, object, &count));
    /* A free-threaded build counts the references of the owning thread apart, and keeps two flags
     * below the count of the others. */
    if (layout_has(&python->layout, PY_OWN_REFCOUNT)) {
        TRY(python_member(python, PY_OWN_REFCOUNT, object, &own));
        count >>= 2;
    }
    *ret = (uint64_t)count + own;
    return NULL;
}

/* Appends up to `most` items. `apart` is the address of an array of `capacity` values, or 0 if the
 * entries hold the values themselves. */
static tpk_error *add_entries(const struct python *python, uint64_t address, uint64_t apart,
                              uint64_t capacity, uint64_t most, struct array *items)
{
    const struct layout *layout = &python->layout;
    struct record keys;
    TRY(record_read(&keys, python->target, layout, PY_KEYS, address));
    /* Keys begin with a count of the dicts that share them. */
    journal_excuse(python->target->journal, keys.bytes, 0, sizeof(uint64_t));
    bool is_short = record_unsigned(&keys, PY_KEYS_KIND) != 0;
    uint64_t count = record_unsigned(&keys, PY_KEYS_COUNT),
             size = layout_size(layout, is_short ? PY_SHORT_ENTRY : PY_ENTRY),
             key_at = layout_offset(layout, is_short ? PY_SHORT_ENTRY_KEY : PY_ENTRY_KEY),
             value_at = layout_offset(layout, is_short ? PY_SHORT_ENTRY_VALUE : PY_ENTRY_VALUE),
             first = address + layout_offset(layout, PY_KEYS_INDICES) + index_bytes(&keys);
    if (count > MAX_ENTRIES || size > MAX_ENTRY_SIZE || key_at + 8 > size || value_at + 8 > size)
        return error_new(TPK_CORRUPT, "no keys of a dict at 0x%" PRIx64, address);
    count = count < capacity ? count : capacity;
    char entries[ENTRIES_AT_ONCE * MAX_ENTRY_SIZE];
    uint64_t values[ENTRIES_AT_ONCE];
    struct dict_item found[ENTRIES_AT_ONCE];
    for (uint64_t done = 0, batch; done < count && most > 0; done += batch) {
        batch = count - done < ENTRIES_AT_ONCE ? count - done : ENTRIES_AT_ONCE;
        TRY(target_read(python->target, first + done * size, entries, batch * size));
        if (apart)
            TRY(target_read(python->target, apart + 8 * done, values, 8 * batch));
        size_t kept = 0;
        for (uint64_t i = 0; i < batch && kept < most; i++) {
            found[kept] =
                (struct dict_item){word_at(entries, i * size + key_at),
                                   apart ? values[i] : word_at(entries, i * size + value_at)};
            kept += found[kept].key && found[kept].value;
        }
        TRY(array_append(items, found, kept, sizeof(*found)));
        most -= kept;
    }
    return NULL;
}

static tpk_error *add_shared_entries(const struct python *python, uint64_t keys, uint64_t values,
                                     uint64_t most, struct array *items)
{
    uint64_t capacity = UINT64_MAX;
    if (layout_has(&python->layout, PY_VALUES_CAPACITY))
        TRY(python_member(python, PY_VALUES_CAPACITY, values, &capacity));
    return add_entries(python, keys, values + python_offset(python, PY_VALUES_ITEMS), capacity,
                       most, items);
}

tpk_error *python_shared_items(const struct python *python, uint64_t keys, uint64_t values,
                               struct array *items)
{
    return add_shared_entries(python, keys, values, UINT64_MAX, items);
}

tpk_error *python_first_items(const struct python *python, uint64_t address, uint64_t most,
                              struct array *items)
{
    struct record dict;
    TRY(python_read_object(python, PY_DICT, address, &dict));
    uint64_t used = record_unsigned(&dict, PY_DICT_USED),
             keys = record_unsigned(&dict, PY_DICT_KEYS),
             apart = record_unsigned(&dict, PY_DICT_VALUES), before = items->count;
    most = used < most ? used : most;
    if (most > 0)
        TRY(apart ? add_shared_entries(python, keys, apart, most, items)
                  : add_entries(python, keys, 0, UINT64_MAX, most, items));
    if (items->count - before < most)
        return error_new(TPK_CORRUPT, "the dict at 0x%" PRIx64 " is being changed, or is corrupt",
                         address);
    return NULL;
}

tpk_error *python_dict_items(const struct python *python, uint64_t address, uint64_t least,
                             uint64_t most, struct array *items)
{
    uint64_t references, used;
    TRY(python_refcount(python, address, &references));
    TRY(python_member(python, PY_DICT_USED, address, &used));
    if (!references || used < least || used > most)
        return NULL;
    return python_first_items(python, address, used, items);
}

tpk_error *python_dict_get(const struct python *python, uint64_t dict, const char *key,
                           uint64_t *ret)
{
    AUTO_ARRAY items = {0};
    TRY(python_first_items(python, dict, UINT64_MAX, &items));
    *ret = 0;
    FOR_EACH (struct dict_item, item, &items) {
        bool is_equal;
        TRY(python_string_is(python, item->key, key, &is_equal));
        if (is_equal) {
            *ret = item->value;
            break;
        }
    }
    return NULL;
}

static tpk_error *add_direct_subclasses(const struct python *python, uint64_t type,
                                        struct map *listed, struct array *types)
{
    uint64_t dict;
    AUTO_ARRAY references = {0};
    TRY(member_read(python->target, &python->layout, PY_TYPE_SUBCLASSES, type, &dict));
    if (dict)
        TRY(python_dict_items(python, dict, 0, MAX_SUBCLASSES, &references));
    FOR_EACH (struct dict_item, reference, &references) {
        uint64_t subclass, metatype = 0;
        TRY(member_read(python->target, &python->layout, PY_WEAK_TARGET, reference->value,
                        &subclass));
        /* A weak reference to a class that is gone leads to None. */
        TRY(python_ancestor_named(&python->types, subclass, "type", &metatype));
        /* A class with several bases is reached through each of them. */
        if (!metatype || map_get(listed, subclass))
            continue;
        TRY(map_put(listed, subclass, true));
        TRY(ARRAY_PUSH(types, uint64_t, subclass));
    }
    return NULL;
}

tpk_error *python_type_and_subclasses(const struct python *python, uint64_t type, struct array *ret)
{
    if (!layout_has(&python->layout, PY_TYPE_SUBCLASSES) ||
        !layout_has(&python->layout, PY_WEAK_TARGET))
        return error_new(TPK_NO_LAYOUT, "this Python's layout does not lead to subclasses");
    size_t first = ret->count;
    AUTO_MAP listed = {0};
    TRY(map_put(&listed, type, true));
    TRY(ARRAY_PUSH(ret, uint64_t, type));
    for (size_t i = first; i < ret->count; i++) {
        if (i - first == MAX_SUBCLASSES)
            return error_new(TPK_CORRUPT, "a Python type has over %d subclasses", MAX_SUBCLASSES);
        TRY(add_direct_subclasses(python, ((const uint64_t *)ret->items)[i], &listed, ret));
    }
    return NULL;
}

tpk_error *python_instance_dict(const struct python *python, uint64_t object, uint64_t *ret)
{
    uint64_t type;
    int64_t offset;
    TRY(member_read(python->target, &python->layout, PY_TYPE, object, &type));
    TRY(member_read_signed(python->target, &python->layout, PY_TYPE_DICT_OFFSET, type, &offset));
    if (offset <= 0)
        offset = python->is_free_threaded ? FREE_THREADED_DICT_OFFSET : MANAGED_DICT_OFFSET;
    return target_read_word(python->target, object + (uint64_t)offset, ret);
}
