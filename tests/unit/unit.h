#pragma once

#include <check.h>

#include "base/text.h"

/* Each file adds its cases to the one suite. */
void add_calling_convention_tests(TCase *tests);
void add_dtype_tests(TCase *tests);
void add_format_tests(TCase *tests);
void add_layout_tests(TCase *tests);
void add_scan_tests(TCase *tests);
void add_session_tests(TCase *tests);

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
