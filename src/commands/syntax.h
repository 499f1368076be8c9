/* Cutting up what the user typed. Nothing inside quotes or brackets is ever cut. The pieces are
 * kept in the arena, whose lack of memory is left for arena_check to report. */
#pragma once

#include "base/text.h"

struct pieces {
    const char **items;
    size_t count;
};

/* Cuts at each separator, and trims the pieces. Empty ones are kept, so there is at least one. */
struct pieces split_at(struct arena *arena, const char *text, char separator);
/* Cuts at white space. */
struct pieces split_words(struct arena *arena, const char *text);
/* Cuts at commas and at white space, which `pgrep` and `pidof` put between pids. */
struct pieces split_list(struct arena *arena, const char *text);
/* Puts the pieces together again, with one space between each two. */
const char *join_words(struct arena *arena, struct pieces words);

/* Takes the square brackets off the end of an expression such as `x.y[0][1, 2]`. Returns what
 * stands before them, and gives what is in each pair. */
const char *split_subscripts(struct arena *arena, const char *text, struct pieces *subscripts);

/* If one of the opening brackets encloses the whole text, gives what is inside; else the text. */
const char *without_brackets(struct arena *arena, const char *text, const char *openings);
/* Whether the text is in one of these kinds of quote, and the text without them. */
bool is_quoted(const char *text, const char *quotes);
const char *without_quotes(struct arena *arena, const char *text);

/* Whether a comma stands anywhere but between the arguments of a call or in quotes. */
bool has_comma_operator(const char *text);

bool is_identifier_character(char character);
