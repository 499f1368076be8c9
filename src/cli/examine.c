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

static tpk_error *open_and_prepare(const tpk_invocation *invocation, const char *pid,
                                   const char *core, struct debuggee *ret)
{
    uint64_t number = 0;
    if (pid)
        TRY(parse_number(pid, INT_MAX, "a number in range", &number));
    if (pid && number == 0)
        return usage_error("0 is not the number of a process");
    *ret = (struct debuggee){(int)number, core, .sysroot = invocation->options[OPTION_SYSROOT]};
    TRY(debuggee_open(ret));
    return invocation_prepare(invocation, ret->session);
}

/* The process goes on when this returns, before anything is printed: our output may be a pipe that
 * nobody reads. Two processes are stopped together. */
static tpk_error *run_on_debuggee(const tpk_invocation *invocation, struct tpk_outcome *ret)
{
    AUTO_DEBUGGEE debuggee = {0};
    AUTO_DEBUGGEE other = {0};
    tpk_invocation opened = *invocation;
    struct tpk_settings settings = settings_for_terminal();
    int64_t budget = SCAN_BUDGET;
    settings.print.scan_budget = &budget;
    catch_interruptions();
    TRY(open_and_prepare(invocation, invocation->options[OPTION_PID],
                         invocation->options[OPTION_CORE], &debuggee));
    if (invocation->other_pid || invocation->other_core) {
        TRY(open_and_prepare(invocation, invocation->other_pid, invocation->other_core, &other));
        TRY(debuggee_stop(&other));
        opened.other_session = other.session;
    }
    TRY(debuggee_stop(&debuggee));
    return tpk_private_run(debuggee.session, &opened, &settings, ret);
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
