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

int main(void)
{
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 120);
    add_calling_convention_tests(tests);
    add_dtype_tests(tests);
    add_format_tests(tests);
    add_layout_tests(tests);
    add_scan_tests(tests);
    add_session_tests(tests);
    Suite *suite = suite_create("tensorpeek");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
