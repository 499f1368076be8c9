/* The optional callbacks of tensorpeek.h that neither of our own front ends offers. */
#include <inttypes.h>
#include <string.h>

#include "mock_python.h"
#include "target/module.h"

enum {
    LARGE = 1 << 20, /* bytes */
};

/* ---- symbol ---- */

static tpk_error *look_up(const char *name, struct definitions *ret)
{
    const struct module *executable = NULL;
    mock_add_module("/mock/a.out", MOCK_BASE);
    mock_open();
    ASSERT_OK(target_modules(&mock.session->target, &executable));
    return target_symbol(&mock.session->target, executable, name, ret);
}

static tpk_error *open_array(tpk_tensor **ret)
{
    mock_load_python("3.11", "python3.11");
    mock_load_numpy();
    mock_open();
    uint64_t data = mock_copy((float[]){1, 2}, 2 * sizeof(float));
    return tpk_tensor_open(mock.session, numpy_floats(mock_python.ndarray, data, 2), ret);
}

/* The mock's Python has no symbol table, so only the callback can give its symbols. */
START_TEST(symbols_stand_in_for_a_symbol_table)
{
    tpk_tensor *tensor = NULL;
    AUTO_FREE char *text = NULL;
    ASSERT_OK(open_array(&tensor));
    ASSERT_OK(tpk_tensor_format(tensor, TPK_STYLE_FULL, NULL, &text));
    ck_assert_str_eq(text, "numpy.ndarray(shape=[2], dtype=float32) [1., 2.]");
    tpk_tensor_close(tensor);
}
END_TEST

START_TEST(without_the_callback_symbols_need_the_file)
{
    mock.callbacks.symbol = NULL;
    assert_fails(look_up("counter", &(struct definitions){0}), TPK_NOT_FOUND, "/mock/a.out");
}
END_TEST

START_TEST(each_definition_is_asked_for_in_turn)
{
    struct definitions found;
    mock_add_symbol("counter", 100);
    mock_add_symbol("other", 200);
    mock_add_symbol("counter", 300);
    ASSERT_OK(look_up("counter", &found));
    ck_assert_uint_eq(found.count, 2);
    ck_assert_uint_eq(found.symbols[0].address, 100);
    ck_assert_uint_eq(found.symbols[1].address, 300);
}
END_TEST

START_TEST(an_unknown_symbol_has_no_definitions)
{
    struct definitions found;
    ASSERT_OK(look_up("counter", &found));
    ck_assert_uint_eq(found.count, 0);
}
END_TEST

START_TEST(only_so_many_definitions_are_taken)
{
    struct definitions found;
    for (uint64_t i = 0; i <= MAX_DEFINITIONS; i++)
        mock_add_symbol("counter", 100 + i);
    ASSERT_OK(look_up("counter", &found));
    ck_assert_uint_eq(found.count, MAX_DEFINITIONS);
}
END_TEST

START_TEST(an_aborted_symbol_cancels)
{
    mock.symbol.answer = TPK_ABORT;
    assert_fails(open_array(&(tpk_tensor *){NULL}), TPK_CANCELLED, "interrupted");
}
END_TEST

/* ---- bulk_read ---- */

static void open_with_bulk_read(void)
{
    mock.callbacks.bulk_read = mock_bulk_read;
    mock_open();
}

/* Reads new memory, and checks the bytes if that succeeds. */
static tpk_error *read_bytes(int space, size_t length)
{
    uint64_t address = mock_allocate(length);
    memset(mock_at(address), 7, length);
    unsigned char *buffer = ARENA_NEW(&mock.arena, unsigned char, length);
    TRY(target_read_values(&mock.session->target, space, address, buffer, length));
    ck_assert(memcmp(buffer, mock_at(address), length) == 0);
    return NULL;
}

START_TEST(a_large_read_is_a_bulk_read)
{
    open_with_bulk_read();
    ASSERT_OK(read_bytes(TPK_SPACE_HOST, LARGE));
    ck_assert_uint_eq(mock.bulk_read.bytes, LARGE);
    ck_assert_uint_eq(mock.read.calls, 0);
}
END_TEST

START_TEST(a_small_read_is_not)
{
    open_with_bulk_read();
    ASSERT_OK(read_bytes(TPK_SPACE_HOST, 64));
    ck_assert_uint_eq(mock.bulk_read.calls, 0);
}
END_TEST

START_TEST(a_device_is_never_read_in_bulk)
{
    open_with_bulk_read();
    assert_fails(read_bytes(TPK_SPACE_CUDA, LARGE), TPK_UNREADABLE, "device memory");
    ck_assert_uint_eq(mock.bulk_read.calls, 0);
}
END_TEST

START_TEST(a_refused_bulk_read_falls_back_to_read)
{
    open_with_bulk_read();
    mock.bulk_read.answer = TPK_NO;
    ASSERT_OK(read_bytes(TPK_SPACE_HOST, LARGE));
    ck_assert_uint_eq(mock.read.bytes, LARGE);
}
END_TEST

START_TEST(an_aborted_bulk_read_cancels)
{
    open_with_bulk_read();
    mock.bulk_read.answer = TPK_ABORT;
    assert_fails(read_bytes(TPK_SPACE_HOST, LARGE), TPK_CANCELLED, "interrupted");
}
END_TEST

START_TEST(filler_from_a_bulk_read_is_not_believed)
{
    open_with_bulk_read();
    mock.read.origin = mock.bulk_read.origin = TPK_FROM_NOWHERE;
    assert_fails(read_bytes(TPK_SPACE_HOST, LARGE), TPK_UNREADABLE, "not in the core");
    char byte;
    ck_assert(
        !target_read_on_any_thread(&mock.session->target, TPK_SPACE_HOST, MOCK_BASE, &byte, 1));
}
END_TEST

START_TEST(a_bulk_read_beyond_the_given_size_is_not_seen)
{
    mock.callbacks.size = offsetof(struct tpk_callbacks, bulk_read);
    open_with_bulk_read();
    ASSERT_OK(read_bytes(TPK_SPACE_HOST, LARGE));
    ck_assert_uint_eq(mock.bulk_read.calls, 0);
}
END_TEST

static void assert_scan_finds_last_byte(void)
{
    uint64_t address = mock_allocate(LARGE);
    const char *out = NULL;
    *mock_at(address + LARGE - 1) = 9;
    ASSERT_OK(
        mock_command(arena_printf(&mock.arena, "stats --json --dtype uint8 --shape %d 0x%" PRIx64,
                                  LARGE, address),
                     &out));
    ck_assert_msg(strstr(out, "\"max\": 9,"), "%s", out);
}

START_TEST(a_scan_reads_in_bulk)
{
    open_with_bulk_read();
    assert_scan_finds_last_byte();
    ck_assert_uint_eq(mock.read.calls, 0);
}
END_TEST

START_TEST(a_scan_falls_back_to_read)
{
    open_with_bulk_read();
    mock.bulk_read.answer = TPK_NO;
    assert_scan_finds_last_byte();
    ck_assert_uint_ge(mock.read.bytes, LARGE);
}
END_TEST

void add_callbacks_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, mock_start, mock_end_python);
    tcase_add_test(tests, symbols_stand_in_for_a_symbol_table);
    tcase_add_test(tests, without_the_callback_symbols_need_the_file);
    tcase_add_test(tests, each_definition_is_asked_for_in_turn);
    tcase_add_test(tests, an_unknown_symbol_has_no_definitions);
    tcase_add_test(tests, only_so_many_definitions_are_taken);
    tcase_add_test(tests, an_aborted_symbol_cancels);
    tcase_add_test(tests, a_large_read_is_a_bulk_read);
    tcase_add_test(tests, a_small_read_is_not);
    tcase_add_test(tests, a_device_is_never_read_in_bulk);
    tcase_add_test(tests, a_refused_bulk_read_falls_back_to_read);
    tcase_add_test(tests, an_aborted_bulk_read_cancels);
    tcase_add_test(tests, filler_from_a_bulk_read_is_not_believed);
    tcase_add_test(tests, a_bulk_read_beyond_the_given_size_is_not_seen);
    tcase_add_test(tests, a_scan_reads_in_bulk);
    tcase_add_test(tests, a_scan_falls_back_to_read);
}
