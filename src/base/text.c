#include "base/text.h"
#include "base/printable.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Lengthens the text and returns the new part, for the caller to fill. */
static char *extend(struct text *text, size_t extra)
{
    if (text->failed || extra > SIZE_MAX / 4 - text->length) {
        text->failed = true;
        return NULL;
    }
    size_t length = text->length + extra;
    if (length >= text->capacity) {
        size_t capacity = 2 * length + 64;
        char *data = realloc(text->data, capacity);
        if (!data) {
            text->failed = true;
            return NULL;
        }
        text->data = data;
        text->capacity = capacity;
    }
    text->data[length] = '\0';
    text->length = length;
    return text->data + length - extra;
}

void text_add_bytes(struct text *text, const char *bytes, size_t length)
{
    char *room = extend(text, length);
    if (room)
        memcpy(room, bytes, length);
}

void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    int length = vsnprintf(NULL, 0, format, list);
    va_end(list);
    char *room = extend(text, length < 0 ? SIZE_MAX : (size_t)length);
    if (!room)
        return;
    va_start(list, format);
    vsnprintf(room, (size_t)length + 1, format, list);
    va_end(list);
}

void text_repeat(struct text *text, char character, size_t count)
{
    char *room = extend(text, count);
    if (room)
        memset(room, character, count);
}

void text_add_integers(struct text *text, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        text_printf(text, "%s%" PRId64, i ? ", " : "", values[i]);
}

void text_add_indented(struct text *text, const char *string, size_t indent)
{
    for (const char *end; (end = strchr(string, '\n')); string = end + 1) {
        text_add_bytes(text, string, (size_t)(end + 1 - string));
        if (end[1] && end[1] != '\n')
            text_repeat(text, ' ', indent);
    }
    text_add(text, string);
}

static size_t characters_in(const char *bytes, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += (bytes[i] & 0xc0) != 0x80;
    return count;
}

void text_add_table(struct text *text, const char *cells)
{
    size_t widths[16] = {0};
    for (int writing = 0; writing <= 1; writing++) {
        /* `owed` counts the spaces of padding that are put off until another cell follows, so that
         * no line ends in spaces. */
        size_t column = 0, owed = 0;
        for (const char *at = cells; *at; at += *at != '\0') {
            size_t length = strcspn(at, "\t\n"), width = characters_in(at, length);
            widths[column] = width > widths[column] ? width : widths[column];
            if (writing) {
                text_repeat(text, ' ', length ? owed : 0);
                text_add_bytes(text, at, length + (at[length] == '\n'));
            }
            at += length;
            owed = *at == '\t' ? (length ? 0 : owed) + widths[column] - width + 2 : 0;
            column = *at == '\t' ? column + (column + 1 < COUNT(widths)) : 0;
        }
    }
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

tpk_error *text_check(const struct text *text)
{
    return text->failed ? error_no_memory() : NULL;
}

tpk_error *text_take(struct text *text, char **ret)
{
    if (!extend(text, 0))
        return error_no_memory();
    *ret = text->data;
    *text = (struct text){0};
    return NULL;
}

const char *text_move(struct text *text, struct arena *arena)
{
    const char *string = arena_copy(arena, text_string(text));
    arena->failed |= text->failed;
    text_free(text);
    return string;
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

void tpk_text_free(char *text)
{
    free(text);
}

bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), tail = strlen(suffix);
    return length >= tail && strcmp(string + length - tail, suffix) == 0;
}

const char *printable(struct arena *arena, const char *string)
{
    char *copy = ARENA_NEW(arena, char, strlen(string) + 1);
    if (!copy)
        return "";
    make_printable(memcpy(copy, string, strlen(string) + 1));
    return copy;
}

const char *lower_case(struct arena *arena, const char *string)
{
    char *lower = ARENA_NEW(arena, char, strlen(string) + 1);
    if (!lower)
        return "";
    for (size_t i = 0; string[i]; i++)
        lower[i] = (char)(string[i] >= 'A' && string[i] <= 'Z' ? string[i] - 'A' + 'a' : string[i]);
    return lower;
}

const char *hexadecimal(struct arena *arena, const void *bytes, size_t length)
{
    struct text digits = {0};
    for (size_t i = 0; i < length; i++)
        text_printf(&digits, "%02x", ((const unsigned char *)bytes)[i]);
    return text_move(&digits, arena);
}
