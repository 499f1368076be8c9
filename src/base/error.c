#include "base/error.h"
#include "base/printable.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tpk_error {
    enum tpk_code code;
    char *message;
    bool is_missing_object;
};

static const struct tpk_error no_memory = {TPK_NO_MEMORY, "out of memory", false};
static const struct tpk_error cancelled = {TPK_CANCELLED, "interrupted", false};

tpk_error *error_no_memory(void)
{
    return (tpk_error *)&no_memory;
}

tpk_error *error_cancelled(void)
{
    return (tpk_error *)&cancelled;
}

NEVER_NULL static tpk_error *error_from_list(enum tpk_code code, const char *format, va_list list)
{
    tpk_error *error = malloc(sizeof(*error));
    if (!error || vasprintf(&error->message, format, list) < 0) {
        free(error);
        return error_no_memory();
    }
    error->code = code;
    error->is_missing_object = false;
    make_printable(error->message);
    return error;
}

tpk_error *error_new(enum tpk_code code, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    tpk_error *error = error_from_list(code, format, list);
    va_end(list);
    return error;
}

tpk_error *error_from_errno(const char *format, ...)
{
    int number = errno;
    char reason[128];
    va_list list;
    va_start(list, format);
    tpk_error *subject = error_from_list(TPK_SYSTEM, format, list);
    va_end(list);
    return error_replace(subject, number == ENOENT ? TPK_NOT_FOUND : TPK_SYSTEM, "%s: %s",
                         subject->message, strerror_r(number, reason, sizeof(reason)));
}

tpk_error *error_replace(tpk_error *error, enum tpk_code code, const char *format, ...)
{
    if (error_is_fatal(error))
        return error;
    va_list list;
    va_start(list, format);
    tpk_error *replacement = error_from_list(code, format, list);
    va_end(list);
    tpk_error_free(error);
    return replacement;
}

bool error_is_fatal(const tpk_error *error)
{
    return error == &no_memory || error == &cancelled;
}

tpk_error *error_drop_unless_fatal(tpk_error *error)
{
    if (error_is_fatal(error))
        return error;
    tpk_error_free(error);
    return NULL;
}

tpk_error *error_mark_missing_object(tpk_error *error)
{
    if (!error_is_fatal(error))
        error->is_missing_object = true;
    return error;
}

bool error_is_missing_object(const tpk_error *error)
{
    return error->is_missing_object;
}

enum tpk_code tpk_error_code(const tpk_error *error)
{
    return error->code;
}

const char *tpk_error_message(const tpk_error *error)
{
    return error->message;
}

void tpk_error_free(tpk_error *error)
{
    if (!error || error_is_fatal(error))
        return;
    free(error->message);
    free(error);
}

void free_indirect(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}
