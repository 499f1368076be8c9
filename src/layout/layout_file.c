#include "layout/layout_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/file.h"

#define MAGIC "tensorpeek-layout 1\n"
#define CHECKSUM_FORMAT "crc32 %08lx\n"

enum {
    CHECKSUM_LENGTH = 15,
    MAX_FILE_SIZE = 1 << 20,
    MAX_BITS = 1 << 23,
    LINE_WIDTH = 100,
};

static unsigned long checksum(const char *bytes, size_t length)
{
    return crc32_z(0, (const unsigned char *)bytes, length);
}

static void print_field(const struct field *field, struct text *out)
{
    bool whole_bytes = field->bit_offset % 8 == 0 && field->bit_size % 8 == 0;
    unsigned unit = whole_bytes ? 8 : 1;
    text_printf(out, "  %s %s %" PRIu64 " %" PRIu64, whole_bytes ? "bytes" : "bits", field->path,
                field->bit_offset / unit, field->bit_size / unit);
    size_t line_start = 0;
    for (const struct enumerator *item = field->enumerators; item; item = item->next) {
        if (item == field->enumerators ||
            out->length - line_start + strlen(item->name) > LINE_WIDTH - 5) {
            line_start = out->length;
            text_add(out, "\n    values");
        }
        text_printf(out, " %s=%" PRId64, item->name, item->value);
    }
    text_add(out, "\n");
}

void layout_print(const struct layout *layout, unsigned parts, struct text *out)
{
    size_t start = out->length;
    text_add(out, MAGIC);
    for (const struct property *item = layout->properties; item; item = item->next)
        text_printf(out, "property %s %s\n", item->name, item->value);
    for (struct group group = {0}; schema_next_group(layout->schema, parts, &group);) {
        if (!layout_has_group(layout, group))
            continue;
        text_printf(out, "type %s\n", layout->schema->wants[group.first].type);
        for (size_t i = group.first; i < group.end; i++)
            if (layout->fields[i].path)
                print_field(&layout->fields[i], out);
    }
    if (!out->failed)
        text_printf(out, CHECKSUM_FORMAT, checksum(out->data + start, out->length - start));
}

tpk_error *layout_save(const struct layout *layout, unsigned parts, const char *path)
{
    AUTO_TEXT contents = {0};
    layout_print(layout, parts, &contents);
    TRY(text_check(&contents));
    return file_write(path, contents.data, contents.length);
}

struct parser {
    struct layout *layout;
    const char *type;
    size_t want; /* That of the last member line, or the schema's count if that was skipped. */
    char *rest;  /* What is left of the current line. */
};

static char *next_word(struct parser *parser)
{
    return strtok_r(NULL, " ", &parser->rest);
}

static bool parse_integer(const char *word, int64_t *ret)
{
    if (!word)
        return false;
    char *end;
    errno = 0;
    *ret = strtoll(word, &end, 10);
    return end != word && !*end && errno == 0;
}

static size_t find_want(const struct schema *schema, const char *type, const char *wanted)
{
    size_t i = 0;
    for (; i < schema->count; i++) {
        if (strcmp(schema->wants[i].type, type) != 0)
            continue;
        const char *cursor = schema->wants[i].paths, *path;
        for (size_t length; next_path(&cursor, &path, &length);)
            if (strlen(wanted) == length && memcmp(path, wanted, length) == 0)
                return i;
    }
    return i;
}

static tpk_error *malformed(void)
{
    return error_new(TPK_CORRUPT, "a line is malformed");
}

static tpk_error *parse_member(struct parser *parser, int64_t unit)
{
    struct layout *layout = parser->layout;
    const char *path = next_word(parser);
    int64_t offset, size;
    if (!parser->type || !path || !parse_integer(next_word(parser), &offset) ||
        !parse_integer(next_word(parser), &size) || offset < 0 || size < 0 ||
        offset > MAX_BITS / unit || size > MAX_BITS / unit)
        return malformed();
    parser->want = find_want(layout->schema, parser->type, path);
    if (parser->want < layout->schema->count)
        layout->fields[parser->want] = (struct field){.path = arena_copy(&layout->arena, path),
                                                      .bit_offset = (uint64_t)(offset * unit),
                                                      .bit_size = (uint64_t)(size * unit)};
    return arena_check(&layout->arena);
}

static tpk_error *parse_values(struct parser *parser)
{
    for (char *name; (name = next_word(parser));) {
        char *equals = strchr(name, '=');
        int64_t value;
        if (!equals || !parse_integer(equals + 1, &value))
            return malformed();
        *equals = '\0';
        if (parser->want < parser->layout->schema->count)
            TRY(layout_add_enumerator(parser->layout, parser->want, name, value));
    }
    return NULL;
}

static tpk_error *parse_line(struct parser *parser, char *line)
{
    const char *keyword = strtok_r(line, " ", &parser->rest);
    if (!keyword)
        return malformed();
    if (strcmp(keyword, "bytes") == 0)
        return parse_member(parser, 8);
    if (strcmp(keyword, "bits") == 0)
        return parse_member(parser, 1);
    if (strcmp(keyword, "values") == 0)
        return parse_values(parser);
    if (strcmp(keyword, "type") == 0) {
        parser->type = next_word(parser);
        return parser->type ? NULL : malformed();
    }
    const char *name = next_word(parser), *value = next_word(parser);
    if (strcmp(keyword, "property") != 0 || !name || !value)
        return malformed();
    return layout_set_property(parser->layout, name, value);
}

tpk_error *layout_parse(struct layout *layout, char *contents, size_t length)
{
    if (length < strlen(MAGIC) + CHECKSUM_LENGTH || !starts_with(contents, MAGIC))
        return error_new(TPK_CORRUPT, "it is not a layout of format 1");
    length -= CHECKSUM_LENGTH;
    char expected[32];
    snprintf(expected, sizeof(expected), CHECKSUM_FORMAT, checksum(contents, length));
    if (memcmp(contents + length, expected, CHECKSUM_LENGTH) != 0)
        return error_new(TPK_CORRUPT, "its checksum is wrong");
    contents[length] = '\0';

    struct parser parser = {.layout = layout, .want = layout->schema->count};
    char *lines;
    for (char *line = strtok_r(contents + strlen(MAGIC), "\n", &lines); line;
         line = strtok_r(NULL, "\n", &lines))
        TRY(parse_line(&parser, line));
    return NULL;
}

tpk_error *layout_load(struct layout *layout, const char *path)
{
    AUTO_TEXT contents = {0};
    TRY(file_read(path, MAX_FILE_SIZE, &contents));
    tpk_error *error = layout_parse(layout, contents.data, contents.length);
    if (error)
        return error_replace(error, TPK_CORRUPT, "%s is damaged: %s", path,
                             tpk_error_message(error));
    return NULL;
}
