/* The text of a str. */
#include <inttypes.h>
#include <string.h>

#include "cpython/python.h"

enum {
    MAX_CHARACTERS = 200,
    CHARACTERS_AT_ONCE = 256,
};

/* Where the characters of a str are. */
struct characters {
    uint64_t address, count, width;
};

static void add_utf8(struct text *out, uint32_t point)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    point = point <= 0x10ffff ? point : '?';
    /* A NUL takes two bytes, so that it does not end our own string. */
    int more = (point == 0 || point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    text_repeat(out, (char)(leads[more] | point >> 6 * more), 1);
    while (more-- > 0)
        text_repeat(out, (char)(0x80 | (point >> 6 * more & 0x3f)), 1);
}

/* Leaves the width 0 if the object is no str. */
static tpk_error *find_characters(const struct python *python, uint64_t object,
                                  struct characters *ret)
{
    const struct layout *layout = &python->layout;
    struct record string;
    uint64_t type;
    *ret = (struct characters){0};
    TRY(python_type_of(&python->types, object, &type));
    /* An instance of a subclass, such as an Enum's member, is a str too. */
    if (type != python->string_type)
        TRY(python_ancestor_named(&python->types, object, "str", &type));
    if (type != python->string_type)
        return NULL;
    TRY(python_read_object(python, PY_ASCII, object, &string));
    bool is_ascii = record_unsigned(&string, PY_STRING_IS_ASCII);
    uint64_t width = record_unsigned(&string, PY_STRING_WIDTH);
    *ret = (struct characters){object + layout_size(layout, is_ascii ? PY_ASCII : PY_WIDE),
                               record_unsigned(&string, PY_STRING_LENGTH),
                               width <= sizeof(uint32_t) ? width : 0};
    return record_unsigned(&string, PY_STRING_IS_COMPACT)
               ? NULL
               : python_member(python, PY_STRING_DATA, object, &ret->address);
}

static tpk_error *add_characters(const struct python *python, struct characters characters,
                                 uint64_t most, struct text *out)
{
    uint64_t width = characters.width, count = characters.count < most ? characters.count : most;
    char units[CHARACTERS_AT_ONCE * sizeof(uint32_t)];
    for (uint64_t done = 0, batch; done < count; done += batch) {
        batch = count - done < CHARACTERS_AT_ONCE ? count - done : CHARACTERS_AT_ONCE;
        TRY(target_read(python->target, characters.address + done * width, units, batch * width));
        for (uint64_t i = 0; i < batch; i++) {
            uint32_t point = 0;
            memcpy(&point, units + i * width, width);
            add_utf8(out, point);
        }
    }
    return text_check(out);
}

tpk_error *python_add_characters(const struct python *python, uint64_t object, uint64_t most,
                                 struct text *out, uint64_t *length)
{
    struct characters characters;
    TRY(find_characters(python, object, &characters));
    if (!characters.width)
        return error_new(TPK_CORRUPT, "no str at 0x%" PRIx64, object);
    *length = characters.count;
    return add_characters(python, characters, most, out);
}

tpk_error *python_string_is(const struct python *python, uint64_t object, const char *text,
                            bool *ret)
{
    struct characters characters;
    size_t length = 0;
    for (const char *byte = text; *byte; byte++)
        length += (*byte & 0xc0) != 0x80;
    *ret = false;
    TRY(find_characters(python, object, &characters));
    if (!characters.width || characters.count != length)
        return NULL;
    AUTO_TEXT own = {0};
    TRY(add_characters(python, characters, length, &own));
    *ret = strcmp(text_string(&own), text) == 0;
    return NULL;
}

tpk_error *python_string(const struct python *python, uint64_t object, struct arena *arena,
                         const char **ret)
{
    AUTO_TEXT text = {0};
    uint64_t length = 0;
    TRY(python_add_characters(python, object, MAX_CHARACTERS, &text, &length));
    text_add(&text, length > MAX_CHARACTERS ? "..." : "");
    TRY(text_check(&text));
    *ret = printable(arena, text_string(&text));
    return arena_check(arena);
}
