#include "target/signature.h"

#include <string.h>

static int nesting(char character)
{
    return (strchr("(<[{", character) != NULL) - (strchr(")>]}", character) != NULL);
}

tpk_error *signature_parse(const char *text, struct arena *arena, struct signature *ret)
{
    /* The compiler may have changed the parameters of a clone, and a cold part has no entry. */
    if (strstr(text, "[clone "))
        return error_new(TPK_INVALID, "it is a compiler's clone of the function");
    const char *close = strrchr(text, ')'), *open = close;
    for (int depth = -1; open && depth < 0 && open > text;)
        depth += nesting(*--open);
    if (!open || *open != '(' || open == text || strstr(close, "::"))
        return error_new(TPK_INVALID, "its name does not give its parameters");
    *ret = (struct signature){.name = arena_printf(arena, "%.*s", (int)(open - text), text),
                              .is_const = strstr(close, " const") != NULL};
    const char *start = open + 1;
    int depth = 0;
    for (const char *at = start; at <= close && close > open + 1; at++) {
        if (at < close && (*at != ',' || depth > 0)) {
            depth += nesting(*at);
            continue;
        }
        if (ret->count == MAX_PARAMETERS)
            return error_new(TPK_INVALID, "it has over %d parameters", MAX_PARAMETERS);
        start += strspn(start, " ");
        ret->parameters[ret->count++] = arena_printf(arena, "%.*s", (int)(at - start), start);
        start = at + 1;
    }
    return arena_check(arena);
}
