/* A thread at a breakpoint: its judgement, and the way past the breakpoint. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "cli/catch/tracer.h"
#include "request.h"

static void read_floats(int thread, struct tpk_trap *trap)
{
    struct user_fpregs_struct registers = {0};
    ptrace(PTRACE_GETFPREGS, thread, NULL, &registers);
    for (size_t i = 0; i < X86_64_FLOAT_REGISTERS; i++)
        memcpy(&trap->floats[i], &registers.xmm_space[4 * i], sizeof(trap->floats[i]));
}

static tpk_error *ask_judge(struct tracer *tracer, struct tracee *tracee,
                            const struct user_regs_struct *registers)
{
    struct space *space = tracee->space;
    struct tpk_trap trap = {(uint64_t)tracee->id, registers->rip, registers->rsp,
                            .integers = {registers->rdi, registers->rsi, registers->rdx,
                                         registers->rcx, registers->r8, registers->r9}};
    struct verdict verdict;
    tpk_session *session;
    bool needs_floats;
    if (!space->shared || !judge_is_interested(&space->judge, &trap, &needs_floats))
        return NULL;
    if (needs_floats)
        read_floats(tracee->id, &trap);
    TRY(space_session(space, &session));
    REQUEST(request, session);
    uint64_t checked = space->judge.checked;
    TRY(judge_stop(&space->judge, &request.reader, &trap, &verdict));
    tracer->checked += space->judge.checked - checked;
    if (verdict.notice)
        tracer->on_notice(tracer->context, verdict.notice);
    if (verdict.finding) {
        /* So that whoever looks at the thread sees it before the instruction. */
        ptrace(PTRACE_SETREGS, tracee->id, NULL, registers);
        if ((tracee->is_held = !tracer->on_finding(tracer->context, space->pid, verdict.finding))) {
            tracer->held_pid = space->pid;
            tracer->held_thread = tracee->id;
        }
    }
    return verdict.awaited ? space_insert(space, verdict.awaited, false) : NULL;
}

/* Returns false if the instruction must really be run, as when a push needs a new page of stack. */
static bool emulate(int thread, const struct site *site, struct user_regs_struct *registers)
{
    struct simple_instruction instruction = decode_simple_instruction(site->original);
    uint64_t by_number[] = {registers->rax, registers->rcx, registers->rdx, registers->rbx,
                            registers->rsp, registers->rbp, registers->rsi, registers->rdi,
                            registers->r8,  registers->r9,  registers->r10, registers->r11,
                            registers->r12, registers->r13, registers->r14, registers->r15};
    uint64_t word = by_number[instruction.pushed];
    struct iovec ours = {&word, sizeof(word)},
                 theirs = {(void *)(registers->rsp - sizeof(word)), sizeof(word)};
    if (instruction.effect == NOT_SIMPLE ||
        (instruction.effect == PUSHES &&
         process_vm_writev(thread, &ours, 1, &theirs, 1, 0) != sizeof(word)))
        return false;
    registers->rsp -= instruction.effect == PUSHES ? sizeof(word) : 0;
    registers->rip += instruction.length;
    return true;
}

static void collect_event(struct tracee *tracee)
{
    pid_t found;
    while ((found = waitpid(tracee->id, &tracee->event, __WALL)) < 0 && errno == EINTR)
        continue;
    tracee->has_event = found == tracee->id;
}

/* The breakpoint is out during the step, so a thread that is to return there must wait meanwhile.
 */
static void step_over(struct tracer *tracer, struct tracee *tracee, struct site *site)
{
    struct space *space = tracee->space;
    FOR_EACH (struct tracee, other, &tracer->tracees)
        if (other != tracee && other->space == space && !other->has_event && !other->is_held &&
            judge_awaits(&space->judge, (uint64_t)other->id, site->address) &&
            ptrace(PTRACE_INTERRUPT, other->id, NULL, NULL) == 0)
            collect_event(other);
    site_set(space, site, false);
    if (ptrace(PTRACE_SINGLESTEP, tracee->id, NULL, NULL) == 0)
        collect_event(tracee);
    site_set(space, site, true);
    /* Anything but the end of the step, such as a signal, is dealt with in its turn. The thread
     * then comes to the breakpoint again. */
    siginfo_t info;
    if (tracee->has_event && tracee->event >> 8 == SIGTRAP &&
        ptrace(PTRACE_GETSIGINFO, tracee->id, NULL, &info) == 0 && info.si_code > 0)
        tracee->has_event = false;
}

static tpk_error *on_loader_hook(struct tracer *tracer, struct space *space)
{
    AUTO_ARENA arena = {0};
    const char *cause = NULL;
    TRY(arena_keep_cause(&arena, space_arm(space), &cause));
    tracer->was_armed |= space->shared != NULL;
    if (cause)
        tracer->on_notice(tracer->context,
                          arena_printf(&arena, "the operators cannot be traced: %s", cause));
    return NULL;
}

tpk_error *handle_trap(struct tracer *tracer, struct tracee *tracee, bool *is_ours)
{
    struct space *space = tracee->space;
    struct user_regs_struct registers;
    siginfo_t info;
    *is_ours = ptrace(PTRACE_GETREGS, tracee->id, NULL, &registers) == 0 &&
               site_at(space, registers.rip - 1) &&
               ptrace(PTRACE_GETSIGINFO, tracee->id, NULL, &info) == 0 && info.si_code == SI_KERNEL;
    if (!*is_ours)
        return NULL;
    uint64_t address = --registers.rip;
    tpk_error *error = tracer->is_leaving              ? NULL
                       : address == space->loader_hook ? on_loader_hook(tracer, space)
                                                       : ask_judge(tracer, tracee, &registers);
    struct site *site = site_at(space, address);
    if (!site->is_lasting && !judge_awaits(&space->judge, 0, address))
        site_set(space, site, false);
    bool needs_step =
        site->is_inserted && !tracee->is_held && !emulate(tracee->id, site, &registers);
    if (ptrace(PTRACE_SETREGS, tracee->id, NULL, &registers) == 0 && needs_step)
        step_over(tracer, tracee, site);
    return error;
}
