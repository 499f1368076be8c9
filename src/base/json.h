/* The one writer of JSON. It places the commas and escapes the strings.
 *
 * Each function adds one value. `key` is its name within an object, and NULL within an array or at
 * the top. Lack of memory is remembered by the text, as for any other addition to it. */
#pragma once

#include "base/text.h"

struct json {
    struct text *out;
    bool needs_comma;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_put_null(struct json *json, const char *key);
void json_put_bool(struct json *json, const char *key, bool value);
void json_put_integer(struct json *json, const char *key, int64_t value);
void json_put_unsigned(struct json *json, const char *key, uint64_t value);
void json_put_integers(struct json *json, const char *key, const int64_t *values, size_t count);
/* A NULL value is written as null. */
void json_put_string(struct json *json, const char *key, const char *value);
/* Writes an address as a hexadecimal string, since readers of JSON round large numbers. The address
 * 0 is written as null. */
void json_put_address(struct json *json, const char *key, uint64_t address);

/* Begins a value and returns the text, to which the caller adds a number or other valid JSON. */
struct text *json_raw_value(struct json *json, const char *key);
