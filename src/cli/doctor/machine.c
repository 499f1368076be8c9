/* Whether this machine can debug: gdb, the printers, ptrace and cores. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/doctor/checkup.h"
#include "cli/freeze.h"
#include "cli/process.h"

#define GDB_CURE                                                                                 \
    "install gdb 10 or later with Python (Debian's gdb, not gdb-minimal; or conda-forge's), or " \
    "name one in TENSORPEEK_GDB"

static bool check_python(struct checkup *checkup, const char *gdb)
{
    struct outcome version = TRY_PROGRAM(checkup, gdb, "--version");
    if (!version.succeeded) {
        found(checkup, FAILURE, "gdb", "%s", complaint_in(checkup, version.output));
        cure(checkup, GDB_CURE);
        return false;
    }
    static const char question[] = "python import re, sys; print('@gdb ' + "
                                   "re.search('[0-9]+[.][0-9]+', gdb.VERSION).group(0)); "
                                   "print('@python %d.%d' % sys.version_info[:2])";
    struct outcome asked = TRY_PROGRAM(checkup, gdb, "-nx", "-batch", "-ex", question);
    const char *release = value_after(checkup, asked.output, "@gdb "),
               *python = value_after(checkup, asked.output, "@python ");
    bool suits =
        release && python && strverscmp(release, "10") > 0 && strverscmp(python, "3.8") >= 0;
    if (release && python)
        found(checkup, suits ? FINE : FAILURE, "gdb", "%s, release %s, with Python %s%s", gdb,
              release, python, suits ? "" : ", is too old");
    else
        found(checkup, FAILURE, "gdb", "%s has no Python: %s", gdb,
              complaint_in(checkup, asked.output));
    if (!suits)
        cure(checkup, GDB_CURE);
    return suits;
}

static void check_init_file(struct checkup *checkup, const char *gdb, const char *loader)
{
    struct outcome plain = TRY_PROGRAM(
        checkup, gdb, "-batch", "-ex",
        "python import sys; print('@from ' + sys.modules['tensorpeek_gdb'].__path__[0])");
    const char *from = value_after(checkup, plain.output, "@from "),
               *declined = strstr(plain.output, "has been declined")
                               ? value_after(checkup, plain.output, "File \"")
                               : NULL;
    if (declined)
        declined = arena_printf(checkup->arena, "%.*s", (int)strcspn(declined, "\""), declined);
    const char *script = declined ? contents_of(checkup, declined) : NULL;
    if (from &&
        strcmp(path_directory(checkup->arena, from), path_directory(checkup->arena, loader)) == 0) {
        found(checkup, FINE, "printers", "plain gdb loads them");
    } else if (from) {
        found(checkup, WARNING, "printers", "plain gdb loads another installation's, from %s",
              from);
        cure(checkup, "tensorpeek setup");
    } else if (script && strstr(script, "tensorpeek")) {
        found(checkup, FAILURE, "printers", "gdb's safe path declined %s, which would load them",
              declined);
        cure(
            checkup,
            "add `add-auto-load-safe-path %s` to your own gdb init file, or run `tensorpeek setup`",
            declined);
    } else if (strstr(plain.output, "tensorpeek-gdb.py") ||
               strstr(plain.output, "sourced command file")) {
        found(checkup, FAILURE, "printers", "gdb's init file fails: %s",
              value_after(checkup, plain.output, ""));
        cure(checkup, "mend that line; `tensorpeek setup` renews its own");
    } else {
        found(checkup, WARNING, "printers",
              "`tensorpeek gdb` loads them, but plain gdb and IDEs do not");
        cure(checkup, "tensorpeek setup");
    }
}

void check_gdb(struct checkup *checkup)
{
    const char *gdb = find_program(chosen_gdb(), checkup->arena), *loader = "";
    if (!check_python(checkup, gdb ? gdb : chosen_gdb()))
        return;
    tpk_error_free(find_data(LOADER, checkup->arena, &loader));
    struct outcome loaded = TRY_PROGRAM(checkup, gdb, "-nx", "-batch", "-ix", loader, "-ex",
                                        "python import tensorpeek_gdb.running; print('@loaded')");
    if (strstr(loaded.output, "@loaded")) {
        check_init_file(checkup, gdb, loader);
        return;
    }
    const char *cause = value_after(checkup, loaded.output, "Error: ");
    found(checkup, FAILURE, "printers", "they do not load: %s",
          cause ? cause : complaint_in(checkup, loaded.output));
    cure(checkup,
         "install tensorpeek again; the library needs libdw, and gdb's Python needs ctypes");
}

static bool can_trace_a_child(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0);
    int status = 1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void check_ptrace(struct checkup *checkup, int pid, bool is_traced)
{
    const char *memory = arena_printf(checkup->arena, "/proc/%d/mem", pid);
    AUTO_CLOSE int descriptor = -1;
    if (pid && !is_traced) {
        tpk_error_free(file_open(memory, &descriptor));
        if (descriptor >= 0) {
            found(checkup, FINE, "ptrace", "process %d may be read", pid);
        } else {
            found(checkup, FAILURE, "ptrace", "process %d cannot be read", pid);
            cure(checkup, "%s", why_not_traceable(pid, checkup->arena));
        }
    } else if (!is_traced && !can_trace_a_child()) {
        found(checkup, FAILURE, "ptrace",
              "it is refused, so gdb cannot run a program; cores still work");
        cure(checkup, "%s",
             ptrace_scope() >= 2
                 ? "sudo sysctl kernel.yama.ptrace_scope=0 (from 3 that takes a reboot)"
                 : "give a container --cap-add=SYS_PTRACE, and do not run under another tracer");
    } else if (ptrace_scope() > 0 && geteuid() != 0) {
        found(checkup, WARNING, "ptrace", "gdb can start a program, but not attach to one (Yama)");
        cure(checkup, "sudo sysctl kernel.yama.ptrace_scope=0");
    } else {
        found(checkup, FINE, "ptrace", "allowed");
    }
}

static void check_core_place(struct checkup *checkup, int pid, const char *process)
{
    struct rlimit limit = {0};
    const char *pattern = contents_of(checkup, "/proc/sys/kernel/core_pattern");
    pattern = pattern ? pattern : "core";
    prlimit(pid, RLIMIT_CORE, NULL, &limit);
    const char *folder = path_directory(checkup->arena, pattern);
    if (*folder != '/')
        folder = path_resolve(checkup->arena,
                              arena_printf(checkup->arena, "%s/cwd/%s", process, folder));
    bool piped = *pattern == '|' || *pattern == '@';
    if (limit.rlim_cur != RLIM_INFINITY) {
        if (limit.rlim_cur)
            found(checkup, WARNING, "cores", "they are cut off after %ju bytes",
                  (uintmax_t)limit.rlim_cur);
        else
            found(checkup, WARNING, "cores", "%s: their size limit is 0",
                  piped ? "they may not be kept" : "none will be written");
        cure(checkup, "%s",
             pid ? arena_printf(checkup->arena, "prlimit --pid %d --core=unlimited", pid)
                 : "ulimit -c unlimited");
        if (limit.rlim_max != RLIM_INFINITY)
            cure(checkup,
                 "as root, since the hard limit is set too; in a container, --ulimit core=-1");
    }
    if (piped) {
        found(checkup, FINE, "cores", "they go to %s; %s", pattern + 1,
              strstr(pattern, "systemd")  ? "`coredumpctl dump -o core` fetches the last"
              : strstr(pattern, "apport") ? "look in /var/lib/apport/coredump"
                                          : "in a container, that is the host's");
    } else if (!*pattern || (!strchr(folder, '%') && access(folder, W_OK) != 0)) {
        found(checkup, WARNING, "cores", "core_pattern is '%s', and %s cannot be written", pattern,
              *pattern ? folder : "that");
        cure(checkup, "run in a directory of your own, or: sudo sysctl "
                      "kernel.core_pattern=/var/tmp/core.%%p");
    } else {
        found(checkup, FINE, "cores", "their place %s %s/%s", limit.rlim_cur ? "is" : "would be",
              folder, path_base(pattern));
    }
}

void check_cores(struct checkup *checkup, int pid)
{
    enum {
        PRIVATE_ANONYMOUS = 1,
        SHARED_ANONYMOUS = 2,
        MAPPED_FILES = 12,
        ELF_HEADERS = 16
    };
    const char *process = pid ? arena_printf(checkup->arena, "/proc/%d", pid) : "/proc/self";
    check_core_place(checkup, pid, process);
    const char *text =
        contents_of(checkup, arena_printf(checkup->arena, "%s/coredump_filter", process));
    if (!text)
        return;
    unsigned long filter = strtoul(text, NULL, 16);
    const char *lack = !(filter & PRIVATE_ANONYMOUS) ? "the heap, and so every tensor"
                       : !(filter & SHARED_ANONYMOUS)
                           ? "shared memory, such as a DataLoader's batches"
                       : !(filter & (ELF_HEADERS | 4)) ? "what tells whether a library has changed"
                                                       : NULL;
    if (lack) {
        found(checkup, filter & PRIVATE_ANONYMOUS ? WARNING : FAILURE, "cores",
              "coredump_filter 0x%lx leaves out %s", filter, lack);
        cure(checkup, "echo 0x33 > %s/coredump_filter", process);
    } else {
        found(checkup, FINE, "cores",
              "they hold the heap and shared memory, %s (coredump_filter 0x%lx)",
              (filter & MAPPED_FILES) == MAPPED_FILES ? "and mapped files"
                                                      : "but not mapped files, which 0x3f adds",
              filter);
    }
}
