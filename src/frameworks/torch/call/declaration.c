#include "frameworks/torch/call/declaration.h"

#include <string.h>

#include "target/type_name.h"

#define DIGITS "0123456789"
#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

/* The first of `stops` that is outside brackets and quotes, or the end. */
static const char *find_outside(const char *text, const char *stops)
{
    int depth = 0;
    char quote = 0;
    for (const char *at = text;; at++) {
        if (!*at || (!depth && !quote && strchr(stops, *at)))
            return at;
        if (quote && *at == '\\' && at[1])
            at++;
        else if (quote || *at == '"' || *at == '\'')
            quote = (char)(quote == *at ? 0 : quote ? quote : *at);
        else if (*at != '>' || at == text || at[-1] != '-') /* Not the arrow of `Tensor(a -> *)`. */
            depth += (strchr("(<[{", *at) != NULL) - (strchr(")>]}", *at) != NULL);
    }
}

static const char *trimmed(const char *start, const char *end, struct arena *arena)
{
    start += strspn(start, " \n");
    while (end > start && (end[-1] == ' ' || end[-1] == '\n'))
        end--;
    return arena_printf(arena, "%.*s", end > start ? (int)(end - start) : 0, start);
}

bool split_parameters(const char *list, char separator, struct arena *arena,
                      struct declaration *declaration)
{
    const char separators[] = {separator, 0}, stops[] = {separator, '=', 0};
    declaration->count = 0;
    for (const char *end; *list; list = end + (*end != 0)) {
        const char *item = trimmed(list, find_outside(list, stops), arena);
        end = find_outside(list, separators);
        if (!*item || strcmp(item, "*") == 0)
            continue;
        const char *name = item + strlen(item);
        while (name > item && strchr(IDENTIFIER, name[-1]))
            name--;
        if (name == item || !*name || declaration->count == MAX_PARAMETERS)
            return false;
        declaration->parameters[declaration->count++] =
            (struct declared_parameter){trimmed(item, name, arena), name};
    }
    return true;
}

static bool word_is(const char *word, size_t length, const char *text)
{
    return strncmp(word, text, length) == 0 && !text[length];
}

static void add_word(struct text *out, const char *word, size_t length)
{
    static const char *const aliases[][2] = {
        {"int64_t", "long"},
        {"int8_t", "signedchar"},
        {"DeviceIndex", "signedchar"},
        {"DimVector", "SmallVector<long,5>"},
        {"DimnameList", "ArrayRef<Dimname>"},
        {"IOptTensorListRef", "IListRef<OptionalTensorRef>"},
        {"ITensorListRef", "IListRef<Tensor>"},
        {"IntArrayRef", "ArrayRef<long>"},
        {"OptionalIntArrayRef", "OptionalArrayRef<long>"},
        {"OptionalScalarRef", "OptionalRef<Scalar>"},
        {"OptionalSymIntArrayRef", "OptionalArrayRef<SymInt>"},
        {"SymIntArrayRef", "ArrayRef<SymInt>"},
        {"TensorList", "ArrayRef<Tensor>"},
        {"string_view", "basic_string_view<char>"},
        {"variable_list", "vector<Tensor>"},
    };
    for (size_t i = 0; i < COUNT(aliases); i++) {
        if (word[0] == aliases[i][0][0] && word_is(word, length, aliases[i][0])) {
            text_add(out, aliases[i][1]);
            return;
        }
    }
    size_t digits = strspn(word, DIGITS);
    text_add_bytes(out, word, digits ? digits : length); /* `3ul` is 3. */
}

/* Spells a type with no namespaces, spaces, aliases or default template arguments, and with `const`
 * last. */
static void add_plain_spelling(struct text *out, const char *type)
{
    bool is_const = false;
    while (*type) {
        size_t length = strspn(type, IDENTIFIER);
        if (starts_with(type, ", std::allocator<") || starts_with(type, ", std::char_traits<")) {
            type = find_outside(type + 1, ">");
            continue;
        }
        if (word_is(type, length, "const"))
            is_const = true;
        else if (length && type[length] != ':')
            add_word(out, type, length);
        else if (!length && *type != ' ' && *type != ':')
            text_add_bytes(out, type, 1);
        type += length ? length : 1;
    }
    text_add(out, is_const ? " const" : "");
}

bool is_same_type(const char *declared, const char *demangled)
{
    AUTO_TEXT first = {0};
    AUTO_TEXT second = {0};
    add_plain_spelling(&first, declared);
    add_plain_spelling(&second, demangled);
    return !first.failed && !second.failed &&
           strcmp(text_string(&first), text_string(&second)) == 0;
}

static const char *spelling_of_one(const char *declared)
{
    static const char *const known[] = {
        "at::Tensor",
        "at::Tensor&",
        "void",
        "std::vector<at::Tensor, std::allocator<at::Tensor> >",
        "at::Tensor const&",
        "bool",
        "long",
        "double",
        "c10::MemoryFormat",
        "c10::QScheme",
        "c10::Scalar",
        "c10::ScalarType",
        "c10::SmallVector<long, 5u>",
        "c10::SymBool",
        "c10::SymInt",
        "std::vector<long, std::allocator<long> >",
    };
    for (size_t i = 0; i < COUNT(known); i++)
        if (is_same_type(declared, known[i]))
            return known[i];
    return NULL;
}

const char *demangled_spelling(const char *declared, struct arena *arena)
{
    if (!starts_with(declared + strspn(declared, ":"), "std::tuple<"))
        return spelling_of_one(declared);
    const char *items = "", *item;
    for (int i = 0; *(item = template_argument(declared, i, arena)); i++) {
        if (i == MAX_PARAMETERS || !(item = spelling_of_one(item)))
            return NULL;
        items = arena_printf(arena, "%s%s%s", items, i ? ", " : "", item);
    }
    return arena_printf(arena, "std::tuple<%s%s>", items, ends_with(items, ">") ? " " : "");
}
