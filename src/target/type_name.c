#include "target/type_name.h"

#include <string.h>

#include "base/text.h"

/* From libstdc++, whose demangler works on the stack: hence the bound on names. */
char *cxa_demangle(const char *mangled, char *buffer, size_t *length,
                   int *status) __asm__("__cxa_demangle");

enum {
    MAX_MANGLED = 1024,
};

const char *demangle(const char *mangled, struct arena *arena)
{
    int status = 0;
    AUTO_FREE char *name =
        strlen(mangled) < MAX_MANGLED ? cxa_demangle(mangled, NULL, NULL, &status) : NULL;
    arena->failed |= status == -1;
    return name ? arena_copy(arena, name) : NULL;
}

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
