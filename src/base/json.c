#include "base/json.h"

#include <inttypes.h>

#include "base/printable.h"

static void add_quoted(struct text *text, const char *string)
{
    text_add(text, "\"");
    for (size_t length; *string; string += length ? length : 1) {
        unsigned char byte = (unsigned char)*string;
        length = printable_length(string);
        if (byte == '\n')
            text_add(text, "\\n");
        else if (!length)
            text_printf(text, "\\u%04x", byte < 0x80 ? byte : 0xfffd);
        else if (byte == '"' || byte == '\\')
            text_printf(text, "\\%c", byte);
        else
            text_add_bytes(text, string, length);
    }
    text_add(text, "\"");
}

struct text *json_raw_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        text_add(json->out, ", ");
    if (key) {
        add_quoted(json->out, key);
        text_add(json->out, ": ");
    }
    json->needs_comma = true;
    return json->out;
}

static void begin(struct json *json, const char *key, const char *bracket)
{
    text_add(json_raw_value(json, key), bracket);
    json->needs_comma = false;
}

static void end(struct json *json, const char *bracket)
{
    text_add(json->out, bracket);
    json->needs_comma = true;
}

void json_begin_object(struct json *json, const char *key)
{
    begin(json, key, "{");
}

void json_end_object(struct json *json)
{
    end(json, "}");
}

void json_begin_array(struct json *json, const char *key)
{
    begin(json, key, "[");
}

void json_end_array(struct json *json)
{
    end(json, "]");
}

void json_put_null(struct json *json, const char *key)
{
    text_add(json_raw_value(json, key), "null");
}

void json_put_bool(struct json *json, const char *key, bool value)
{
    text_add(json_raw_value(json, key), value ? "true" : "false");
}

void json_put_integer(struct json *json, const char *key, int64_t value)
{
    text_printf(json_raw_value(json, key), "%" PRId64, value);
}

void json_put_unsigned(struct json *json, const char *key, uint64_t value)
{
    text_printf(json_raw_value(json, key), "%" PRIu64, value);
}

void json_put_integers(struct json *json, const char *key, const int64_t *values, size_t count)
{
    json_begin_array(json, key);
    text_add_integers(json->out, values, count);
    json_end_array(json);
}

void json_put_string(struct json *json, const char *key, const char *value)
{
    if (value)
        add_quoted(json_raw_value(json, key), value);
    else
        json_put_null(json, key);
}

void json_put_address(struct json *json, const char *key, uint64_t address)
{
    if (address)
        text_printf(json_raw_value(json, key), "\"0x%" PRIx64 "\"", address);
    else
        json_put_null(json, key);
}
