/* Making and passing on errors. */
#pragma once

#include <stdbool.h>

#include "tensorpeek.h"

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Makes a call that can fail. If it does, returns its error from the enclosing function. */
#define TRY(call)                     \
    do {                              \
        tpk_error *failure_ = (call); \
        if (failure_)                 \
            return failure_;          \
    } while (0)

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL PRINTF(2) tpk_error *error_new(enum tpk_code code, const char *format, ...);
/* Makes an error whose message ends in the text of errno. Its code is TPK_NOT_FOUND for a missing
 * file, and otherwise TPK_SYSTEM. */
NEVER_NULL PRINTF(1) tpk_error *error_from_errno(const char *format, ...);
/* These are the two fatal errors. Making them allocates nothing. */
NEVER_NULL tpk_error *error_no_memory(void);
NEVER_NULL tpk_error *error_cancelled(void);

/* Lack of memory and cancellation say nothing about the debuggee, so they always end a request. */
bool error_is_fatal(const tpk_error *error);
/* Discards an error unless it is fatal. TRY(error_drop_unless_fatal(step())) thus runs a step whose
 * failure does not matter. Returns the fatal error, or NULL. */
tpk_error *error_drop_unless_fatal(tpk_error *error);
/* Frees an error and returns a new one, whose arguments may quote the old message. A fatal error is
 * returned as it is. */
NEVER_NULL PRINTF(3) tpk_error *error_replace(tpk_error *error, enum tpk_code code,
                                              const char *format, ...);

/* Marks an error as meaning that an object or a library is not where it was looked for, as opposed
 * to being there and unfit. Returns the error. */
NEVER_NULL tpk_error *error_mark_missing_object(tpk_error *error);
bool error_is_missing_object(const tpk_error *error);

/* For `AUTO_FREE char *p = ...`: frees p when it leaves its scope. */
void free_indirect(void *pointer_to_pointer);
#define AUTO_FREE CLEANUP(free_indirect)
