/* tensor catch: the judge, for a debugger that has breakpoints of its own. */
#include <inttypes.h>
#include <stdlib.h>

#include "catch/judge.h"
#include "catch/summary.h"
#include "commands/command.h"

struct tpk_catcher {
    struct arena arena;
    struct catch_options options;
    bool goes_on;
    struct catalogue catalogue;
    struct judge judge;
    struct summary summary;
};

const struct command catch_in_gdb_command = {
    .gdb_name = "tensor catch",
    .summary = "Stop at the operator that makes the first NaN.",
    .help = "\nGive this, and then \"run\" or \"continue\". At the stop, \"p self\" prints that"
            "\nargument. It costs some milliseconds for each operator; \"tensorpeek catch\" is"
            "\nmuch quicker.",
    .options = WITH(OVERFLOW) | WITH(SKIP) | WITH(KEEP_GOING) | WITH(OFF),
};

tpk_error *tpk_private_catcher_create(const tpk_invocation *invocation, tpk_catcher **ret)
{
    tpk_catcher *catcher = calloc(1, sizeof(*catcher));
    if (!catcher)
        return error_no_memory();
    const char *list = invocation->options[OPTION_SKIP];
    struct pieces skipped =
        list ? split_at(&catcher->arena, without_quotes(&catcher->arena, list), ',')
             : (struct pieces){0};
    catcher->options = (struct catch_options){has_option(invocation, OPTION_OVERFLOW),
                                              skipped.items, .skipped_count = skipped.count};
    catcher->goes_on = has_option(invocation, OPTION_KEEP_GOING);
    tpk_error *error = arena_check(&catcher->arena);
    if (error)
        tpk_private_catcher_free(catcher);
    else
        *ret = catcher;
    return error;
}

static void forget_process(tpk_catcher *catcher)
{
    judge_free(&catcher->judge);
    catalogue_free(&catcher->catalogue);
    summary_free(&catcher->summary);
    catcher->judge = (struct judge){&catcher->catalogue, .options = &catcher->options};
}

void tpk_private_catcher_free(tpk_catcher *catcher)
{
    if (!catcher)
        return;
    forget_process(catcher);
    arena_free(&catcher->arena);
    free(catcher);
}

tpk_error *tpk_private_catcher_arm(tpk_catcher *catcher, tpk_session *session, char **ret)
{
    REQUEST(request, session);
    AUTO_TEXT lines = {0};
    if (request.reader.target->core)
        return error_new(TPK_INVALID, "a core does not run; `tensor list -nan` finds its NaNs");
    forget_process(catcher);
    TRY(catalogue_read(&request.reader, &catcher->catalogue));
    if (catcher->catalogue.catcher)
        text_printf(&lines, "%" PRIu64 "\n", catcher->catalogue.catcher);
    FOR_EACH (struct operator_info, info, &catcher->catalogue.operators)
        text_printf(&lines, "%" PRIu64 "\n", info->address);
    return text_take(&lines, ret);
}

int tpk_private_catcher_interest(tpk_catcher *catcher, const struct tpk_trap *trap)
{
    bool needs_floats;
    return !judge_is_interested(&catcher->judge, trap, &needs_floats) ? TPK_NO_INTEREST
           : needs_floats                                             ? TPK_WANTS_FLOATS
                                                                      : TPK_WANTS_INTEGERS;
}

static tpk_error *put_in_words(tpk_catcher *catcher, const struct verdict *verdict,
                               struct tpk_catch *ret)
{
    AUTO_TEXT text = {0};
    AUTO_TEXT arguments = {0};
    bool is_first = catcher->summary.rows.count == 0, is_new = false;
    if (verdict->notice) {
        TRY(summary_add_notice(&catcher->summary, verdict->notice, &(bool){false}));
        text_printf(&text, "tensorpeek: %s\n", verdict->notice);
    }
    if (verdict->finding)
        TRY(summary_add(&catcher->summary, verdict->finding, 0, &is_new));
    if (verdict->finding && (is_new || !catcher->goes_on)) {
        add_finding(&text, verdict->finding, is_first);
        text_add(&text, "\n");
    }
    if (text.length)
        TRY(text_take(&text, &ret->text));
    if (!verdict->finding || catcher->goes_on)
        return NULL;
    add_argument_addresses(&arguments, verdict->finding);
    return text_take(&arguments, &ret->arguments);
}

tpk_error *tpk_private_catcher_stop(tpk_catcher *catcher, tpk_session *session,
                                    const struct tpk_trap *trap, struct tpk_catch *ret)
{
    REQUEST(request, session);
    struct verdict verdict;
    *ret = (struct tpk_catch){0};
    TRY(judge_stop(&catcher->judge, &request.reader, trap, &verdict));
    ret->awaited = verdict.awaited;
    return put_in_words(catcher, &verdict, ret);
}

tpk_error *tpk_private_catcher_summary(const tpk_catcher *catcher, char **ret)
{
    AUTO_TEXT text = {0};
    add_summary_text(&text, &catcher->summary, catcher->judge.checked,
                     catcher->options.stops_at_infinity);
    return text_take(&text, ret);
}
