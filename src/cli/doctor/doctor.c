/* tensorpeek doctor */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>

#include "cli/cli.h"
#include "cli/debuggee.h"
#include "cli/doctor/checkup.h"
#include "private.h"

struct visit {
    const char *source, *torch;
    int pid;
    bool json;
};

static tpk_error *parse(int argc, char **argv, struct visit *visit, struct checkup *checkup)
{
    static const struct option options[] = {
        {"source", required_argument, NULL, 's'},
        {"pid", required_argument, NULL, 'p'},
        {"json", no_argument, NULL, 'j'},
        {"from-gdb", required_argument, NULL, 'g'}, /* for `tensor doctor` alone */
        {0},
    };
    uint64_t pid = 0;
    for (int option; (option = next_option(argc, argv, options, NULL)) != -1;) {
        if (option == 's')
            visit->source = optarg;
        else if (option == 'p')
            TRY(parse_number(optarg, INT_MAX, "a process", &pid));
        else if (option == 'j')
            visit->json = true;
        else if (option == 'g')
            found_by_gdb(checkup, optarg);
        else
            return bad_option(option, argv);
    }
    if (argc - optind > !visit->source || (visit->source && pid))
        return usage_error("too many arguments; see `tensorpeek help doctor`");
    visit->pid = (int)pid;
    visit->torch = argv[optind];
    return NULL;
}

static void check_pytorch_of(struct checkup *checkup, int pid)
{
    AUTO_DEBUGGEE debuggee = {.pid = pid};
    AUTO_FREE char *library = NULL;
    tpk_error *error = debuggee_open(&debuggee);
    error = error ? error : tpk_private_loaded_library(debuggee.session, "torch", &library);
    if (!error && !library)
        error = error_new(TPK_NOT_FOUND, "PyTorch (libc10.so) is not among the loaded libraries");
    if (error) {
        found(checkup, FAILURE, "pytorch", "%s", tpk_error_message(error));
        cure(checkup, "name a process that has loaded PyTorch, and that you may trace");
    } else {
        check_pytorch(checkup, library);
    }
    tpk_error_free(error);
}

static void check_setup(struct checkup *checkup, const struct visit *visit)
{
    bool inside_gdb = has_checked(checkup, "gdb");
    if (!inside_gdb)
        check_gdb(checkup);
    check_ptrace(checkup, visit->pid, inside_gdb && visit->pid);
    check_cores(checkup, visit->pid);
    if (has_checked(checkup, "pytorch"))
        return;
    if (visit->pid && !visit->torch)
        check_pytorch_of(checkup, visit->pid);
    else
        check_pytorch(checkup, visit->torch);
}

static tpk_error *run_checks(int argc, char **argv, struct checkup *checkup)
{
    struct visit visit = {0};
    TRY(parse(argc, argv, &visit, checkup));
    if (visit.source && !file_exists(visit.source))
        return error_from_errno("%s", visit.source);
    if (visit.source) {
        const char *checkout = path_resolve(checkup->arena, visit.source);
        check_toolchain(checkup);
        check_git(checkup, checkout);
        check_build_directory(checkup, checkout);
        check_environment(checkup);
    } else {
        check_setup(checkup, &visit);
    }
    TRY(checkup->fatal);
    TRY(arena_check(checkup->arena));
    AUTO_TEXT out = {0};
    size_t failed = add_checkup(&out, checkup, visit.json);
    TRY(text_check(&out));
    fputs(text_string(&out), stdout);
    return end_with(failed ? STATUS_FAILED : STATUS_OK);
}

static tpk_error *run(int argc, char **argv, struct arena *arena)
{
    struct checkup checkup = {.arena = arena};
    tpk_error *error = run_checks(argc, argv, &checkup);
    array_free(&checkup.findings);
    return error;
}

const struct subcommand doctor_command = {
    "doctor",
    "Check the set-up, or a PyTorch checkout whose build fails.",
    "usage: tensorpeek doctor [--json] [--pid N] [TORCH]\n"
    "       tensorpeek doctor [--json] --source DIR\n\n"
    "Checks gdb, the printers, ptrace, cores, and where PyTorch's layout will come from. TORCH is\n"
    "its libc10.so, its folder, or a Python that can import it; the default is python3's. It\n"
    "changes nothing, names the cure of each fault, and exits with 1 if a check fails.\n\n"
    "  --pid N       check that process's limits and its PyTorch\n"
    "  --source DIR  instead, check a checkout of PyTorch: the compilers, CMake, submodules, "
    "git's\n"
    "                settings, the build directory and the environment\n"
    "  --json        print one JSON value\n",
    run,
};
