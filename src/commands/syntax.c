#include "commands/syntax.h"

#include <string.h>

static const char spaces[] = " \t\r\n";

enum {
    MAX_NESTING = 64, /* of the brackets that has_comma_operator keeps track of */
};

bool is_identifier_character(char character)
{
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
           (character >= '0' && character <= '9') || character == '_' || character < 0;
}

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

/* What follows the quotation that starts at `at`. A quote that is never closed is an ordinary
 * character, as in the name of a file. */
static const char *after_quotation(const char *at)
{
    const char *end = strchr(at + 1, *at);
    return end ? end + 1 : at + 1;
}

/* What follows the character at `at`, or the quotation or the pair of brackets that starts there.
 */
static const char *after_token(const char *at)
{
    int depth = 0;
    do {
        if (is_one_of(*at, "\"'")) {
            at = after_quotation(at);
            continue;
        }
        depth += is_one_of(*at, "([{") - is_one_of(*at, ")]}");
        at++;
    } while (*at && depth > 0);
    return at;
}

static const char *trimmed(struct arena *arena, const char *start, const char *end)
{
    while (start < end && is_one_of(*start, spaces))
        start++;
    while (start < end && is_one_of(end[-1], spaces))
        end--;
    return arena_printf(arena, "%.*s", (int)(end - start), start);
}

static struct pieces split(struct arena *arena, const char *text, const char *separators,
                           bool keeps_empty)
{
    static const char *nothing[] = {""};
    size_t most = 1;
    for (const char *at = text; *at; at++)
        most += is_one_of(*at, separators);
    struct pieces pieces = {ARENA_NEW(arena, const char *, most), 0};
    if (!pieces.items)
        return (struct pieces){nothing, keeps_empty};
    for (const char *start = text, *at = text;; at = after_token(at)) {
        if (*at && !is_one_of(*at, separators))
            continue;
        if (keeps_empty || at > start)
            pieces.items[pieces.count++] = trimmed(arena, start, at);
        if (!*at)
            return pieces;
        start = at + 1;
    }
}

struct pieces split_at(struct arena *arena, const char *text, char separator)
{
    return split(arena, text, (const char[]){separator, '\0'}, true);
}

struct pieces split_words(struct arena *arena, const char *text)
{
    return split(arena, text, spaces, false);
}

struct pieces split_list(struct arena *arena, const char *text)
{
    return split(arena, text, ", \t\r\n", false);
}

const char *join_words(struct arena *arena, struct pieces words)
{
    struct text joined = {0};
    for (size_t i = 0; i < words.count; i++)
        text_printf(&joined, "%s%s", i ? " " : "", words.items[i]);
    return text_move(&joined, arena);
}

const char *split_subscripts(struct arena *arena, const char *text, struct pieces *subscripts)
{
    text += strspn(text, spaces);
    const char *first = NULL; /* of the run of brackets that reaches the end so far */
    size_t count = 0;
    for (const char *at = text, *next; *at; at = next) {
        next = after_token(at);
        if (*at == '[' && at > text && next > at + 1 && next[-1] == ']') {
            first = first ? first : at;
            count++;
        } else if (!is_one_of(*at, spaces)) {
            first = NULL;
            count = 0;
        }
    }
    *subscripts = (struct pieces){ARENA_NEW(arena, const char *, count), 0};
    for (const char *at = first; subscripts->items && at && *at; at = after_token(at))
        if (*at == '[')
            subscripts->items[subscripts->count++] = trimmed(arena, at + 1, after_token(at) - 1);
    return trimmed(arena, text, first ? first : text + strlen(text));
}

const char *without_brackets(struct arena *arena, const char *text, const char *openings)
{
    const char *end = text + strlen(text);
    while (is_one_of(*text, openings) && end > text + 1 && after_token(text) == end &&
           end[-1] == (*text == '(' ? ')' : ']')) {
        text = trimmed(arena, text + 1, end - 1);
        end = text + strlen(text);
    }
    return text;
}

bool is_quoted(const char *text, const char *quotes)
{
    size_t length = strlen(text);
    return length >= 2 && is_one_of(text[0], quotes) && text[length - 1] == text[0];
}

const char *without_quotes(struct arena *arena, const char *text)
{
    return is_quoted(text, "\"'") ? arena_printf(arena, "%.*s", (int)strlen(text) - 2, text + 1)
                                  : text;
}

bool has_comma_operator(const char *text)
{
    bool is_call[MAX_NESTING] = {false};
    size_t depth = 0;
    char previous = ' ';
    for (const char *at = text; *at; at = is_one_of(*at, "\"'") ? after_quotation(at) : at + 1) {
        if (*at == ',' && !is_call[depth])
            return true;
        if (is_one_of(*at, "([") && depth + 1 < MAX_NESTING)
            is_call[++depth] = *at == '(' && is_identifier_character(previous);
        else if (is_one_of(*at, ")]") && depth > 0)
            depth--;
        if (!is_one_of(*at, spaces))
            previous = *at;
    }
    return false;
}
