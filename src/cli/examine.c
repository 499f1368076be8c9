/* The program as a front end: it runs the library's commands on a process or a core. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/debuggee.h"
#include "cli/process.h"
#include "commands/memory.h"

enum {
    DEFAULT_WIDTH = 80,
    SCAN_BUDGET = 16 << 20,
};

static void free_invocation(tpk_invocation **invocation)
{
    tpk_private_free_invocation(*invocation);
}

static struct tpk_settings settings_for_terminal(void)
{
    struct winsize size;
    const char *terminal = setting("TERM");
    bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0;
    return (struct tpk_settings){
        .print = TPK_PRINT_DEFAULTS,
        .width = is_terminal && size.ws_col ? size.ws_col : DEFAULT_WIDTH,
        .colour = is_terminal && terminal && strcmp(terminal, "dumb") != 0 && !setting("NO_COLOR"),
    };
}

/* The process goes on when this returns, before anything is printed: our output may be a pipe that
 * nobody reads. */
static tpk_error *run_on_debuggee(const tpk_invocation *invocation, struct tpk_outcome *ret)
{
    uint64_t pid = 0;
    if (has_option(invocation, OPTION_PID))
        TRY(parse_number(invocation->options[OPTION_PID], INT_MAX, "a number in range", &pid));
    if (has_option(invocation, OPTION_PID) && pid == 0)
        return usage_error("0 is not the number of a process");
    AUTO_DEBUGGEE debuggee = {.pid = (int)pid,
                              .core = invocation->options[OPTION_CORE],
                              .sysroot = invocation->options[OPTION_SYSROOT]};
    struct tpk_settings settings = settings_for_terminal();
    int64_t budget = SCAN_BUDGET;
    settings.print.scan_budget = &budget;
    catch_interruptions();
    TRY(debuggee_open(&debuggee));
    TRY(invocation_prepare(invocation, debuggee.session));
    TRY(debuggee_stop(&debuggee));
    return tpk_private_run(debuggee.session, invocation, &settings, ret);
}

/* For `memory --over`: takes the answer that the run will compare with, and lets the process run.
 */
static tpk_error *look_and_wait(tpk_invocation *invocation, struct memory_request *request)
{
    struct tpk_outcome outcome = {0};
    tpk_invocation as_json = *invocation;
    as_json.options[OPTION_JSON] = "";
    TRY(run_on_debuggee(&as_json, &outcome));
    AUTO_FREE char *text = outcome.text;
    request->earlier = arena_copy(&invocation->arena, text);
    request->earlier_name = "the first look";
    struct timespec rest = {(time_t)request->over, (long)(fmod(request->over, 1) * 1e9)};
    while (!was_interrupted() && nanosleep(&rest, &rest) != 0)
        continue;
    return was_interrupted() ? error_cancelled() : arena_check(&invocation->arena);
}

tpk_error *examine(const struct command *command, int argc, char **argv)
{
    CLEANUP(free_invocation) tpk_invocation *invocation = NULL;
    struct tpk_outcome outcome = {0};
    TRY(invocation_from_words(command, (struct pieces){(const char **)argv + 1, (size_t)argc - 1},
                              &invocation));
    if (has_option(invocation, OPTION_OVER))
        TRY(look_and_wait(invocation, invocation->details));
    TRY(run_on_debuggee(invocation, &outcome));
    AUTO_FREE char *text = outcome.text;
    if (was_interrupted())
        return error_cancelled();
    release_interruptions();
    puts(text);
    return end_with(outcome.is_partial ? STATUS_PARTIAL : STATUS_OK);
}
