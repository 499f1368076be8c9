/* Fails the Nth read, and the Nth allocation, of each operation on each subject. The outcome must
 * be the right answer or a named cause. LeakSanitizer judges the rest.
 *
 *   faults [STRIDE]    with a stride, only every so many subjects, and Ns of a long operation */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image.h"

static struct {
    bool of_reads;
    long countdown, met; /* the fault comes when the countdown reaches 0 */
} fault;

static bool strikes(bool is_read)
{
    bool now = !harness_is_working && is_read == fault.of_reads && --fault.countdown == 0;
    fault.met += now;
    return now;
}

static enum tpk_answer fail_a_read(uint64_t address, void *buffer, size_t length, bool succeeded)
{
    (void)address;
    if (!strikes(true))
        return succeeded ? TPK_YES : TPK_NO;
    memset(buffer, 0x5a, length);
    return TPK_NO;
}

/* The linker's --wrap sends our own calls here, and leaves those inside libelf and libc alone. */
#define WRAP(type, name, failure, parameters, arguments)           \
    type real_##name parameters __asm__("__real_" #name);          \
    type wrapped_##name parameters __asm__("__wrap_" #name);       \
    type wrapped_##name parameters                                 \
    {                                                              \
        return strikes(false) ? (failure) : real_##name arguments; \
    }

// NOLINTBEGIN(bugprone-macro-parentheses)
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(int, vasprintf, -1, (char **ret, const char *format, va_list list), (ret, format, list))
// NOLINTEND(bugprone-macro-parentheses)

static size_t causes_in(const char *text)
{
    static const char *const marks[] = {"cannot",     " at 0x",           "no layout",
                                        "no live",    "no Python object", "incomplete\": \"",
                                        "not scanned"};
    size_t count = 0;
    for (size_t i = 0; i < COUNT(marks); i++)
        for (const char *at = text; (at = strstr(at, marks[i])); at++)
            count++;
    return count;
}

struct trial {
    struct image *image;
    size_t subject;
    enum operation operation;
    bool cold; /* it includes finding the layouts */
};

static long failures;

static char *attempt(struct trial trial, long nth, bool *refused)
{
    char *text = NULL;
    if (trial.cold)
        tpk_session_refresh(trial.image->session);
    fault.countdown = nth;
    tpk_error *error = image_ask(trial.image, trial.subject, trial.operation, &text);
    harness_is_working = true;
    check_answer(trial.operation, error, text);
    *refused = error != NULL;
    /* An answer about memory says when it was given. */
    char *when = error ? NULL : strstr(text, "\"time\": ");
    if (when && trial.operation == MEMORY)
        memmove(when, strchr(when, ','), strlen(strchr(when, ',')) + 1);
    text = error ? strdup(tpk_error_message(error)) : text;
    tpk_error_free(error);
    harness_is_working = false;
    return text;
}

/* Gives a place a little before the first byte that differs. */
static size_t start_of_difference(const char *text, const char *right)
{
    size_t same = 0;
    while (text[same] && text[same] == right[same])
        same++;
    return same > 200 ? same - 200 : 0;
}

static void sweep(struct trial trial, long stride)
{
    bool refused;
    free(attempt(trial, 0, &refused));
    AUTO_FREE char *right = attempt(trial, 0, &refused);
    long total = -fault.countdown, step = total > 200 ? stride * (total / 1000 + 1) : 1;
    step = stride == 1 ? 1 : step;
    if (trial.operation == NAMED)
        step = total * stride * stride / 2000 + 1;
    for (long nth = 1; nth <= total; nth += step) {
        /* These visit all of Python's objects, the nearest to the variables first. Trying each read
         * would take weeks. */
        if (trial.operation >= MEMORY)
            step = nth * stride * stride * stride / 16 + 1;
        AUTO_FREE char *text = attempt(trial, nth, &refused);
        if (refused || strcmp(text, right) == 0 ||
            (fault.of_reads && causes_in(text) > causes_in(right)))
            continue;
        size_t same = start_of_difference(text, right);
        if (failures++ < 30)
            printf("subject %zu, operation %d, %s %ld:\n%.700s\ninstead of\n%.700s\n\n",
                   trial.subject, trial.operation, fault.of_reads ? "read" : "allocation", nth,
                   text + same, right + same);
    }
    /* A cause may be remembered until the next refresh, but no wrong answer. */
    trial.cold = trial.cold && fault.of_reads;
    AUTO_FREE char *afterwards = attempt(trial, 0, &refused);
    if (strcmp(afterwards, right) != 0 && failures++ < 30)
        printf("subject %zu, operation %d did not recover:\n%s\n", trial.subject, trial.operation,
               afterwards);
}

static void sweep_image(struct image *image, long stride)
{
    image->tamper = fail_a_read;
    for (size_t subject = 0; subject < image->subjects.count; subject++)
        for (enum operation operation = 0; operation < STACK; operation++)
            if (operation >= LIST ? subject < 2 : (subject + operation) % (size_t)stride == 0)
                sweep((struct trial){image, subject, operation, false}, stride);
    sweep((struct trial){image, 0, SHOW_FULL, true}, 4 * stride - 3);
}

static void sweep_python(struct image *image, long stride)
{
    image->tamper = fail_a_read;
    for (size_t path = 0; path < image->paths.count; path++)
        if (path % (size_t)stride == 0)
            sweep((struct trial){image, path, NAMED, false}, stride);
    sweep((struct trial){image, 0, STACK, false}, stride);
    sweep((struct trial){image, 0, STACK, true}, 4 * stride - 3);
    sweep((struct trial){image, 0, BACKTRACE, false}, stride);
    sweep((struct trial){image, 0, MEMORY, false}, stride);
    sweep((struct trial){image, 0, HOLDERS, false}, stride);
}

int main(int argc, char **argv)
{
    size_t count;
    struct image *images = images_open(&count);
    for (int of_reads = 0; of_reads <= 1; of_reads++) {
        fault.of_reads = of_reads;
        fault.met = 0;
        for (size_t i = 0; i < count; i++)
            (images[i].paths.count ? sweep_python : sweep_image)(
                &images[i], argc > 1 ? strtol(argv[1], NULL, 10) : 1);
        printf("failed %ld %s\n", fault.met, of_reads ? "reads" : "allocations");
    }
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
