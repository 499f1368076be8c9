#include "catch/judge.h"

#include <stdlib.h>

#include "catch/call.h"

enum {
    MOST_NESTED_NODES = 64, /* a node may run a whole backward pass of its own */
};

/* A call that has yet to return. */
struct pending {
    uint64_t sp, return_address; /* the first is where the second is */
    uint64_t node;
};

struct thread_calls {
    uint64_t thread;
    struct pending operator_call; /* the outermost; all zeros if there is none */
    struct traced_call call;
    struct pending nodes[MOST_NESTED_NODES];
    size_t node_count;
};

static void end_operator(struct thread_calls *calls)
{
    calls->operator_call = (struct pending){0};
    calls->call.overwritten.count = calls->call.earlier_nodes.count = 0;
    arena_free(&calls->call.arena);
}

static void free_calls(struct thread_calls *calls)
{
    end_operator(calls);
    array_free(&calls->call.overwritten);
    array_free(&calls->call.earlier_nodes);
    array_free(&calls->call.buffer);
    free(calls);
}

void judge_free(struct judge *judge)
{
    FOR_EACH (struct thread_calls *, calls, &judge->threads)
        free_calls(*calls);
    array_free(&judge->threads);
    if (judge->ledger)
        ledger_free(judge->ledger);
    free(judge->ledger);
    judge->ledger = NULL;
}

static struct thread_calls **find_thread(const struct judge *judge, uint64_t thread)
{
    FOR_EACH (struct thread_calls *, calls, &judge->threads)
        if ((*calls)->thread == thread)
            return calls;
    return NULL;
}

void judge_forget_thread(struct judge *judge, uint64_t thread)
{
    struct thread_calls **calls = find_thread(judge, thread);
    if (!calls)
        return;
    free_calls(*calls);
    *calls = ((struct thread_calls **)judge->threads.items)[--judge->threads.count];
}

static tpk_error *calls_of(struct judge *judge, uint64_t thread, struct thread_calls **ret)
{
    struct thread_calls **known = find_thread(judge, thread);
    if (!(*ret = known ? *known : calloc(1, sizeof(**ret))))
        return error_no_memory();
    (*ret)->thread = thread;
    tpk_error *error = known ? NULL : ARRAY_PUSH(&judge->threads, struct thread_calls *, *ret);
    if (error)
        free(*ret);
    return error;
}

bool judge_awaits(const struct judge *judge, uint64_t thread, uint64_t address)
{
    FOR_EACH (struct thread_calls *, item, &judge->threads) {
        const struct thread_calls *calls = *item;
        bool awaits = calls->operator_call.return_address == address;
        for (size_t i = 0; i < calls->node_count; i++)
            awaits |= calls->nodes[i].return_address == address;
        if (awaits && (!thread || calls->thread == thread))
            return true;
    }
    return false;
}

static bool is_return_of(struct pending pending, const struct tpk_trap *trap)
{
    return trap->pc == pending.return_address && trap->sp == pending.sp + sizeof(uint64_t);
}

/* Drops the calls that the stack no longer has. An exception leaves some without a return, and the
 * stop in its `catch` clause is where that shows. */
static void drop_finished(struct thread_calls *calls, const struct tpk_trap *trap)
{
    if (calls->operator_call.sp && calls->operator_call.sp <= trap->sp &&
        !is_return_of(calls->operator_call, trap))
        end_operator(calls);
    while (calls->node_count && calls->nodes[calls->node_count - 1].sp <= trap->sp)
        calls->node_count--;
}

bool judge_is_interested(struct judge *judge, const struct tpk_trap *trap, bool *needs_floats)
{
    struct thread_calls **calls = find_thread(judge, trap->thread);
    const struct operator_info *info =
        ARRAY_FIND(&judge->catalogue->operators, struct operator_info, trap->pc);
    *needs_floats = false;
    if (calls)
        drop_finished(*calls, trap);
    if (calls && (*calls)->operator_call.sp)
        return is_return_of((*calls)->operator_call, trap);
    for (size_t i = 0; info && i < info->count; i++)
        *needs_floats |= info->parameters[i].has_reals;
    return info != NULL;
}

static tpk_error *enter(struct hearing *hearing, struct thread_calls *calls,
                        const struct operator_info *info, const struct tpk_trap *trap)
{
    struct pending pending = {.sp = trap->sp};
    TRY(target_read_word(hearing->reader.target, trap->sp, &pending.return_address));
    hearing->verdict->awaited = pending.return_address;
    if (info->kind == OPERATOR_RUNS_NODE) {
        pending.node = hearing->framework->operators->running_node(
            (struct argument_cursor){&x86_64_convention, trap->integers, .entry_sp = trap->sp});
        if (calls->node_count < MOST_NESTED_NODES)
            calls->nodes[calls->node_count++] = pending;
        return NULL;
    }
    end_operator(calls);
    calls->operator_call = pending;
    calls->call.info = info;
    calls->call.entry = *trap;
    calls->call.node = calls->node_count ? calls->nodes[calls->node_count - 1].node : 0;
    tpk_error *error = keep_overwritten(hearing);
    if (error)
        end_operator(calls);
    return error;
}

tpk_error *judge_stop(struct judge *judge, const struct reader *reader, const struct tpk_trap *trap,
                      struct verdict *ret)
{
    const struct framework *framework = judge->catalogue->framework;
    struct thread_calls *calls;
    *ret = (struct verdict){0};
    if (!judge_is_interested(judge, trap, &(bool){false}))
        return NULL;
    if (!judge->ledger && !(judge->ledger = calloc(1, sizeof(*judge->ledger))))
        return error_no_memory();
    TRY(calls_of(judge, trap->thread, &calls));
    struct hearing hearing = {
        judge, judge->ledger, framework, reader_for(reader, framework), &calls->call, ret};
    tpk_error *error;
    if (calls->operator_call.sp) {
        /* What the call has kept stays until the next, since a finding points to it. */
        calls->operator_call = (struct pending){0};
        error = judge_return(&hearing);
        judge->checked += !error;
    } else {
        error =
            enter(&hearing, calls,
                  ARRAY_FIND(&judge->catalogue->operators, struct operator_info, trap->pc), trap);
    }
    if (error && !error_is_fatal(error)) {
        bool is_about_all = tpk_error_code(error) == TPK_NO_LAYOUT || !calls->call.info;
        ret->finding = NULL;
        give_notice(&hearing,
                    is_about_all ? arena_printf(reader->arena, "operators cannot be checked: %s",
                                                tpk_error_message(error))
                                 : arena_printf(reader->arena, "some calls of %s cannot be checked",
                                                calls->call.info->name));
    }
    return error_drop_unless_fatal(error);
}
