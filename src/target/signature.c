#include "target/signature.h"

#include <string.h>

enum {
    MAX_PROLOGUE = 32,
};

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

tpk_error *prologue_depth(struct target *target, uint64_t entry, uint64_t pc, uint64_t *ret)
{
    unsigned char code[MAX_PROLOGUE + 8] = {0};
    uint64_t length = pc - entry, at = 0;
    if (length <= MAX_PROLOGUE)
        TRY(target_read_constant(target, entry, code, length));
    for (*ret = 0; length <= MAX_PROLOGUE && at < length;) {
        const unsigned char *next = code + at;
        bool extended = next[0] == 0x41;
        if (memcmp(next, "\xf3\x0f\x1e\xfa", 4) == 0) { /* endbr64 */
            at += 4;
        } else if (memcmp(next, "\x48\x89\xe5", 3) == 0) { /* mov %rsp,%rbp */
            at += 3;
        } else if ((next[extended] & 0xf8) == 0x50) { /* push */
            at += 1U + extended;
            *ret += 8;
        } else if (memcmp(next, "\x48\x83\xec", 3) == 0 && next[3] < 0x80) { /* sub $n,%rsp */
            at += 4;
            *ret += next[3];
        } else if (memcmp(next, "\x48\x81\xec", 3) == 0) {
            uint32_t amount;
            memcpy(&amount, next + 3, sizeof(amount));
            at += 7;
            *ret += amount;
        } else {
            break;
        }
    }
    return at == length
               ? NULL
               : error_new(TPK_INVALID, "their places are known only at the function's entry");
}
