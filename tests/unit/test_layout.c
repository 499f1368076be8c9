#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "frameworks/frameworks.h"
#include "frameworks/torch/build/members.h"
#include "layout/layout_file.h"
#include "layout/resolve.h"
#include "unit.h"

START_TEST(shipped_layouts_are_complete_and_in_canonical_form)
{
    glob_t files;
    ck_assert_int_eq(glob("layouts/*.layout", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_LAYOUT layout = {0};
        AUTO_TEXT stored = {0};
        AUTO_TEXT printed = {0};
        const char *file = path_base(files.gl_pathv[i]);
        AUTO_FREE char *name = strndup(file, strcspn(file, "-"));
        const struct library *library = library_with_layouts(name);
        ASSERT_OK(layout_init(&layout, library ? &library->schema : &torch_schema));
        ASSERT_OK(layout_load(&layout, files.gl_pathv[i]));
        ck_assert_msg(layout_has_parts(&layout, ALL_PARTS), "%s is outdated: make layouts",
                      files.gl_pathv[i]);
        ASSERT_OK(file_read(files.gl_pathv[i], SIZE_MAX, &stored));
        layout_print(&layout, ALL_PARTS, &printed);
        ck_assert(strcmp(text_string(&printed), text_string(&stored)) == 0);
    }
    globfree(&files);
}
END_TEST

static void assert_refused(const char *contents, size_t length)
{
    AUTO_LAYOUT layout = {0};
    AUTO_FREE char *copy = strndup(contents, length);
    ASSERT_OK(layout_init(&layout, &torch_schema));
    assert_fails(layout_parse(&layout, copy, length), TPK_CORRUPT, "");
}

START_TEST(any_cut_or_changed_byte_is_noticed)
{
    AUTO_TEXT good = {0};
    ASSERT_OK(file_read("layouts/torch-1.13-cxx11.layout", SIZE_MAX, &good));
    for (size_t i = 0; i < good.length; i += i < 4096 ? 7 : 331) {
        assert_refused(good.data, i);
        good.data[i] ^= 1;
        assert_refused(good.data, good.length);
        good.data[i] ^= 1;
    }
}
END_TEST

/* Gives the reason why the layout may be incomplete, or NULL. */
static const char *resolve_own_dwarf(struct layout *layout, const char *unit_hints)
{
    struct resolve_request request = {.source = {.path = "/proc/self/exe"},
                                      .parts = PART_BIT(PART_CORE),
                                      .unit_hints = unit_hints};
    const char *shortfall = NULL;
    ASSERT_OK(layout_init(layout, &torch_schema));
    ASSERT_OK(layout_resolve(layout, &request, &shortfall));
    return shortfall;
}

START_TEST(no_unit_is_read_without_a_budget_or_a_hint)
{
    AUTO_LAYOUT resolved = {0};
    resolve_own_dwarf(&resolved, NULL);
    ck_assert(!layout_has(&resolved, IMPL));
}
END_TEST

START_TEST(our_own_dwarf_agrees_with_the_shipped_layout)
{
    AUTO_LAYOUT resolved = {0};
    AUTO_LAYOUT shipped = {0};
    ASSERT_OK(layout_init(&shipped, &torch_schema));
    ASSERT_OK(layout_load(&shipped, "layouts/torch-1.13-cxx11.layout"));
    ck_assert_pstr_eq(resolve_own_dwarf(&resolved, "absent|specimens"), NULL);
    ck_assert(layout_has_parts(&resolved, PART_BIT(PART_CORE)));
    ck_assert(layouts_agree(&resolved, &shipped));
    ck_assert_int_eq(layout_enum_value(&resolved, SCALAR_TYPES, "Undefined"), 18);
}
END_TEST

void add_layout_tests(TCase *tests)
{
    tcase_add_test(tests, shipped_layouts_are_complete_and_in_canonical_form);
    tcase_add_test(tests, any_cut_or_changed_byte_is_noticed);
    tcase_add_test(tests, no_unit_is_read_without_a_budget_or_a_hint);
    tcase_add_test(tests, our_own_dwarf_agrees_with_the_shipped_layout);
}
