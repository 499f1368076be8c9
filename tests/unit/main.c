#include <stdlib.h>
#include <string.h>

#include "unit.h"

void assert_fails(tpk_error *error, enum tpk_code code, const char *words)
{
    ck_assert_ptr_nonnull(error);
    ck_assert_msg(strstr(tpk_error_message(error), words), "%s", tpk_error_message(error));
    ck_assert_int_eq(tpk_error_code(error), code);
    tpk_error_free(error);
}

static const struct {
    const char *name;
    void (*add_tests)(TCase *tests);
} cases[] = {
    {"aarch64", add_aarch64_tests},
    {"callbacks", add_callbacks_tests},
    {"calling_convention", add_calling_convention_tests},
    {"census", add_census_tests},
    {"cpython", add_cpython_tests},
    {"declaration", add_declaration_tests},
    {"dtype", add_dtype_tests},
    {"follow", add_follow_tests},
    {"format", add_format_tests},
    {"grammar", add_grammar_tests},
    {"headers", add_headers_tests},
    {"journal", add_journal_tests},
    {"json", add_json_tests},
    {"layout", add_layout_tests},
    {"scan", add_scan_tests},
    {"session", add_session_tests},
};

int main(void)
{
    Suite *suite = suite_create("tensorpeek");
    for (size_t i = 0; i < COUNT(cases); i++) {
        TCase *tests = tcase_create(cases[i].name);
        tcase_set_timeout(tests, 120);
        cases[i].add_tests(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
