/* tensorpeek catch */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "catch/summary.h"
#include "cli/catch/handover.h"
#include "cli/catch/native.h"
#include "cli/catch/tracer.h"
#include "cli/cli.h"
#include "cli/process.h"
#include "commands/syntax.h"

enum {
    STATUS_FOUND = 99,
    STATUS_OWN_FAILURE = 125, /* as env and timeout have it */
    MOST_STATUS = 255,
    MAX_HANDOVER = 4096,
};

struct catcher {
    struct arena *arena;
    struct catch_options options;
    struct array skipped;
    uint64_t pid, found_status;
    char **program;
    bool goes_on, hands_over;
    const char *json, *folder, *core;

    struct tracer tracer;
    struct summary summary;
    tpk_error *failure; /* of something that was done for a finding */
    /* What gdb needs of the finding that has ended the tracing. */
    struct handover {
        int pid, thread;
        char arguments[MAX_HANDOVER];
    } handover;
};

static void catcher_free(struct catcher *catcher)
{
    array_free(&catcher->skipped);
    summary_free(&catcher->summary);
    tpk_error_free(catcher->failure);
}

static tpk_error *add_skipped(struct catcher *catcher, const char *list)
{
    struct pieces items = split_at(catcher->arena, list, ',');
    for (size_t i = 0; i < items.count; i++)
        if (*items.items[i])
            TRY(ARRAY_PUSH(&catcher->skipped, const char *, items.items[i]));
    catcher->options.skipped = catcher->skipped.items;
    catcher->options.skipped_count = catcher->skipped.count;
    return NULL;
}

/* The options end at the program's name, since the rest is the program's. */
static tpk_error *parse(struct catcher *catcher, int argc, char **argv)
{
    static const struct option options[] = {
        {"pid", required_argument, NULL, 'p'},    {"inf", no_argument, NULL, 'i'},
        {"skip", required_argument, NULL, 'k'},   {"keep-going", no_argument, NULL, 'g'},
        {"json", required_argument, NULL, 'j'},   {"save", required_argument, NULL, 's'},
        {"core", required_argument, NULL, 'c'},   {"gdb", no_argument, NULL, 'd'},
        {"status", required_argument, NULL, 'x'}, {0}};
    opterr = 0;
    for (int option; (option = getopt_long_only(argc, argv, "+:", options, NULL)) != -1;) {
        const char **file = option == 'j'   ? &catcher->json
                            : option == 's' ? &catcher->folder
                            : option == 'c' ? &catcher->core
                                            : NULL;
        bool *flag = option == 'i'   ? &catcher->options.stops_at_infinity
                     : option == 'g' ? &catcher->goes_on
                     : option == 'd' ? &catcher->hands_over
                                     : NULL;
        if (file && starts_with(optarg, "--"))
            return usage_error("%s needs a file's name", argv[optind - 2]);
        if (file)
            *file = optarg;
        else if (flag)
            *flag = true;
        else if (option == 'p')
            TRY(parse_number(optarg, INT_MAX, "the number of a process", &catcher->pid));
        else if (option == 'x')
            TRY(parse_number(optarg, MOST_STATUS, "an exit status", &catcher->found_status));
        else
            TRY(option == 'k' ? add_skipped(catcher, optarg) : bad_option(option, argv));
    }
    catcher->program = optind < argc ? argv + optind : NULL;
    if (!catcher->pid == !catcher->program)
        return usage_error("give either --pid N or a program to run; see `tensorpeek help catch`");
    if (catcher->goes_on && (catcher->hands_over || catcher->core))
        return usage_error(
            "--gdb and --core stop at the first finding, so --keep-going cannot go with them");
    return NULL;
}

/* A finding may come after hours, which is too late to learn that it cannot be written. */
static tpk_error *check_outputs(const struct catcher *catcher)
{
    const char *const files[] = {catcher->json, catcher->core};
    for (size_t i = 0; i < COUNT(files); i++)
        if (files[i] && access(path_directory(catcher->arena, files[i]), W_OK) != 0)
            return error_from_errno("cannot write %s", files[i]);
    if ((catcher->core || catcher->hands_over) && !find_program(chosen_gdb(), catcher->arena))
        return error_new(TPK_NOT_FOUND, "--core and --gdb need gdb, and there is no %s",
                         chosen_gdb());
    return catcher->folder ? make_directories(catcher->folder) : NULL;
}

static void note_failure(struct catcher *catcher, tpk_error *error)
{
    if (catcher->failure)
        tpk_error_free(error);
    else
        catcher->failure = error;
}

static void on_notice(void *context, const char *notice)
{
    struct catcher *catcher = context;
    bool is_new = true;
    note_failure(catcher, summary_add_notice(&catcher->summary, notice, &is_new));
    if (is_new)
        fprintf(stderr, "tensorpeek: %s\n", notice);
}

static tpk_error *report(struct catcher *catcher, int pid, struct finding *finding)
{
    AUTO_ARENA arena = {0};
    AUTO_TEXT text = {0};
    bool is_first = catcher->summary.rows.count == 0, is_new;
    if (!finding->culprit.place->count) {
        TRY(native_place(pid, (int)finding->thread, &arena, &finding->culprit.place));
        if (is_skipped(&catcher->options, &finding->culprit))
            return NULL;
    }
    TRY(summary_add(&catcher->summary, finding, pid, &is_new));
    if (!is_new)
        return NULL;
    add_finding(&text, finding, is_first);
    if (pid != catcher->tracer.pid)
        text_printf(&text, "\nThat is in process %d, which %d has started.", pid,
                    catcher->tracer.pid);
    tpk_error *error =
        is_first && catcher->folder ? save_inputs(finding, catcher->folder, &text) : NULL;
    fprintf(stderr, "%s\n", text_string(&text));
    return error;
}

static bool on_finding(void *context, int pid, struct finding *finding)
{
    struct catcher *catcher = context;
    AUTO_TEXT arguments = {0};
    note_failure(catcher, report(catcher, pid, finding));
    add_argument_addresses(&arguments, finding);
    catcher->handover = (struct handover){pid, .thread = (int)finding->thread};
    if (arguments.length < MAX_HANDOVER)
        memcpy(catcher->handover.arguments, text_string(&arguments), arguments.length + 1);
    return catcher->goes_on || !catcher->summary.rows.count;
}

static bool needs_gdb(const struct catcher *catcher)
{
    return catcher->tracer.held_pid && (catcher->core || catcher->hands_over);
}

static tpk_error *conclude(struct catcher *catcher)
{
    const struct tracer *tracer = &catcher->tracer;
    AUTO_TEXT text = {0};
    if (!tracer->was_armed && !catcher->summary.notices.count)
        on_notice(catcher, "PyTorch was never loaded, so nothing was checked");
    if (tracer->was_armed && !tracer->held_pid) {
        add_summary_text(&text, &catcher->summary, tracer->checked,
                         catcher->options.stops_at_infinity);
        fprintf(stderr, "tensorpeek: %s\n", text_string(&text));
        text_free(&text);
    }
    if (catcher->json) {
        add_summary_json(&text, &catcher->summary, tracer->checked);
        text_add(&text, "\n");
        TRY(text_check(&text));
        note_failure(catcher, file_write(catcher->json, text.data, text.length));
    }
    if (tracer->held_pid && catcher->core) {
        TRY(write_core(tracer->held_pid, catcher->core));
        fprintf(stderr, "Saved a core to %s.\n", catcher->core);
    }
    tpk_error *failure = catcher->failure;
    catcher->failure = NULL;
    return failure;
}

static volatile sig_atomic_t gets_signals, is_to_suspend;

/* The terminal sends its signals to the program too, so only those from another process are passed
 * on. */
static void pass_on(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    is_to_suspend |= signal == SIGTSTP;
    if (gets_signals > 0 && (info->si_code <= 0 || getpgid(gets_signals) != getpgrp()) &&
        info->si_pid != gets_signals)
        kill(gets_signals, signal);
    errno = saved;
}

static void pass_signal_on(int number)
{
    sigaction(number,
              &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
}

/* At Ctrl-Z we stop only once the program has. It gets no signal while we are stopped, so its own
 * handler would otherwise run after `fg`, and stop it then. */
static void on_suspended(void)
{
    if (!is_to_suspend)
        return;
    is_to_suspend = false;
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    pass_signal_on(SIGTSTP);
    kill(gets_signals, SIGCONT);
}

static void pass_signals_to(pid_t pid)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    gets_signals = pid;
    for (size_t i = 0; i < COUNT(signals); i++)
        pass_signal_on(signals[i]);
    signal(SIGPIPE, SIG_IGN);
}

/* Ends us as the program has ended, so that our parent sees the same. */
static int same_end_as(int status)
{
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0);
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
        return 128 + WTERMSIG(status);
    }
    return WEXITSTATUS(status);
}

static tpk_error *run_program_traced(struct catcher *catcher, int *status)
{
    struct tracer *tracer = &catcher->tracer;
    TRY(tracer_launch(tracer, catcher->program));
    pass_signals_to(tracer->pid);
    pass_signal_on(SIGTSTP);
    tracer->on_suspended = on_suspended;
    tpk_error *error = tracer_run(tracer);
    tracer->on_suspended = NULL;
    signal(SIGTSTP, SIG_DFL);
    if (tracer->held_pid && !needs_gdb(catcher))
        tracer_kill(tracer);
    else
        tracer_leave(tracer, needs_gdb(catcher));
    gets_signals = 0;
    error = error ? error : conclude(catcher);
    if (!error && tracer->held_pid && catcher->hands_over)
        error = hand_to_gdb(tracer->held_pid, tracer->held_thread, catcher->handover.arguments);
    /* A process that gdb has let go, or that a failure of ours has, is not ours to end. */
    if (needs_gdb(catcher) && !catcher->hands_over) {
        kill(tracer->held_pid, SIGKILL);
        kill(tracer->pid, SIGKILL);
    } else if (needs_gdb(catcher)) {
        kill(tracer->held_pid, SIGCONT);
    }
    TRY(error);
    *status =
        catcher->summary.rows.count ? (int)catcher->found_status : same_end_as(tracer->status);
    return NULL;
}

/* Any signal that ended the helper would leave the breakpoints in. Those that interrupt_waits
 * handles must still come, and so must SIGCHLD, since a gdb that we start inherits the mask. */
static void block_other_signals(void)
{
    static const int wanted[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGCHLD};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT(wanted); i++)
        sigdelset(&blocked, wanted[i]);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

/* Runs in a process of its own, which outlives a SIGKILL of the one that the user has started, and
 * then takes the breakpoints out. It writes a struct handover to `channel` if gdb is to follow. */
static tpk_error *trace_attached(struct catcher *catcher, pid_t front, int channel, int *status)
{
    struct tracer *tracer = &catcher->tracer;
    setpgid(0, 0);
    prctl(PR_SET_NAME, "tpk-tracer");
    block_other_signals();
    interrupt_waits();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    tpk_error *error =
        getppid() == front ? tracer_attach(tracer, (int)catcher->pid) : error_cancelled();
    if (!error)
        fprintf(stderr, "tensorpeek: tracing process %d%s; Ctrl-C lets it go\n", tracer->pid,
                tracer->was_armed ? "" : ", which has not loaded PyTorch yet");
    error = error ? error : tracer_run(tracer);
    bool was_ended = was_interrupted();
    tracer_leave(tracer, !error && needs_gdb(catcher));
    TRY(error);
    error = conclude(catcher);
    bool is_handed = !error && tracer->held_pid && catcher->hands_over &&
                     write(channel, &catcher->handover, sizeof(catcher->handover)) > 0;
    if (needs_gdb(catcher) && !is_handed)
        kill(tracer->held_pid, SIGCONT);
    *status = catcher->summary.rows.count ? (int)catcher->found_status
              : was_ended                 ? STATUS_INTERRUPTED
                                          : STATUS_OK;
    return error;
}

static tpk_error *attach(struct catcher *catcher, int *status)
{
    struct handover handover;
    int channel[2];
    pid_t front = getpid(), tracer = pipe2(channel, O_CLOEXEC) == 0 ? fork() : -1;
    if (tracer < 0)
        return error_from_errno("cannot start the tracer");
    AUTO_CLOSE int own_end = channel[tracer == 0];
    close(channel[tracer != 0]);
    if (tracer == 0)
        return trace_attached(catcher, front, own_end, status);
    pass_signals_to(tracer);
    while (waitpid(tracer, status, 0) < 0 && errno == EINTR)
        continue;
    gets_signals = 0;
    if (!WIFEXITED(*status))
        return error_new(TPK_SYSTEM,
                         "the tracer was killed, and may have left breakpoints in process %d",
                         (int)catcher->pid);
    *status = WEXITSTATUS(*status);
    if (read(own_end, &handover, sizeof(handover)) != sizeof(handover))
        return NULL;
    tpk_error *error = hand_to_gdb(handover.pid, handover.thread, handover.arguments);
    kill(handover.pid, SIGCONT);
    return error;
}

static tpk_error *run(int argc, char **argv, struct arena *arena)
{
    CLEANUP(catcher_free) struct catcher catcher = {arena, .found_status = STATUS_FOUND};
    int status = STATUS_OWN_FAILURE;
    catcher.tracer = (struct tracer){&catcher.options, on_notice, on_finding, .context = &catcher};
    tpk_error *error = parse(&catcher, argc, argv);
    error = error ? error : check_processor();
    error = error ? error : check_outputs(&catcher);
    if (!error)
        error = catcher.pid ? attach(&catcher, &status) : run_program_traced(&catcher, &status);
    /* The usual statuses of a failure could be the program's own. */
    if (error)
        fprintf(stderr, "tensorpeek: %s\n", tpk_error_message(error));
    status = error ? STATUS_OWN_FAILURE : status;
    tpk_error_free(error);
    return end_with((enum exit_status)status);
}

const struct subcommand catch_command = {
    "catch",
    "Stop at the operator that makes the first NaN.",
    "usage: tensorpeek catch [OPTIONS] -- PROGRAM [ARGUMENTS]\n"
    "       tensorpeek catch [OPTIONS] --pid N\n\n"
    "An attached process survives Ctrl-C, and even kill -9 of tensorpeek. It does not survive\n"
    "kill -9 of the helper tpk-tracer, which alone can take the breakpoints out.\n\n"
    "Checks what each of PyTorch's operators returns or writes on the CPU, and reports the first\n"
    "that makes a NaN. A program that it has started is then ended; an attached one goes on.\n\n"
    "  --inf          also stop at an overflow or a division by zero\n"
    "  --skip WHAT    pass over an operator, a backward node or FILE:LINE; may be repeated\n"
    "  --keep-going   report each operator and line once, and end with a summary\n"
    "  --json FILE    also write the findings to FILE\n"
    "  --save FOLDER  write the inputs of the first finding there, as .npy files\n"
    "  --core FILE    write a core of the process at the finding\n"
    "  --gdb          hand the stopped process to gdb, where `p self` prints that argument\n"
    "  --status N     the exit status after a finding; the default is 99\n\n"
    "Without a finding the exit status is the program's own, and after a failure it is 125.\n",
    run,
};
