/* The reader of CPython's objects. A looped test runs once for each shipped layout. */
#include <string.h>

#include "cpython/references.h"
#include "cpython/values.h"
#include "mock_python.h"

static const char *const releases[] = {"3.8",  "3.9",  "3.10", "3.11",
                                       "3.12", "3.13", "3.14", "3.15"};

static struct python *load(const char *release)
{
    mock_load_python(release, arena_printf(&mock.arena, "python%s", release));
    mock_open();
    ASSERT_OK(python_need(&mock.session->python));
    return &mock.session->python;
}

static tpk_error *identify(void)
{
    mock_open();
    return python_need(&mock.session->python);
}

/* ---- Finding the interpreter ---- */

START_TEST(a_program_without_python_has_none)
{
    mock_add_module("/mock/a.out", MOCK_BASE);
    assert_fails(identify(), TPK_NOT_FOUND, "no Python");
}
END_TEST

START_TEST(an_embedded_python_tells_its_release_by_a_symbol)
{
    mock_load_python("3.12", "a.out");
    mock_add_symbol("Py_Version", mock_copy(&(uint64_t){0x030c01f0}, sizeof(uint64_t)));
    ASSERT_OK(identify());
    ck_assert(layouts_agree(&mock.session->python.layout, &mock_python.layout));
}
END_TEST

START_TEST(an_unknown_release_is_not_taken_for_the_newest)
{
    mock_load_python("3.15", "python3.99");
    assert_fails(identify(), TPK_NO_LAYOUT, "none is installed for 3.99");
}
END_TEST

START_TEST(a_layout_that_disagrees_with_the_process_is_refused)
{
    mock_load_python("3.12", "python3.11");
    assert_fails(identify(), TPK_NO_LAYOUT, "disagrees with the process about str");
}
END_TEST

START_TEST(a_failure_to_find_python_is_remembered)
{
    mock_add_module("/mock/a.out", MOCK_BASE);
    tpk_error_free(identify());
    size_t calls = mock.symbol.calls;
    assert_fails(python_need(&mock.session->python), TPK_NOT_FOUND, "no Python");
    ck_assert_uint_eq(mock.symbol.calls, calls);
}
END_TEST

START_TEST(an_interruption_is_not_remembered)
{
    mock_load_python("3.11", "python3.11");
    mock.read.answer = TPK_ABORT;
    assert_fails(identify(), TPK_CANCELLED, "interrupted");
    mock.read.answer = TPK_YES;
    ASSERT_OK(python_need(&mock.session->python));
}
END_TEST

/* ---- Types ---- */

START_TEST(a_type_is_named_with_or_without_its_module)
{
    const struct python_types *types = &load(releases[_i])->types;
    uint64_t type;
    const char *full, *bare;
    ASSERT_OK(python_type_of(types, py_instance(py_class("a.b.Thing", mock_python.object)), &type));
    ASSERT_OK(python_full_type_name(types, type, &mock.arena, &full));
    ASSERT_OK(python_type_name(types, type, &mock.arena, &bare));
    ck_assert_str_eq(full, "a.b.Thing");
    ck_assert_str_eq(bare, "Thing");
}
END_TEST

START_TEST(a_type_name_cannot_control_the_terminal)
{
    const struct python_types *types = &load("3.11")->types;
    const char *name;
    ASSERT_OK(python_type_name(types, py_class("red\x1b[31m", 0), &mock.arena, &name));
    ck_assert(starts_with(name, "red") && !strchr(name, '\x1b'));
}
END_TEST

START_TEST(a_type_name_that_never_ends_is_refused)
{
    const struct python_types *types = &load("3.11")->types;
    char endless[2000] = {0};
    memset(endless, 'a', sizeof(endless) - 1);
    assert_fails(python_type_name(types, py_class(endless, 0), &mock.arena, &(const char *){NULL}),
                 TPK_CORRUPT, "too long");
}
END_TEST

START_TEST(an_ancestor_is_found_through_the_bases)
{
    const struct python_types *types = &load(releases[_i])->types;
    uint64_t object = py_instance(py_class("B", py_class("A", mock_python.dict))), found;
    ASSERT_OK(python_ancestor_named(types, object, "dict", &found));
    ck_assert_uint_eq(found, mock_python.dict);
}
END_TEST

START_TEST(an_unrelated_class_is_no_ancestor)
{
    const struct python_types *types = &load("3.11")->types;
    uint64_t found = 1;
    ASSERT_OK(python_ancestor_named(types, py_instance(mock_python.dict), "str", &found));
    ck_assert_uint_eq(found, 0);
}
END_TEST

START_TEST(a_cycle_of_bases_is_refused)
{
    const struct python_types *types = &load("3.11")->types;
    uint64_t first = py_class("A", 0), second = py_class("B", first);
    py_set(first, PY_TYPE_BASE, second);
    assert_fails(python_ancestor_named(types, py_instance(first), "dict", &(uint64_t){0}),
                 TPK_CORRUPT, "cycle");
}
END_TEST

START_TEST(a_wild_base_is_unreadable)
{
    const struct python_types *types = &load("3.11")->types;
    uint64_t object = py_instance(py_class("A", UNMAPPED));
    assert_fails(python_ancestor_named(types, object, "dict", &(uint64_t){0}), TPK_UNREADABLE,
                 "cannot read");
}
END_TEST

static bool seems_an_object(uint64_t address)
{
    bool answer;
    ASSERT_OK(may_be_python_object(&mock.session->target, address, &answer));
    return answer;
}

START_TEST(an_object_is_recognised_through_a_metaclass)
{
    load("3.11");
    uint64_t class = py_class("A", mock_python.object);
    py_set(class, PY_TYPE, py_class("Meta", mock_python.type));
    ck_assert(seems_an_object(py_instance(class)));
}
END_TEST

START_TEST(other_memory_is_not_taken_for_an_object)
{
    load("3.11");
    uint64_t first = py_instance(0), second = py_instance(first);
    py_set(first, PY_TYPE, second);
    ck_assert(!seems_an_object(first));
    ck_assert(!seems_an_object(mock_allocate(64)));
    ck_assert(!seems_an_object(UNMAPPED));
}
END_TEST

START_TEST(a_free_threaded_head_moves_the_offsets)
{
    struct python_types usual = load("3.13")->types, moved = usual;
    uint64_t type = mock_allocate(512), object = mock_allocate(64), extra;
    mock_set_word(type + 24, type);
    mock_set_word(object + 24, type);
    ASSERT_OK(python_expect_object(&moved, object, &extra));
    ck_assert_uint_eq(extra, 16);
    ck_assert_uint_eq(moved.name_offset, usual.name_offset + 16);
    ck_assert_uint_eq(moved.base_offset, usual.base_offset + 16);
}
END_TEST

/* ---- Subclasses ---- */

static void assert_family(const struct python *python, const uint64_t *wanted, size_t count)
{
    AUTO_ARRAY found = {0};
    ASSERT_OK(python_type_and_subclasses(python, wanted[0], &found));
    ck_assert_uint_eq(found.count, count);
    ck_assert_mem_eq(found.items, wanted, count * sizeof(*wanted));
}

START_TEST(subclasses_are_found_at_any_depth)
{
    struct python *python = load(releases[_i]);
    uint64_t root = py_class("A", 0), left = py_class("B", root), right = py_class("C", root),
             leaf = py_class("D", left);
    py_set_subclasses(root, (uint64_t[]){left, right}, 2);
    py_set_subclasses(left, &leaf, 1);
    assert_family(python, (uint64_t[]){root, left, right, leaf}, 4);
}
END_TEST

START_TEST(a_subclass_of_two_bases_is_found_once)
{
    struct python *python = load("3.11");
    uint64_t root = py_class("A", 0), left = py_class("B", root), right = py_class("C", root),
             both = py_class("D", left);
    py_set_subclasses(root, (uint64_t[]){left, right}, 2);
    py_set_subclasses(left, &both, 1);
    py_set_subclasses(right, &both, 1);
    assert_family(python, (uint64_t[]){root, left, right, both}, 4);
}
END_TEST

START_TEST(a_subclass_that_is_gone_is_left_out)
{
    struct python *python = load("3.11");
    uint64_t root = py_class("A", 0), none = py_instance(py_class("NoneType", mock_python.object));
    py_set_subclasses(root, &none, 1);
    assert_family(python, &root, 1);
}
END_TEST

START_TEST(a_cycle_of_subclasses_is_followed_once)
{
    struct python *python = load("3.11");
    uint64_t first = py_class("A", 0), second = py_class("B", first);
    py_set_subclasses(first, &second, 1);
    py_set_subclasses(second, &first, 1);
    assert_family(python, (uint64_t[]){first, second}, 2);
}
END_TEST

/* ---- Dicts ---- */

static const struct dict_item three_items[] = {{11, 12}, {21, 22}, {31, 32}};

static void assert_items(const struct python *python, uint64_t dict, const struct dict_item *wanted,
                         size_t count)
{
    AUTO_ARRAY items = {0};
    ASSERT_OK(python_dict_items(python, dict, 0, 100, &items));
    ck_assert_uint_eq(items.count, count);
    if (count)
        ck_assert_mem_eq(items.items, wanted, count * sizeof(*wanted));
}

START_TEST(a_dict_gives_its_items_in_order)
{
    struct python *python = load(releases[_i]);
    for (enum dict_form form = GENERAL_KEYS; form <= SHARED_KEYS; form++)
        assert_items(python, py_dict(form, three_items, 3), three_items, 3);
}
END_TEST

START_TEST(deleted_items_are_left_out)
{
    struct python *python = load(releases[_i]);
    const struct dict_item with_gap[] = {three_items[0], {0, 0}, three_items[1]};
    for (enum dict_form form = GENERAL_KEYS; form <= SHARED_KEYS; form++)
        assert_items(python, py_dict(form, with_gap, 3), three_items, 2);
}
END_TEST

START_TEST(a_freed_dict_has_no_items)
{
    struct python *python = load(releases[_i]);
    uint64_t dict = py_dict(GENERAL_KEYS, three_items, 3);
    py_set(dict, PY_REFCOUNT, 0);
    assert_items(python, dict, NULL, 0);
}
END_TEST

START_TEST(a_list_whose_items_were_just_freed_is_refused)
{
    struct python *python = load(releases[_i]);
    const struct python_class class = {.name = "list", .kind = KIND_LIST};
    uint64_t list = py_instance(mock_python.dict), array = py_instance(mock_python.object),
             item = py_ascii("item");
    AUTO_ARRAY items = {0};
    py_set(list, PY_SIZE, 1);
    py_set(list, PY_LIST_CAPACITY, 1);
    py_set(list, PY_LIST_ITEMS, array);
    mock_set_word(array, item);
    ASSERT_OK(python_items(python, list, &class, 1, &items));
    ck_assert_uint_eq(items.count, 1);

    const struct {
        uint64_t place, link;
    } links[] = {{item, 0}, {item, UINT64_C(0x7fce9b8a6780)}, {array, 0}};
    for (size_t i = 0; i < COUNT(links); i++) {
        mock_set_word(links[i].place, links[i].link);
        tpk_error *error = python_items(python, list, &class, 1, &items);
        ck_assert_ptr_nonnull(error);
        ck_assert_ptr_nonnull(strstr(tpk_error_message(error), "is being changed"));
        tpk_error_free(error);
    }
}
END_TEST

START_TEST(a_list_that_lacks_an_item_says_so)
{
    struct python *python = load(releases[_i]);
    uint64_t list = py_instance(py_class("list", mock_python.object)),
             array = py_instance(mock_python.object), item = py_ascii("item");
    AUTO_TEXT whole = {0};
    AUTO_TEXT lacking = {0};
    py_set(list, PY_SIZE, 2);
    py_set(list, PY_LIST_CAPACITY, 2);
    py_set(list, PY_LIST_ITEMS, array);
    mock_set_word(item, 2);
    mock_set_word(array, item);
    mock_set_word(array + sizeof(item), item);
    ASSERT_OK(python_add_brief(python, list, NULL, &whole));
    ck_assert_str_eq(text_string(&whole), "['item', 'item']");

    mock_set_word(array + sizeof(item), 0);
    ASSERT_OK(python_add_brief(python, list, NULL, &lacking));
    ck_assert_ptr_nonnull(strstr(text_string(&lacking), "is still being filled>"));
}
END_TEST

START_TEST(a_dict_of_another_size_is_passed_over)
{
    struct python *python = load("3.11");
    uint64_t dict = py_dict(GENERAL_KEYS, three_items, 3);
    AUTO_ARRAY items = {0};
    ASSERT_OK(python_dict_items(python, dict, 4, 100, &items));
    ASSERT_OK(python_dict_items(python, dict, 0, 2, &items));
    ck_assert_uint_eq(items.count, 0);
}
END_TEST

START_TEST(a_dict_with_an_absurd_count_is_refused)
{
    static const uint64_t counts[] = {2, UINT64_C(1) << 40, UINT64_MAX};
    struct python *python = load("3.11");
    uint64_t dict = py_dict(GENERAL_KEYS, three_items, 3);
    AUTO_ARRAY items = {0};
    for (size_t i = 0; i < COUNT(counts); i++) {
        py_set(py_keys_of(dict), PY_KEYS_COUNT, counts[i]);
        assert_fails(python_dict_items(python, dict, 0, 100, &items), TPK_CORRUPT, "dict at 0x");
    }
}
END_TEST

START_TEST(a_dict_with_wild_keys_is_unreadable)
{
    struct python *python = load("3.11");
    uint64_t dict = py_dict(GENERAL_KEYS, three_items, 3);
    AUTO_ARRAY items = {0};
    py_set(dict, PY_DICT_KEYS, UNMAPPED);
    assert_fails(python_dict_items(python, dict, 0, 100, &items), TPK_UNREADABLE, "0x7000");
}
END_TEST

START_TEST(an_instance_dict_is_at_the_offset_that_its_class_gives)
{
    struct python *python = load("3.10");
    uint64_t class = py_class("A", 0), object = py_instance(class), dict;
    py_set(class, PY_TYPE_DICT_OFFSET, 40);
    mock_set_word(object + 40, 1234);
    ASSERT_OK(python_instance_dict(python, object, &dict));
    ck_assert_uint_eq(dict, 1234);
}
END_TEST

START_TEST(a_managed_dict_is_before_its_object)
{
    struct python *python = load("3.12");
    uint64_t class = py_class("A", 0), object = mock_allocate(64) + 32, dict;
    py_set(object, PY_TYPE, class);
    py_set(class, PY_TYPE_DICT_OFFSET, UINT64_MAX);
    mock_set_word(object - 24, 1234);
    ASSERT_OK(python_instance_dict(python, object, &dict));
    ck_assert_uint_eq(dict, 1234);
}
END_TEST

/* ---- Strings ---- */

static const char *text_of(uint64_t string)
{
    const char *text = NULL;
    ASSERT_OK(python_string(&mock.session->python, string, &mock.arena, &text));
    return text;
}

static void assert_no_string(uint64_t object)
{
    assert_fails(python_string(&mock.session->python, object, &mock.arena, &(const char *){NULL}),
                 TPK_CORRUPT, "no str");
}

START_TEST(strings_of_every_width_become_utf8)
{
    load(releases[_i]);
    ck_assert_str_eq(text_of(py_ascii("")), "");
    ck_assert_str_eq(text_of(py_ascii("weight")), "weight");
    ck_assert_str_eq(text_of(py_wide((uint8_t[]){'a', 0xfc}, 2, 1)), "aü");
    ck_assert_str_eq(text_of(py_wide((uint16_t[]){'a', 0x5c42}, 2, 2)), "a层");
    ck_assert_str_eq(text_of(py_wide((uint32_t[]){'a', 0x1d465}, 2, 4)), "a𝑥");
}
END_TEST

START_TEST(an_instance_of_a_subclass_of_str_is_read)
{
    load(releases[_i]);
    uint64_t member = py_instance(py_class("Colour", mock_python.str));
    py_set(member, PY_STRING_LENGTH, 3);
    py_set(member, PY_STRING_WIDTH, 1);
    py_set(member, PY_STRING_DATA, mock_string("red"));
    ck_assert_str_eq(text_of(member), "red");
}
END_TEST

START_TEST(a_long_string_is_cut)
{
    load("3.11");
    char letters[301] = {0};
    memset(letters, 'a', 300);
    const char *text = text_of(py_ascii(letters));
    ck_assert_uint_eq(strspn(text, "a"), 200);
    ck_assert_str_eq(text + 200, "...");
}
END_TEST

START_TEST(impossible_characters_become_question_marks)
{
    load("3.11");
    /* A NUL is kept in two bytes, and each gets a mark. */
    ck_assert_str_eq(text_of(py_wide((uint32_t[]){'a', 0, 0x110000, 'b'}, 4, 4)), "a???b");
}
END_TEST

START_TEST(a_string_cannot_control_the_terminal)
{
    load("3.11");
    ck_assert_ptr_null(strpbrk(text_of(py_ascii("a\x1b[2J\n")), "\x1b\n"));
}
END_TEST

START_TEST(another_object_is_no_string)
{
    load("3.11");
    assert_no_string(py_dict(GENERAL_KEYS, three_items, 3));
}
END_TEST

START_TEST(a_string_of_an_absurd_width_is_refused)
{
    load("3.11");
    uint64_t string = py_ascii("weight");
    py_set(string, PY_STRING_WIDTH, 7);
    assert_no_string(string);
}
END_TEST

void add_cpython_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, mock_start, mock_end_python);
    tcase_add_test(tests, a_program_without_python_has_none);
    tcase_add_test(tests, an_embedded_python_tells_its_release_by_a_symbol);
    tcase_add_test(tests, an_unknown_release_is_not_taken_for_the_newest);
    tcase_add_test(tests, a_layout_that_disagrees_with_the_process_is_refused);
    tcase_add_test(tests, a_failure_to_find_python_is_remembered);
    tcase_add_test(tests, an_interruption_is_not_remembered);
    ADD_LOOP(tests, a_type_is_named_with_or_without_its_module, releases);
    tcase_add_test(tests, a_type_name_cannot_control_the_terminal);
    tcase_add_test(tests, a_type_name_that_never_ends_is_refused);
    ADD_LOOP(tests, an_ancestor_is_found_through_the_bases, releases);
    tcase_add_test(tests, an_unrelated_class_is_no_ancestor);
    tcase_add_test(tests, a_cycle_of_bases_is_refused);
    tcase_add_test(tests, a_wild_base_is_unreadable);
    tcase_add_test(tests, an_object_is_recognised_through_a_metaclass);
    tcase_add_test(tests, other_memory_is_not_taken_for_an_object);
    tcase_add_test(tests, a_free_threaded_head_moves_the_offsets);
    ADD_LOOP(tests, subclasses_are_found_at_any_depth, releases);
    tcase_add_test(tests, a_subclass_of_two_bases_is_found_once);
    tcase_add_test(tests, a_subclass_that_is_gone_is_left_out);
    tcase_add_test(tests, a_cycle_of_subclasses_is_followed_once);
    ADD_LOOP(tests, a_dict_gives_its_items_in_order, releases);
    ADD_LOOP(tests, deleted_items_are_left_out, releases);
    ADD_LOOP(tests, a_freed_dict_has_no_items, releases);
    ADD_LOOP(tests, a_list_whose_items_were_just_freed_is_refused, releases);
    ADD_LOOP(tests, a_list_that_lacks_an_item_says_so, releases);
    tcase_add_test(tests, a_dict_of_another_size_is_passed_over);
    tcase_add_test(tests, a_dict_with_an_absurd_count_is_refused);
    tcase_add_test(tests, a_dict_with_wild_keys_is_unreadable);
    tcase_add_test(tests, an_instance_dict_is_at_the_offset_that_its_class_gives);
    tcase_add_test(tests, a_managed_dict_is_before_its_object);
    ADD_LOOP(tests, strings_of_every_width_become_utf8, releases);
    ADD_LOOP(tests, an_instance_of_a_subclass_of_str_is_read, releases);
    tcase_add_test(tests, a_long_string_is_cut);
    tcase_add_test(tests, impossible_characters_become_question_marks);
    tcase_add_test(tests, a_string_cannot_control_the_terminal);
    tcase_add_test(tests, another_object_is_no_string);
    tcase_add_test(tests, a_string_of_an_absurd_width_is_refused);
}
