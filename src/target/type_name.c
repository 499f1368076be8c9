#include "target/type_name.h"

#include <string.h>

#include "base/text.h"

static int nesting(char character)
{
    return (character == '<' || character == '(') - (character == '>' || character == ')');
}

bool type_matches(const char *name, const char *pattern)
{
    if (!strchr("<,_", pattern[strlen(pattern) - 1]))
        return strcmp(name, pattern) == 0;
    if (!starts_with(name, pattern))
        return false;
    for (int depth = 0; *name; name++) {
        depth += nesting(*name);
        if (*name == '>' && depth == 0)
            return name[1] == '\0';
    }
    return true;
}

const char *template_argument(const char *name, int nth, struct arena *arena)
{
    const char *start = strchr(name, '<'), *end = start;
    for (int depth = 0; start && *++end; depth += nesting(*end)) {
        if (depth > 0 || (*end != ',' && *end != '>'))
            continue;
        if (nth-- == 0) {
            start += 1 + strspn(start + 1, " ");
            start += starts_with(start, "const ") ? strlen("const ") : 0;
            while (end > start && end[-1] == ' ')
                end--;
            const char *argument = arena_printf(arena, "%.*s", (int)(end - start), start);
            return ends_with(argument, " const")
                       ? arena_printf(arena, "%.*s", (int)(end - start) - (int)strlen(" const"),
                                      start)
                       : argument;
        }
        start = *end == ',' ? end : NULL;
    }
    return "";
}
