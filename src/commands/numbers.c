#include "commands/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tensor/tensor.h"

static const char digits[] = "0123456789";

tpk_error *evaluate(const struct tpk_front_end *front_end, const char *expression,
                    struct tpk_value *ret)
{
    enum tpk_answer answer = TPK_ABORT;
    *ret = (struct tpk_value){0};
    front_end->evaluate(front_end->context, expression, ret, &answer);
    return answer == TPK_YES ? NULL : error_cancelled();
}

static bool has_octal_number(const char *text)
{
    for (const char *at = text; *at; at++) {
        bool starts_number =
            at == text || !(is_identifier_character(at[-1]) || strchr(".$", at[-1]));
        const char *after_zeros = at + strspn(at, "0");
        bool is_exponent =
            at - text > 2 && strchr("+-", at[-1]) && strchr("eE", at[-2]) && strchr(digits, at[-3]);
        if (starts_number && !is_exponent && after_zeros > at && *after_zeros >= '1' &&
            *after_zeros <= '9')
            return true;
    }
    return false;
}

tpk_error *refuse_unlike_python(const char *index)
{
    if (!*index)
        return error_new(TPK_INVALID, "an index is missing");
    if (has_comma_operator(index) || *index == '[')
        return error_new(TPK_INVALID, "%s is a sequence; an index must be one integer or a slice",
                         index);
    if (has_octal_number(index))
        return error_new(TPK_INVALID, "%s has a leading zero, which C would read as octal", index);
    return is_quoted(index, "'") ? error_new(TPK_INVALID, "%s is not an integer", index) : NULL;
}

bool parse_address(const char *text, uint64_t *ret)
{
    char *end;
    errno = 0;
    *ret = strtoull(text, &end, starts_with(text, "0x") || starts_with(text, "0X") ? 16 : 10);
    return *text >= '0' && *text <= '9' && !*end && !errno;
}

/* A number too large for 64 bits becomes the largest. As the bound of a slice it is clamped anyway.
 */
static bool parse_integer_literal(const char *text, int64_t *ret)
{
    const char *magnitude = text + (*text == '-' || *text == '+');
    char *end;
    *ret =
        strtoll(text, &end, starts_with(magnitude, "0x") || starts_with(magnitude, "0X") ? 16 : 10);
    return *magnitude >= '0' && *magnitude <= '9' && !*end;
}

static tpk_error *evaluate_or_fail(const struct tpk_front_end *front_end, const char *text,
                                   struct tpk_value *ret)
{
    TRY(evaluate(front_end, text, ret));
    return ret->error ? error_new(TPK_INVALID, "%s", ret->error) : NULL;
}

tpk_error *parse_integer(const struct tpk_front_end *front_end, const char *text, int64_t *ret)
{
    if (parse_integer_literal(text, ret))
        return NULL;
    if (!front_end)
        return error_new(TPK_INVALID, "'%.80s' is not a number%s", text,
                         strchr(text, ' ') ? "; is a comma missing?" : "");
    struct tpk_value value;
    TRY(evaluate_or_fail(front_end, text, &value));
    if (value.kind != TPK_VALUE_SIGNED && value.kind != TPK_VALUE_UNSIGNED)
        return error_new(TPK_INVALID, "%s is not an integer", text);
    *ret = value.kind == TPK_VALUE_UNSIGNED && value.word > INT64_MAX ? INT64_MAX
                                                                      : (int64_t)value.word;
    return NULL;
}

/* An integer in a place where the user may be thinking in Python. */
static tpk_error *parse_index(const struct tpk_front_end *front_end, const char *text, int64_t *ret)
{
    if (front_end)
        TRY(refuse_unlike_python(text));
    return parse_integer(front_end, text, ret);
}

tpk_error *parse_real(const struct tpk_front_end *front_end, const char *text, double *ret)
{
    struct tpk_value value = {.kind = TPK_VALUE_OTHER};
    if (front_end) {
        TRY(evaluate_or_fail(front_end, text, &value));
    } else {
        char *end;
        value.real = strtod(text, &end);
        value.kind = end > text && !*end ? TPK_VALUE_REAL : TPK_VALUE_OTHER;
    }
    if (value.kind == TPK_VALUE_SIGNED)
        *ret = (double)(int64_t)value.word;
    else if (value.kind == TPK_VALUE_UNSIGNED)
        *ret = (double)value.word;
    else if (value.kind == TPK_VALUE_REAL)
        *ret = value.real;
    else
        return error_new(TPK_INVALID, "'%.80s' is not a number", text);
    return NULL;
}

tpk_error *parse_integer_list(const struct tpk_front_end *front_end, struct arena *arena,
                              const char *text, int *count, const int64_t **ret)
{
    struct pieces items = split_at(arena, without_brackets(arena, text, "(["), ',');
    int64_t *values = ARENA_NEW(arena, int64_t, items.count);
    TRY(arena_check(arena));
    if (items.count > MAX_RANK)
        return error_new(TPK_INVALID, "over %d dimensions", MAX_RANK);
    *count = 0;
    for (size_t i = 0; i < items.count; i++)
        if (*items.items[i])
            TRY(parse_index(front_end, items.items[i], &values[(*count)++]));
    *ret = values;
    return NULL;
}

tpk_error *parse_size(struct arena *arena, const char *text, int64_t *ret)
{
    static const char units[] = "kmgt";
    const char *at = lower_case(arena, text);
    TRY(arena_check(arena));
    /* By hand, since strtod would want the decimal point of the user's locale. */
    long double value = 0, scale = 1;
    size_t whole = strspn(at, digits),
           fraction = at[whole] == '.' ? strspn(at + whole + 1, digits) : 0;
    for (size_t i = 0; i < whole; i++)
        value = value * 10 + (at[i] - '0');
    at += whole + (at[whole] == '.');
    for (size_t i = 0; i < fraction; i++) {
        value = value * 10 + (*at++ - '0');
        scale *= 10;
    }
    at += strspn(at, " ");
    const char *unit = *at ? strchr(units, *at) : NULL;
    if (unit) {
        value *= (long double)(UINT64_C(1) << 10 * (unit - units + 1));
        at += at[1] == 'i' ? 2 : 1;
    }
    if (!whole || (*at && strcmp(at, "b") != 0))
        return error_new(TPK_INVALID, "'%.40s' is not a size, such as 4096 or 1.5M", text);
    *ret = value / scale < (long double)INT64_MAX ? (int64_t)(value / scale) : INT64_MAX;
    return NULL;
}

/* The length of the C++ name with "::" in it that starts the text; 0 if none does. */
static size_t scoped_name_length(const char *text)
{
    size_t length = 0, parts = 0;
    for (const char *at = text; is_identifier_character(*at) && !strchr(digits, *at); at += 2) {
        while (is_identifier_character(*at))
            at++;
        length = (size_t)(at - text);
        parts++;
        if (!starts_with(at, "::"))
            break;
    }
    return parts > 1 ? length : 0;
}

/* `a::b` is a C++ name if the debugger knows one, and otherwise a start and a step. This puts the
 * known names in parentheses, so that their colons are not taken for a slice's. */
static tpk_error *protect_scoped_names(const struct tpk_front_end *front_end, struct arena *arena,
                                       const char *text, const char **ret)
{
    AUTO_TEXT out = {0};
    for (const char *at = text; *at;) {
        size_t length = at == text || !is_identifier_character(at[-1]) ? scoped_name_length(at) : 0;
        const char *piece = arena_printf(arena, "%.*s", length ? (int)length : 1, at);
        struct tpk_value value = {0};
        TRY(arena_check(arena));
        if (length)
            TRY(evaluate(front_end, piece, &value));
        text_printf(&out, length && !value.error ? "(%s)" : "%s", piece);
        at += strlen(piece);
    }
    *ret = text_move(&out, arena);
    return NULL;
}

static tpk_error *add_slice_item(const struct tpk_front_end *front_end, struct arena *arena,
                                 const char *item, struct text *out)
{
    if (strcmp(item, "...") == 0 || strcmp(item, "None") == 0) {
        text_add(out, item);
        return NULL;
    }
    if (!*item)
        return error_new(TPK_INVALID, "an index is missing");
    if (front_end && strstr(item, "::"))
        TRY(protect_scoped_names(front_end, arena, item, &item));
    struct pieces bounds = split_at(arena, item, ':');
    TRY(arena_check(arena));
    if (bounds.count > 3)
        return error_new(TPK_INVALID, "bad slice %s", item);
    for (size_t i = 0; i < bounds.count; i++) {
        int64_t bound;
        text_add(out, i ? ":" : "");
        if (!*bounds.items[i] || strcmp(bounds.items[i], "None") == 0)
            continue;
        TRY(parse_index(front_end, without_brackets(arena, bounds.items[i], "("), &bound));
        text_printf(out, "%" PRId64, bound);
    }
    return NULL;
}

tpk_error *parse_slice(const struct tpk_front_end *front_end, struct arena *arena, const char *text,
                       const char **ret)
{
    /* In Python, x[(0, 1)] is x[0, 1], and x[0,] is x[0]. */
    struct pieces items = split_at(arena, without_brackets(arena, text, "("), ',');
    if (items.count == 1) /* The parentheses may hold a colon that is C's, as in x[(a ? 0 : 1)]. */
        items = split_at(arena, text, ',');
    if (items.count > 1 && !*items.items[items.count - 1])
        items.count--;
    AUTO_TEXT out = {0};
    TRY(arena_check(arena));
    for (size_t i = 0; i < items.count; i++) {
        text_add(&out, i ? "," : "");
        TRY(add_slice_item(front_end, arena, items.items[i], &out));
    }
    *ret = text_move(&out, arena);
    return arena_check(arena);
}
