#pragma once

#include <check.h>

#include "base/text.h"

/* Each file fills one test case. `CK_RUN_CASE=grammar build/unit-tests` runs one alone. */
void add_aarch64_tests(TCase *tests);
void add_callbacks_tests(TCase *tests);
void add_calling_convention_tests(TCase *tests);
void add_census_tests(TCase *tests);
void add_cpython_tests(TCase *tests);
void add_declaration_tests(TCase *tests);
void add_dtype_tests(TCase *tests);
void add_follow_tests(TCase *tests);
void add_format_tests(TCase *tests);
void add_grammar_tests(TCase *tests);
void add_headers_tests(TCase *tests);
void add_journal_tests(TCase *tests);
void add_json_tests(TCase *tests);
void add_layout_tests(TCase *tests);
void add_scan_tests(TCase *tests);
void add_session_tests(TCase *tests);

/* Runs a test once for each row of a table, with the row's index in `_i`. */
#define ADD_LOOP(tests, test, table) tcase_add_loop_test(tests, test, 0, (int)COUNT(table))

#define ASSERT_OK(call)                                                        \
    do {                                                                       \
        tpk_error *error_ = (call);                                            \
        ck_assert_msg(!error_, "%s", error_ ? tpk_error_message(error_) : ""); \
    } while (0)

/* Checks the code and a part of the message, and frees the error. */
void assert_fails(tpk_error *error, enum tpk_code code, const char *words);

/* The test's own process as a debuggee, with faults on request. */
struct self {
    size_t reads, bytes;
    size_t faulty_read; /* counted from 1; 0 for none */
    enum tpk_answer fault;
    enum tpk_origin origin;
};

extern const struct tpk_callbacks self_callbacks;

#define HEALTHY_SELF ((struct self){.origin = TPK_FROM_PROCESS})
