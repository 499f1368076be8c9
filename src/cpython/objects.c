/* Dicts, strings and instances. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cpython/python.h"

enum {
    MAX_CHARACTERS = 200,
    MAX_SUBCLASSES = 1 << 12,
    MAX_ENTRY_SIZE = 64,
    /* From 3.11 the interpreter keeps a __dict__ before the object, past the collector's header. */
    MANAGED_DICT_OFFSET = -24,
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

tpk_error *python_dict_items(const struct python *python, uint64_t address, uint64_t least,
                             uint64_t most, struct array *items)
{
    const struct layout *layout = &python->layout;
    struct record dict, keys;
    TRY(record_read(&dict, python->target, layout, PY_DICT, address));
    uint64_t used = record_unsigned(&dict, PY_DICT_USED);
    if (!record_unsigned(&dict, PY_REFCOUNT) || used == 0 || used < least || used > most)
        return NULL;
    TRY(record_read(&keys, python->target, layout, PY_KEYS, record_unsigned(&dict, PY_DICT_KEYS)));
    bool is_short = record_unsigned(&keys, PY_KEYS_KIND) != 0;
    uint64_t count = record_unsigned(&keys, PY_KEYS_COUNT),
             size = layout_size(layout, is_short ? PY_SHORT_ENTRY : PY_ENTRY),
             key_at = layout_offset(layout, is_short ? PY_SHORT_ENTRY_KEY : PY_ENTRY_KEY),
             value_at = layout_offset(layout, is_short ? PY_SHORT_ENTRY_VALUE : PY_ENTRY_VALUE);
    if (count < used || count / 4 > most || size > MAX_ENTRY_SIZE || key_at + 8 > size ||
        value_at + 8 > size)
        return error_new(TPK_CORRUPT, "no dict at 0x%" PRIx64, address);
    AUTO_FREE char *entries = malloc(count * size);
    if (!entries)
        return error_no_memory();
    TRY(target_read(python->target,
                    keys.address + layout_offset(layout, PY_KEYS_INDICES) + index_bytes(&keys),
                    entries, count * size));
    /* Instances of a class share their keys, and keep their values apart. */
    uint64_t apart = record_unsigned(&dict, PY_DICT_VALUES), found = 0;
    for (uint64_t i = 0; i < count && found < used; i++) {
        uint64_t value = word_at(entries, i * size + value_at);
        if (apart)
            TRY(target_read_word(python->target,
                                 apart + layout_offset(layout, PY_VALUES_ITEMS) + 8 * i, &value));
        if (value)
            TRY(ARRAY_PUSH(items, struct dict_item, word_at(entries, i * size + key_at), value));
        found += value != 0;
    }
    return NULL;
}

static void add_utf8(struct text *out, uint32_t point)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    point = point && point <= 0x10ffff ? point : '?';
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    text_repeat(out, (char)(leads[more] | point >> 6 * more), 1);
    while (more-- > 0)
        text_repeat(out, (char)(0x80 | (point >> 6 * more & 0x3f)), 1);
}

tpk_error *python_string(const struct python *python, uint64_t object, struct arena *arena,
                         const char **ret)
{
    const struct layout *layout = &python->layout;
    struct record string;
    TRY(record_read(&string, python->target, layout, PY_ASCII, object));
    uint64_t length = record_unsigned(&string, PY_STRING_LENGTH),
             width = record_unsigned(&string, PY_STRING_WIDTH),
             shown = length < MAX_CHARACTERS ? length : MAX_CHARACTERS;
    uint64_t type = record_unsigned(&string, PY_TYPE);
    bool is_compact = record_unsigned(&string, PY_STRING_IS_COMPACT);
    /* An instance of a subclass, such as an Enum's member, keeps its characters apart. */
    if (!is_compact)
        TRY(python_ancestor_named(&python->types, object, "str", &type));
    if (type != python->string_type || width < 1 || width > sizeof(uint32_t))
        return error_new(TPK_CORRUPT, "no str at 0x%" PRIx64, object);
    char units[MAX_CHARACTERS * sizeof(uint32_t)];
    uint64_t data =
        object +
        layout_size(layout, record_unsigned(&string, PY_STRING_IS_ASCII) ? PY_ASCII : PY_WIDE);
    if (!is_compact)
        TRY(member_read(python->target, layout, PY_STRING_DATA, object, &data));
    TRY(target_read(python->target, data, units, shown * width));
    AUTO_TEXT text = {0};
    for (uint64_t i = 0; i < shown; i++) {
        uint32_t point = 0;
        memcpy(&point, units + i * width, width);
        add_utf8(&text, point);
    }
    text_add(&text, shown < length ? "..." : "");
    TRY(text_check(&text));
    *ret = printable(arena, text_string(&text));
    return arena_check(arena);
}

static bool is_listed(const struct array *types, uint64_t type)
{
    FOR_EACH (uint64_t, listed, types)
        if (*listed == type)
            return true;
    return false;
}

static tpk_error *add_direct_subclasses(const struct python *python, uint64_t type,
                                        struct array *types)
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
        if (metatype && !is_listed(types, subclass))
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
    TRY(ARRAY_PUSH(ret, uint64_t, type));
    for (size_t i = first; i < ret->count; i++) {
        if (i - first == MAX_SUBCLASSES)
            return error_new(TPK_CORRUPT, "a Python type has over %d subclasses", MAX_SUBCLASSES);
        TRY(add_direct_subclasses(python, ((const uint64_t *)ret->items)[i], ret));
    }
    return NULL;
}

tpk_error *python_instance_dict(const struct python *python, uint64_t object, uint64_t *ret)
{
    uint64_t type;
    int64_t offset;
    TRY(member_read(python->target, &python->layout, PY_TYPE, object, &type));
    TRY(member_read_signed(python->target, &python->layout, PY_TYPE_DICT_OFFSET, type, &offset));
    return target_read_word(python->target,
                            object + (uint64_t)(offset > 0 ? offset : MANAGED_DICT_OFFSET), ret);
}
