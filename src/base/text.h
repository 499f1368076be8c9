/* A growing string. A zeroed one is empty. Adding to it never returns an error: lack of memory sets
 * `failed`, which text_check or text_take reports at the end. */
#pragma once

#include "base/arena.h"

struct text {
    char *data;
    size_t length, capacity;
    bool failed;
};

void text_add(struct text *text, const char *string);
void text_add_bytes(struct text *text, const char *bytes, size_t length);
PRINTF(2) void text_printf(struct text *text, const char *format, ...);
void text_repeat(struct text *text, char character, size_t count);
/* Adds "1, 2, 3". */
void text_add_integers(struct text *text, const int64_t *values, size_t count);
/* Adds a string with `indent` spaces after each newline that starts a line with something on it. */
void text_add_indented(struct text *text, const char *string, size_t indent);

/* Adds lines whose cells are separated by tabs, in aligned columns. */
void text_add_table(struct text *text, const char *cells);

/* Returns the string so far, which is "" for an empty text. It is valid until the next addition. */
const char *text_string(const struct text *text);
/* Fails if any addition ran out of memory. */
tpk_error *text_check(const struct text *text);
/* Hands the string to the caller, who frees it, and leaves the text empty. Fails as text_check
 * does. */
tpk_error *text_take(struct text *text, char **ret);
/* Moves the string into an arena. If the text has failed, the arena is marked as failed. */
const char *text_move(struct text *text, struct arena *arena);

void text_free(struct text *text);
#define AUTO_TEXT CLEANUP(text_free) struct text

bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);
/* Returns a copy in which make_printable has replaced the unprintable bytes. */
const char *printable(struct arena *arena, const char *string);
/* Returns a copy with ASCII letters in lower case. tolower() is not used, since it depends on the
 * locale. */
const char *lower_case(struct arena *arena, const char *string);
/* Returns two hexadecimal digits for each byte. */
const char *hexadecimal(struct arena *arena, const void *bytes, size_t length);
