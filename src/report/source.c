#include "report/source.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "report/html.h"

#define WORD "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    MAX_FILE = 16 << 20,
    LINES_AROUND = 120,
    MAX_LINE = 300,
};

static bool is_among(const char *words, const char *word, size_t length)
{
    for (const char *at = words; *at; at += strcspn(at, " "), at += *at == ' ')
        if (strcspn(at, " ") == length && memcmp(at, word, length) == 0)
            return true;
    return false;
}

static const char *style_of_word(const char *word, size_t length)
{
    static const char keywords[] =
        "alignas auto break case catch class const constexpr continue decltype default delete do "
        "else "
        "enum explicit extern false for friend goto if inline namespace new noexcept nullptr "
        "operator "
        "override private protected public return sizeof static static_cast reinterpret_cast "
        "struct "
        "switch template this throw true try typedef typename union using virtual volatile while "
        "__global__ __device__ __host__ __shared__";
    static const char types[] = "bool char double float int long short signed unsigned void Tensor";
    if (is_among(keywords, word, length))
        return "keyword";
    if (is_among(types, word, length) || (length > 2 && memcmp(word + length - 2, "_t", 2) == 0))
        return "type";
    return word[length] == '(' ? "call" : NULL;
}

static size_t quoted_length(const char *text)
{
    size_t length = 1;
    while (text[length] && text[length] != text[0])
        length += 1U + (text[length] == '\\' && text[length + 1]);
    return length + (text[length] != '\0');
}

/* Returns the length of the token that `text` starts with, and gives its style. While a comment or
 * a string goes on over several lines, *closer is the text that will end it; else it is NULL. */
typedef size_t tokenizer(const char *text, const char **closer, const char **style);

static size_t next_c_token(const char *text, const char **closer, const char **style)
{
    size_t length = strspn(text, WORD);
    if (*closer || starts_with(text, "/*")) {
        const char *end = strstr(text + (*closer ? 0 : 2), "*/");
        *closer = end ? NULL : "*/";
        *style = "comment";
        return end ? (size_t)(end + 2 - text) : strlen(text);
    }
    if (starts_with(text, "//")) {
        *style = "comment";
        return strlen(text);
    }
    if (*text == '"' || *text == '\'') {
        *style = "string";
        return quoted_length(text);
    }
    if (*text >= '0' && *text <= '9') {
        *style = "number";
        return strspn(text, WORD ".'");
    }
    *style = *text == '#' ? "keyword" : length ? style_of_word(text, length) : NULL;
    return length ? length
                  : 1 + (*text == '#' ? strspn(text + 1, WORD) : strcspn(text + 1, WORD "/\"'#"));
}

static const char *style_of_python_word(const char *word, size_t length)
{
    static const char keywords[] =
        "False None True and as assert async await break class continue def del elif else except "
        "finally for from global if import in is lambda nonlocal not or pass raise return try "
        "while with yield";
    static const char types[] = "bool bytes complex dict float int list self set str tuple Tensor";
    return is_among(keywords, word, length) ? "keyword"
           : is_among(types, word, length)  ? "type"
           : word[length] == '('            ? "call"
                                            : NULL;
}

static size_t long_string_length(const char *text, size_t length, const char **closer)
{
    while (text[length] && !starts_with(text + length, *closer))
        length += 1U + (text[length] == '\\' && text[length + 1]);
    if (text[length]) {
        length += strlen(*closer);
        *closer = NULL;
    }
    return length;
}

static size_t next_python_token(const char *text, const char **closer, const char **style)
{
    *style = "string";
    if (*closer)
        return long_string_length(text, 0, closer);
    size_t length = strspn(text, WORD), prefix = strspn(text, "bfrtuBFRTU");
    if (prefix <= 2 && (text[prefix] == '"' || text[prefix] == '\'')) {
        const char *triple = text[prefix] == '"' ? "\"\"\"" : "'''";
        if (!starts_with(text + prefix, triple))
            return prefix + quoted_length(text + prefix);
        *closer = triple;
        return long_string_length(text, prefix + strlen(triple), closer);
    }
    if (*text == '#') {
        *style = "comment";
        return strlen(text);
    }
    if (*text >= '0' && *text <= '9') {
        *style = "number";
        return strspn(text, WORD ".");
    }
    *style = length ? style_of_python_word(text, length) : NULL;
    return length ? length : 1 + strcspn(text + 1, WORD "\"'#");
}

struct listing {
    tokenizer *next_token;
    int64_t current, number; /* the line to mark, and the last one that was added */
    const char *closer;
};

static bool wants_more(const struct listing *listing)
{
    return listing->number - LINES_AROUND < listing->current;
}

/* Of a line far above the current one, it only notes what is left open. */
static void add_line(struct text *out, struct listing *listing, const char *line)
{
    bool is_shown = ++listing->number + LINES_AROUND >= listing->current;
    if (is_shown)
        text_printf(out, "<div class=\"line%s\" data-number=\"%" PRId64 "\">",
                    listing->number == listing->current ? " current" : "", listing->number);
    for (size_t at = 0, length; line[at]; at += length) {
        const char *style;
        length = listing->next_token(line + at, &listing->closer, &style);
        if (!is_shown || at >= MAX_LINE)
            continue;
        if (style)
            text_printf(out, "<span class=\"%s\">", style);
        html_add_bytes(out, line + at, at + length < MAX_LINE ? length : MAX_LINE - at);
        text_printf(out, "%s%s", style ? "</span>" : "", at + length >= MAX_LINE ? "&hellip;" : "");
    }
    text_add(out, is_shown ? "</div>" : "");
}

tpk_error *add_source(struct text *out, const char *path, int64_t current)
{
    AUTO_TEXT contents = {0}, lines = {0};
    tpk_error *error = file_read(path, MAX_FILE, &contents);
    if (error)
        return error_drop_unless_fatal(error);
    struct listing listing = {next_c_token, .current = current};
    for (char *rest = contents.data; rest && *rest && wants_more(&listing);) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "\r")] = '\0';
        add_line(&lines, &listing, line);
    }
    if (listing.number >= current)
        text_add(out, text_string(&lines));
    return text_check(&lines);
}

void add_python_source(struct text *out, const char *const *lines, size_t count, int64_t current)
{
    struct listing listing = {next_python_token, .current = current};
    if (current < 1 || (size_t)current > count)
        return;
    for (size_t i = 0; i < count && wants_more(&listing); i++)
        add_line(out, &listing, lines[i]);
}
