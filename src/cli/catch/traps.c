/* A thread at a breakpoint: its judgement, and the way past the breakpoint. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "cli/catch/tracer.h"
#include "request.h"

#ifdef __x86_64__

tpk_error *check_processor(void)
{
    return NULL;
}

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

/* Gives the si_code of the signal that has stopped a thread. */
static int cause_of_signal(int thread)
{
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, thread, NULL, &info);
    return info.si_code;
}

static bool is_end_of_step(int thread)
{
    int cause = cause_of_signal(thread);
    return cause == TRAP_TRACE || cause == TRAP_BRKPT; /* the second after a system call */
}

/* The breakpoint is out during the step, so a thread that is to return there must wait meanwhile.
 */
static tpk_error *step_over(struct tracer *tracer, int id, struct site *site)
{
    struct space *space = tracee_with_id(tracer, id)->space;
    for (size_t i = 0; i < tracer->tracees.count; i++) {
        struct tracee other = ((struct tracee *)tracer->tracees.items)[i];
        if (other.id != id && other.space == space && !other.has_event && !other.is_held &&
            judge_awaits(&space->judge, (uint64_t)other.id, site->address) &&
            ptrace(PTRACE_INTERRUPT, other.id, NULL, NULL) == 0)
            TRY(collect_event(tracer, other.id));
    }
    site_set(space, site, false);
    tpk_error *error =
        ptrace(PTRACE_SINGLESTEP, id, NULL, NULL) == 0 ? collect_event(tracer, id) : NULL;
    site_set(space, site, true);
    /* Any other stop, as for a signal, is dealt with in its turn. If it came before the
     * instruction, the thread comes to the breakpoint again. If after, the SIGTRAP follows it. */
    struct tracee *tracee = tracee_with_id(tracer, id);
    tracee->may_end_step =
        !(tracee->has_event && tracee->event >> 8 == SIGTRAP && is_end_of_step(id));
    tracee->has_event &= tracee->may_end_step;
    return error;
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
    *is_ours = tracee->may_end_step && is_end_of_step(tracee->id);
    tracee->may_end_step = false;
    if (*is_ours)
        return NULL;
    *is_ours = ptrace(PTRACE_GETREGS, tracee->id, NULL, &registers) == 0 &&
               site_at(space, registers.rip - 1) && cause_of_signal(tracee->id) == SI_KERNEL;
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
    if (ptrace(PTRACE_SETREGS, tracee->id, NULL, &registers) != 0 || !needs_step)
        return error;
    tpk_error *step_error = step_over(tracer, tracee->id, site);
    tpk_error_free(step_error ? error : NULL);
    return step_error ? step_error : error;
}

#else

tpk_error *check_processor(void)
{
    return error_new(TPK_INVALID, "operators can be traced only on x86-64");
}

tpk_error *handle_trap(struct tracer *tracer, struct tracee *tracee, bool *is_ours)
{
    (void)tracer, (void)tracee;
    *is_ours = false;
    return check_processor();
}

#endif
