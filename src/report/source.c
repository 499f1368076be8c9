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

/* Returns the length of the token that `text` starts with, and gives its style. */
static size_t next_token(const char *text, bool *in_comment, const char **style)
{
    size_t length = strspn(text, WORD);
    if (*in_comment || starts_with(text, "/*")) {
        const char *end = strstr(text + (*in_comment ? 0 : 2), "*/");
        *in_comment = !end;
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

/* Adds one line. If `out` is NULL, it only keeps track of whether a comment is open. */
static void add_line(struct text *out, const char *line, bool *in_comment)
{
    for (size_t at = 0, length; line[at]; at += length) {
        const char *style;
        length = next_token(line + at, in_comment, &style);
        if (!out || at >= MAX_LINE)
            continue;
        if (style)
            text_printf(out, "<span class=\"%s\">", style);
        html_add_bytes(out, line + at, at + length < MAX_LINE ? length : MAX_LINE - at);
        text_printf(out, "%s%s", style ? "</span>" : "", at + length >= MAX_LINE ? "&hellip;" : "");
    }
}

tpk_error *add_source(struct text *out, const char *path, int64_t current)
{
    AUTO_TEXT contents = {0}, lines = {0};
    tpk_error *error = file_read(path, MAX_FILE, &contents);
    if (error)
        return error_drop_unless_fatal(error);
    bool in_comment = false;
    int64_t number = 0;
    for (char *rest = contents.data; rest && *rest && number - LINES_AROUND < current;) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "\r")] = '\0';
        bool shown = ++number + LINES_AROUND >= current;
        if (shown)
            text_printf(&lines, "<div class=\"line%s\" data-number=\"%" PRId64 "\">",
                        number == current ? " current" : "", number);
        add_line(shown ? &lines : NULL, line, &in_comment);
        text_add(&lines, shown ? "</div>" : "");
    }
    if (number >= current)
        text_add(out, text_string(&lines));
    return text_check(&lines);
}
