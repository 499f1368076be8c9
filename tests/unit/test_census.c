/* The search for live arrays, on NumPy's; and the names and totals that are made from its result.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "census/census.h"
#include "census/totals.h"
#include "frameworks/numpy/numpy.h"
#include "mock_python.h"

static struct census census;

static void start(void)
{
    mock_start();
    census = (struct census){&mock.request.reader, .all_frameworks = true, .threads = 1};
}

static void end(void)
{
    census_free(&census);
    mock_end_python();
}

static void load_numpy(void)
{
    mock_load_python("3.11", "python3.11");
    mock_load_numpy();
}

static uint64_t zeros(int64_t count)
{
    return numpy_floats(mock_python.ndarray, mock_allocate((size_t)count * sizeof(float)), count);
}

static tpk_error *take(void)
{
    mock_open();
    return census_take(&census);
}

static const struct entry *only_entry(uint64_t address)
{
    ASSERT_OK(take());
    ck_assert_uint_eq(census.inventory.entries.count, 1);
    const struct entry *entry = census.inventory.entries.items;
    ck_assert_uint_eq(entry->address, address);
    return entry;
}

/* ---- The search ---- */

START_TEST(an_array_is_described)
{
    load_numpy();
    uint64_t data = mock_allocate(24);
    const struct entry *entry = only_entry(numpy_floats(mock_python.ndarray, data, 6));
    ck_assert_ptr_eq(entry->framework, &numpy_framework);
    ck_assert_str_eq(entry->shape, "[6]");
    ck_assert_str_eq(entry->dtype, "float32");
    ck_assert_int_eq(entry->bytes, 24);
    ck_assert_uint_eq(entry->memory.start, data);
    ck_assert_uint_eq(entry->memory.end, data + 24);
}
END_TEST

START_TEST(every_array_is_found_whatever_the_threads)
{
    load_numpy();
    uint64_t arrays[500];
    for (size_t i = 0; i < COUNT(arrays); i++)
        arrays[i] = zeros(1500);
    mock.callbacks.bulk_read = mock_bulk_read;
    census.threads = 4;
    ASSERT_OK(take());
    ck_assert_uint_eq(census.inventory.entries.count, COUNT(arrays));
    for (size_t i = 0; i < COUNT(arrays); i++)
        ck_assert_uint_eq(((struct entry *)census.inventory.entries.items)[i].address, arrays[i]);
    ck_assert_pstr_eq(census.inventory.incomplete, NULL);
}
END_TEST

START_TEST(an_instance_of_a_subclass_is_found)
{
    load_numpy();
    uint64_t matrix = py_class("numpy.matrix", mock_python.ndarray);
    py_set_subclasses(mock_python.ndarray, &matrix, 1);
    ck_assert_str_eq(only_entry(numpy_floats(matrix, mock_allocate(8), 2))->kind, "matrix");
}
END_TEST

START_TEST(a_freed_array_is_not_found)
{
    load_numpy();
    py_set(zeros(2), PY_REFCOUNT, 0);
    py_set(zeros(2), PY_REFCOUNT, UINT64_C(0x7f0000001000)); /* the allocator's link */
    only_entry(zeros(2));
}
END_TEST

START_TEST(a_mere_reference_to_the_class_is_no_array)
{
    load_numpy();
    py_instance(mock_python.ndarray);
    mock_set_word(MOCK_BASE, mock_python.ndarray);
    mock_set_word(MOCK_BASE + MOCK_SIZE - sizeof(uint64_t), mock_python.ndarray);
    only_entry(zeros(2));
}
END_TEST

START_TEST(a_damaged_array_is_listed_with_its_problem)
{
    load_numpy();
    const struct entry *entry = only_entry(numpy_floats(mock_python.ndarray, MOCK_BASE, -5));
    ck_assert_ptr_nonnull(strstr(entry->problem, "negative"));
}
END_TEST

START_TEST(unreadable_memory_makes_the_census_incomplete)
{
    load_numpy();
    mock.hole = (struct address_range){MOCK_BASE + MOCK_SIZE / 2, MOCK_BASE + MOCK_SIZE / 2 + PAGE};
    only_entry(zeros(2));
    ck_assert_pstr_eq(census.inventory.incomplete, "some of the memory cannot be read");
}
END_TEST

START_TEST(running_threads_make_the_census_incomplete)
{
    load_numpy();
    zeros(2);
    mock_open();
    ASSERT_OK(
        tpk_private_set_state(mock.session, &(struct tpk_state){.threads_are_running = true}));
    ASSERT_OK(census_take(&census));
    ck_assert(starts_with(census.inventory.incomplete, "threads are running"));
}
END_TEST

START_TEST(the_search_can_be_cancelled)
{
    load_numpy();
    mock.poll.answer = TPK_NO;
    assert_fails(take(), TPK_CANCELLED, "interrupted");
}
END_TEST

START_TEST(a_target_without_mappings_cannot_be_searched)
{
    load_numpy();
    mock.callbacks.mapping = NULL;
    assert_fails(take(), TPK_NOT_FOUND, "its heap cannot be searched");
}
END_TEST

START_TEST(numpy_is_searched_only_on_request)
{
    load_numpy();
    census.all_frameworks = false;
    assert_fails(take(), TPK_NO_LAYOUT, "PyTorch");
    ck_assert(!census.sources[FRAMEWORK_numpy].is_searched);
}
END_TEST

START_TEST(a_framework_that_cannot_be_searched_keeps_its_problem)
{
    mock_load_python("3.11", "python3.99");
    mock_load_numpy();
    ASSERT_OK(take());
    ck_assert(!census.sources[FRAMEWORK_numpy].is_searched);
    ck_assert_ptr_nonnull(strstr(census.sources[FRAMEWORK_numpy].problem, "no layout"));
}
END_TEST

/* ---- The commands that search ---- */

static void assert_mentions(const char *line, uint64_t wanted, uint64_t unwanted)
{
    const char *out = NULL;
    mock_open();
    ASSERT_OK(mock_command(line, &out));
    ck_assert_msg(strstr(out, arena_printf(&mock.arena, "0x%" PRIx64, wanted)), "%s", out);
    ck_assert_msg(!strstr(out, arena_printf(&mock.arena, "0x%" PRIx64, unwanted)), "%s", out);
}

static uint64_t holding(float value)
{
    return numpy_floats(mock_python.ndarray, mock_copy(&value, sizeof(value)), 1);
}

START_TEST(list_filters_by_size)
{
    load_numpy();
    assert_mentions("list --all --min-size 1k", zeros(256), zeros(255));
}
END_TEST

START_TEST(list_finds_nans)
{
    load_numpy();
    assert_mentions("list --all --nan --json", holding(NAN), holding(1));
}
END_TEST

START_TEST(list_finds_infinities)
{
    load_numpy();
    assert_mentions("list --all --inf", holding(-INFINITY), holding(1));
}
END_TEST

START_TEST(which_finds_the_array_that_holds_an_address)
{
    load_numpy();
    uint64_t data = mock_allocate(64);
    assert_mentions(arena_printf(&mock.arena, "which 0x%" PRIx64, data + 36),
                    numpy_floats(mock_python.ndarray, data + 32, 8),
                    numpy_floats(mock_python.ndarray, data, 8));
}
END_TEST

/* ---- Names ---- */

static void add_named(uint64_t address, const char *name, int module)
{
    struct entry entry = {.address = address};
    census.inventory.arena = &mock.arena;
    inventory_add_name(&census.inventory, &entry, (struct name){.text = name, .module = module});
    ASSERT_OK(array_append(&census.inventory.entries, &entry, 1, sizeof(entry)));
}

static uint64_t address_of(const char *name)
{
    const struct entry *entry = NULL;
    ASSERT_OK(census_find_name(&census, name, &entry));
    return entry->address;
}

static void assert_not_found(const char *name, const char *words)
{
    assert_fails(census_find_name(&census, name, &(const struct entry *){NULL}), TPK_NOT_FOUND,
                 words);
}

START_TEST(a_name_must_match_whole)
{
    add_named(1, "fc.weight", 1);
    add_named(2, "fc.weight.grad", 1);
    ck_assert_uint_eq(address_of("fc.weight"), 1);
    ck_assert_uint_eq(address_of("fc.weight.grad"), 2);
    assert_not_found("fc", "no tensor is named fc");
}
END_TEST

START_TEST(a_tied_tensor_answers_to_each_name)
{
    add_named(1, "embedding.weight", 1);
    inventory_add_name(&census.inventory, census.inventory.entries.items,
                       (struct name){.text = "head.weight", .module = 1});
    ck_assert_uint_eq(address_of("embedding.weight"), 1);
    ck_assert_uint_eq(address_of("head.weight"), 1);
}
END_TEST

START_TEST(a_name_in_two_modules_needs_a_number)
{
    add_named(1, "weight", 1);
    add_named(2, "weight", 2);
    assert_not_found("weight", "\"weight in module 1\" (0x1) or \"weight in module 2\" (0x2)");
    ck_assert_uint_eq(address_of("weight in module 2"), 2);
    assert_not_found("weight in module 3", "no tensor");
}
END_TEST

START_TEST(a_missing_name_tells_why_it_may_have_been_missed)
{
    census.inventory.names_problem = "Python has no layout";
    assert_not_found("weight", ", but Python has no layout");
}
END_TEST

/* ---- Totals ---- */

#define HOLDING(start, end, on)                       \
    {                                                 \
        .memory = {start, end}, .memory_device = (on) \
    }
#define AUTO_TOTALS CLEANUP(totals_free) struct totals

static struct totals totals_of(const struct entry *entries, size_t count)
{
    struct totals totals = {0};
    for (size_t i = 0; i < count; i++)
        ASSERT_OK(totals_add(&totals, &entries[i]));
    ASSERT_OK(totals_finish(&totals));
    return totals;
}

START_TEST(shared_bytes_are_counted_once)
{
    const struct entry entries[] = {HOLDING(150, 250, "cpu"), HOLDING(100, 200, "cpu"),
                                    HOLDING(110, 120, "cpu"), HOLDING(300, 301, "cpu")};
    AUTO_TOTALS totals = totals_of(entries, COUNT(entries));
    ck_assert_uint_eq(totals.bytes, 151);
}
END_TEST

START_TEST(devices_are_counted_apart)
{
    const struct entry entries[] = {HOLDING(100, 200, "cuda:0"), HOLDING(100, 130, "cpu")};
    AUTO_TOTALS totals = totals_of(entries, COUNT(entries));
    const struct device_total *devices = totals.devices.items;
    ck_assert_uint_eq(totals.bytes, 130);
    ck_assert_uint_eq(totals.devices.count, 2);
    ck_assert_str_eq(devices[0].device, "cpu");
    ck_assert_uint_eq(devices[0].bytes, 30);
}
END_TEST

START_TEST(unknown_memory_is_noted_and_not_counted)
{
    const struct entry entries[] = {{.lacks_storage = true}, {.problem = "damaged"}, {.numel = 0}};
    AUTO_TOTALS totals = totals_of(entries, COUNT(entries));
    ck_assert_uint_eq(totals.uncounted, 2);
    ck_assert_uint_eq(totals.bytes, 0);
}
END_TEST

void add_census_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, end);
    tcase_add_test(tests, an_array_is_described);
    tcase_add_test(tests, every_array_is_found_whatever_the_threads);
    tcase_add_test(tests, an_instance_of_a_subclass_is_found);
    tcase_add_test(tests, a_freed_array_is_not_found);
    tcase_add_test(tests, a_mere_reference_to_the_class_is_no_array);
    tcase_add_test(tests, a_damaged_array_is_listed_with_its_problem);
    tcase_add_test(tests, unreadable_memory_makes_the_census_incomplete);
    tcase_add_test(tests, running_threads_make_the_census_incomplete);
    tcase_add_test(tests, the_search_can_be_cancelled);
    tcase_add_test(tests, a_target_without_mappings_cannot_be_searched);
    tcase_add_test(tests, numpy_is_searched_only_on_request);
    tcase_add_test(tests, a_framework_that_cannot_be_searched_keeps_its_problem);
    tcase_add_test(tests, list_filters_by_size);
    tcase_add_test(tests, list_finds_nans);
    tcase_add_test(tests, list_finds_infinities);
    tcase_add_test(tests, which_finds_the_array_that_holds_an_address);
    tcase_add_test(tests, a_name_must_match_whole);
    tcase_add_test(tests, a_tied_tensor_answers_to_each_name);
    tcase_add_test(tests, a_name_in_two_modules_needs_a_number);
    tcase_add_test(tests, a_missing_name_tells_why_it_may_have_been_missed);
    tcase_add_test(tests, shared_bytes_are_counted_once);
    tcase_add_test(tests, devices_are_counted_apart);
    tcase_add_test(tests, unknown_memory_is_noted_and_not_counted);
}
