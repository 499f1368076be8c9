/* The JSON writer. */
#include <jansson.h>
#include <string.h>

#include "base/json.h"
#include "unit.h"

static struct text out;
static struct json writer;

static void start(void)
{
    writer = (struct json){.out = &out};
}

static void end(void)
{
    text_free(&out);
}

/* Jansson must accept it too. */
static void assert_written(const char *wanted)
{
    ck_assert_str_eq(text_string(&out), wanted);
    json_t *parsed = json_loads(wanted, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    ck_assert_ptr_nonnull(parsed);
    json_decref(parsed);
}

START_TEST(commas_stand_only_between_values)
{
    json_begin_object(&writer, NULL);
    json_begin_array(&writer, "a");
    json_begin_object(&writer, NULL);
    json_end_object(&writer);
    json_begin_array(&writer, NULL);
    json_end_array(&writer);
    json_put_null(&writer, NULL);
    json_end_array(&writer);
    json_put_bool(&writer, "b", true);
    json_put_bool(&writer, "c", false);
    json_end_object(&writer);
    assert_written("{\"a\": [{}, [], null], \"b\": true, \"c\": false}");
}
END_TEST

START_TEST(integers_keep_every_digit)
{
    json_begin_array(&writer, NULL);
    json_put_integer(&writer, NULL, INT64_MIN);
    json_put_unsigned(&writer, NULL, UINT64_MAX);
    json_end_array(&writer);
    assert_written("[-9223372036854775808, 18446744073709551615]");
}
END_TEST

START_TEST(a_list_of_integers_is_one_value)
{
    json_begin_array(&writer, NULL);
    json_put_integers(&writer, NULL, NULL, 0);
    json_put_integers(&writer, NULL, (int64_t[]){2, -3}, 2);
    json_end_array(&writer);
    assert_written("[[], [2, -3]]");
}
END_TEST

START_TEST(an_address_is_a_string_or_null)
{
    json_begin_array(&writer, NULL);
    json_put_address(&writer, NULL, 0x7fffffffe0a8);
    json_put_address(&writer, NULL, 0);
    json_end_array(&writer);
    assert_written("[\"0x7fffffffe0a8\", null]");
}
END_TEST

START_TEST(a_raw_value_gets_its_key_and_commas)
{
    json_begin_object(&writer, NULL);
    text_add(json_raw_value(&writer, "a"), "1.5");
    text_add(json_raw_value(&writer, "b"), "2e3");
    json_end_object(&writer);
    assert_written("{\"a\": 1.5, \"b\": 2e3}");
}
END_TEST

static const struct {
    const char *given, *written;
} strings[] = {
    {NULL, "null"},
    {"", "\"\""},
    {"a\"b\\c", "\"a\\\"b\\\\c\""},
    {"\n\t\x1b\x7f", "\"\\n\\u0009\\u001b\\u007f\""},
    {"ü层", "\"ü层\""},
    {"a\xff!", "\"a\\ufffd!\""},
    {"cut \xe5\xb1", "\"cut \\ufffd\\ufffd\""},
    {"\xed\xa0\x80", "\"\\ufffd\\ufffd\\ufffd\""}, /* half of a surrogate pair */
};

START_TEST(a_string_is_escaped)
{
    json_put_string(&writer, NULL, strings[_i].given);
    assert_written(strings[_i].written);
}
END_TEST

START_TEST(a_key_is_escaped)
{
    json_begin_object(&writer, NULL);
    json_put_null(&writer, "a\"\n");
    json_end_object(&writer);
    assert_written("{\"a\\\"\\n\": null}");
}
END_TEST

void add_json_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, end);
    tcase_add_test(tests, commas_stand_only_between_values);
    tcase_add_test(tests, integers_keep_every_digit);
    tcase_add_test(tests, a_list_of_integers_is_one_value);
    tcase_add_test(tests, an_address_is_a_string_or_null);
    tcase_add_test(tests, a_raw_value_gets_its_key_and_commas);
    ADD_LOOP(tests, a_string_is_escaped, strings);
    tcase_add_test(tests, a_key_is_escaped);
}
