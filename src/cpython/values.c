#include "cpython/values.h"

#include <inttypes.h>
#include <string.h>

#include "base/printable.h"
#include "cpython/references.h"
#include "format/number.h"

enum {
    DIGIT_BITS = 30,
    MOST_DIGITS = 3,
    BRIEF_CHARACTERS = 60,
    LITERAL_CHARACTERS = 500,
    MOST_ITEMS = 8,
    MAX_DEPTH = 3,
    LINE_ROOM = 100, /* no further item is begun once a text has this many bytes */
    /* From 3.12, the low bits of an int's tag are 2 if it is negative, and the rest is its length.
     */
    TAG_SIGN = 3,
    TAG_NEGATIVE = 2,
    TAG_LENGTH_SHIFT = 3,
};

static tpk_error *count_digits(const struct python *python, uint64_t object, uint64_t *count,
                               bool *is_negative)
{
    bool has_tag = layout_has(&python->layout, PY_INT_TAG);
    uint64_t word;
    TRY(python_member(python, has_tag ? PY_INT_TAG : PY_SIZE, object, &word));
    *is_negative = has_tag ? (word & TAG_SIGN) == TAG_NEGATIVE : (int64_t)word < 0;
    *count = has_tag ? word >> TAG_LENGTH_SHIFT : *is_negative ? -word : word;
    return NULL;
}

/* *fits is false if the magnitude needs more than 64 bits. */
static tpk_error *read_magnitude(const struct python *python, uint64_t object, uint64_t *ret,
                                 bool *is_negative, bool *fits)
{
    uint64_t count;
    uint32_t digits[MOST_DIGITS] = {0};
    TRY(count_digits(python, object, &count, is_negative));
    if (count <= MOST_DIGITS)
        TRY(target_read(python->target, object + python_offset(python, PY_INT_DIGITS), digits,
                        count * sizeof(*digits)));
    *fits = count <= MOST_DIGITS && digits[2] >> (64 - 2 * DIGIT_BITS) == 0;
    *ret = digits[0] | (uint64_t)digits[1] << DIGIT_BITS | (uint64_t)digits[2] << 2 * DIGIT_BITS;
    return NULL;
}

tpk_error *python_integer(struct python *python, uint64_t object, int64_t *ret)
{
    struct python_class *class;
    uint64_t magnitude;
    bool is_negative, fits;
    TRY(python_class_of(python, object, &class));
    if (class->kind != KIND_INT)
        return error_new(TPK_INVALID, "its type is %s, not int", class->name);
    TRY(read_magnitude(python, object, &magnitude, &is_negative, &fits));
    if (!fits || magnitude > INT64_MAX)
        return error_new(TPK_INVALID, "the int is too large");
    *ret = is_negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return NULL;
}

struct writer {
    struct python *python;
    const struct brief_hook *hook;
    struct text *out;
    size_t start; /* of our part of the text */
    uint64_t most_characters;
    bool is_literal; /* nothing so far was cut short or only described */
};

static tpk_error *add_int(struct writer *writer, uint64_t object, enum python_kind kind)
{
    uint64_t magnitude;
    bool is_negative, fits;
    TRY(read_magnitude(writer->python, object, &magnitude, &is_negative, &fits));
    if (kind == KIND_BOOL)
        text_add(writer->out, magnitude ? "True" : "False");
    else if (fits)
        text_printf(writer->out, "%s%" PRIu64, is_negative ? "-" : "", magnitude);
    else
        text_add(writer->out, "<int of over 64 bits>");
    writer->is_literal &= fits;
    return NULL;
}

static tpk_error *add_float(struct writer *writer, uint64_t object)
{
    double value;
    TRY(target_read(writer->python->target, object + python_offset(writer->python, PY_FLOAT_VALUE),
                    &value, sizeof(value)));
    text_add_double(writer->out, value);
    return NULL;
}

/* Adds the character that a string starts with as repr() does, and returns its length in bytes. */
static size_t add_escaped(struct text *out, const char *rest, char quote)
{
    static const char plain[] = "\n\r\t\\", letters[] = "nrt\\";
    const unsigned char *bytes = (const unsigned char *)rest;
    const char *special = strchr(plain, *rest);
    if (special || *rest == quote) {
        text_printf(out, "\\%c", special ? letters[special - plain] : quote);
        return 1;
    }
    size_t length = printable_length(rest);
    if (length) {
        text_add_bytes(out, rest, length);
        return length;
    }
    unsigned point = *bytes & (*bytes < 0x80 ? 0x7f : *bytes < 0xe0 ? 0x1f : 0x0f);
    for (length = 1; (bytes[length] & 0xc0) == 0x80; length++)
        point = point << 6 | (bytes[length] & 0x3f);
    text_printf(out, point < 0x100 ? "\\x%02x" : point < 0x10000 ? "\\u%04x" : "\\U%08x", point);
    return length;
}

static tpk_error *add_str(struct writer *writer, uint64_t object)
{
    AUTO_TEXT characters = {0};
    uint64_t length = 0;
    TRY(python_add_characters(writer->python, object, writer->most_characters, &characters,
                              &length));
    const char *rest = text_string(&characters);
    char quote = strchr(rest, '\'') && !strchr(rest, '"') ? '"' : '\'';
    text_repeat(writer->out, quote, 1);
    while (*rest)
        rest += add_escaped(writer->out, rest, quote);
    text_repeat(writer->out, quote, 1);
    text_add(writer->out, length > writer->most_characters ? "..." : "");
    writer->is_literal &= length <= writer->most_characters;
    return NULL;
}

static tpk_error *add_value(struct writer *writer, uint64_t object, int depth);

static tpk_error *add_container(struct writer *writer, uint64_t object,
                                const struct python_class *class, int depth)
{
    const char *brackets = class->kind == KIND_TUPLE                             ? "()"
                           : class->kind == KIND_SET || class->kind == KIND_DICT ? "{}"
                                                                                 : "[]";
    AUTO_ARRAY items = {0};
    uint64_t length, shown = 0;
    TRY(python_length(writer->python, object, class, &length));
    if (depth < MAX_DEPTH)
        TRY(python_gapless_items(writer->python, object, class,
                                 length < MOST_ITEMS ? length : MOST_ITEMS, &items));
    bool has_literal =
        strcmp(class->full_name, "set") == 0
            ? length > 0
            : class->is_builtin && !starts_with(class->name, "frozen") && class->kind != KIND_DEQUE;
    if (!has_literal && class->kind == KIND_SET && length == 0) {
        text_printf(writer->out, "%s()", class->name);
        return NULL;
    }
    bool is_wrapped = !has_literal && class->kind != KIND_TUPLE;
    text_printf(writer->out, "%s%s%c", has_literal ? "" : class->name, is_wrapped ? "(" : "",
                brackets[0]);
    FOR_EACH (struct python_reference, item, &items) {
        if (writer->out->length - writer->start >= LINE_ROOM)
            break;
        text_add(writer->out, shown++ ? ", " : "");
        if (item->kind == BY_KEY) {
            TRY(add_value(writer, item->key, depth + 1));
            text_add(writer->out, ": ");
        }
        TRY(add_value(writer, item->target, depth + 1));
    }
    if (shown < length)
        text_printf(writer->out, "%s... %" PRIu64 " item%s", shown ? ", " : "", length,
                    length == 1 ? "" : "s");
    else if (length == 1 && class->kind == KIND_TUPLE)
        text_add(writer->out, ",");
    text_printf(writer->out, "%c%s", brackets[1], is_wrapped ? ")" : "");
    writer->is_literal &= shown == length && class->kind == KIND_TUPLE && class->is_builtin;
    return NULL;
}

static tpk_error *add_description(struct writer *writer, uint64_t object,
                                  const struct python_class *class)
{
    struct python *python = writer->python;
    struct python_class *itself;
    const char *name = NULL;
    uint64_t word = 0;
    writer->is_literal = false;
    if (class->kind == KIND_BYTES) {
        TRY(python_member(python, PY_SIZE, object, &word));
        text_printf(writer->out, "<%" PRIu64 " byte%s>", word, word == 1 ? "" : "s");
        return NULL;
    }
    if (class->kind == KIND_TYPE) {
        TRY(python_class_at(python, object, &itself));
        text_printf(writer->out, "<class %s>", itself->name);
        return NULL;
    }
    if (class->kind == KIND_FUNCTION)
        TRY(python_member(python, PY_FUNCTION_NAME, object, &word));
    else if (class->kind == KIND_MODULE)
        TRY(python_own_attribute(python, object, "__name__", &word));
    if (word)
        TRY(python_string(python, word, &python->arena, &name));
    text_printf(writer->out, "<%s%s%s>", class->name, name ? " " : "", name ? name : "");
    return NULL;
}

static tpk_error *add_scalar(struct writer *writer, uint64_t object, enum python_kind kind)
{
    if (kind == KIND_NONE) {
        text_add(writer->out, "None");
        return NULL;
    }
    return kind == KIND_STR     ? add_str(writer, object)
           : kind == KIND_FLOAT ? add_float(writer, object)
                                : add_int(writer, object, kind);
}

static tpk_error *add_readable(struct writer *writer, uint64_t object, int depth)
{
    struct python_class *class;
    bool is_done = false;
    TRY(python_class_of(writer->python, object, &class));
    if (writer->hook)
        TRY(writer->hook->add(writer->hook->context, object, class, writer->out, &is_done));
    if (is_done)
        return NULL;
    if (is_python_container(class->kind))
        return add_container(writer, object, class, depth);
    if (class->kind < KIND_NONE || class->kind > KIND_STR)
        return add_description(writer, object, class);
    /* A subclass, such as an Enum or NumPy's float64, is written around its value. */
    writer->is_literal &= class->is_builtin;
    text_printf(writer->out, "%s%s", class->is_builtin ? "" : class->name,
                class->is_builtin ? "" : "(");
    TRY(add_scalar(writer, object, class->kind));
    text_add(writer->out, class->is_builtin ? "" : ")");
    return NULL;
}

static tpk_error *add_value(struct writer *writer, uint64_t object, int depth)
{
    tpk_error *error = add_readable(writer, object, depth);
    if (error && !error_is_fatal(error)) {
        text_printf(writer->out, "<%s>", tpk_error_message(error));
        writer->is_literal = false;
    }
    return error_drop_unless_fatal(error);
}

tpk_error *python_add_brief(struct python *python, uint64_t object, const struct brief_hook *hook,
                            struct text *out)
{
    return add_value(&(struct writer){python, hook, out, out->length, BRIEF_CHARACTERS, true},
                     object, 0);
}

tpk_error *python_add_literal(struct python *python, uint64_t object, struct text *out,
                              bool *is_literal)
{
    AUTO_TEXT text = {0};
    struct writer writer = {python, NULL, &text, 0, LITERAL_CHARACTERS, true};
    TRY(add_value(&writer, object, 0));
    *is_literal = writer.is_literal;
    text_add(out, *is_literal ? text_string(&text) : "");
    return text_check(&text);
}
