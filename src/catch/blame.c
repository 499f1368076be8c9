/* Whether a call that has returned is to blame for a NaN or an infinity. Only its outputs are
 * scanned as long as those are finite. */
#include <stdlib.h>
#include <string.h>

#include "catch/call.h"
#include "format/describe.h"
#include "object/show.h"

/* What the inputs that bear on one output had. */
struct sources_of_trouble {
    bool new_nan, excused_nan, infinity, is_unreadable;
    bool nan_argument, infinite_argument; /* among the plain numbers */
    const struct infinity_origin *origin;
};

static tpk_error *look_at_numbers(const struct hearing *hearing, struct sources_of_trouble *ret)
{
    const struct operator_info *info = hearing->call->info;
    struct tpk_print_options options;
    TRY(print_options_settle(NULL, &options));
    for (size_t i = 0; i < info->count; i++) {
        struct object object;
        AUTO_TEXT text = {0};
        if (!info->parameters[i].has_reals)
            continue;
        TRY(read_operator_argument(hearing, i, &object));
        TRY(show_object(&object, TPK_STYLE_FULL, &options, &text, NULL));
        ret->nan_argument |= strstr(text_string(&text), "nan") != NULL;
        ret->infinite_argument |= strstr(text_string(&text), "inf") != NULL;
    }
    return NULL;
}

static const struct infinity_origin *origin_in(const struct ledger *ledger, uint64_t storage)
{
    return (const struct infinity_origin *)(uintptr_t)map_get(&ledger->infinities, storage);
}

static tpk_error *look_at_inputs(const struct hearing *hearing, struct array *inputs,
                                 const struct operand_array *output, struct sources_of_trouble *ret)
{
    *ret = (struct sources_of_trouble){0};
    FOR_EACH (struct operand_array, input, inputs) {
        if (!bears_on(hearing, input, output))
            continue;
        TRY(tally_operand(hearing, input));
        uint64_t storage = input->identity.storage;
        const struct infinity_origin *origin =
            input->tally.inf ? origin_in(hearing->ledger, storage) : NULL;
        if (input->tally.nan)
            *(ledger_is_excused(hearing->ledger, storage, input->tensor, input->tally.first_nan)
                  ? &ret->excused_nan
                  : &ret->new_nan) = true;
        ret->infinity |= input->tally.inf > 0;
        ret->is_unreadable |= input->problem && is_real(input);
        /* An overflow says more than a mask does. */
        if (origin && (!ret->origin || ret->origin->was_asked_for))
            ret->origin = origin;
    }
    return look_at_numbers(hearing, ret);
}

static bool names_line(const char *pattern, const struct place *place)
{
    const char *colon = strrchr(pattern, ':');
    if (!colon || !place)
        return false;
    long number = strtol(colon + 1, NULL, 10);
    pattern += starts_with(pattern, "./") ? 2 : 0;
    size_t length = (size_t)(colon - pattern);
    for (const struct code_line *line = place->lines; line < place->lines + place->count; line++) {
        size_t own = strlen(line->file);
        if (number && line->line == number && own >= length &&
            strncmp(line->file + own - length, pattern, length) == 0 &&
            (own == length || line->file[own - length - 1] == '/'))
            return true;
    }
    return false;
}

/* "softmax", "softmax.int" and "aten::softmax" all name aten::softmax.int. */
static bool names_operator(const char *pattern, const char *name)
{
    if (!strstr(pattern, "::"))
        name = strstr(name, "::") + strlen("::");
    return starts_with(name, pattern) && (!name[strlen(pattern)] || name[strlen(pattern)] == '.');
}

bool is_skipped(const struct catch_options *options, const struct culprit *culprit)
{
    for (size_t i = 0; i < options->skipped_count; i++) {
        const char *pattern = options->skipped[i];
        if (names_operator(pattern, culprit->name) ||
            (culprit->node && strcmp(pattern, culprit->node) == 0) ||
            names_line(pattern, culprit->place) || names_line(pattern, culprit->forward))
            return true;
    }
    return false;
}

static bool is_masked_by_node(const struct hearing *hearing, const struct finding *finding,
                              const struct sources_of_trouble *had)
{
    const struct culprit *culprit = &finding->culprit,
                         *origin = had->origin ? &had->origin->culprit : NULL;
    if (!culprit->node || (finding->kind != NAN_MADE && finding->kind != INFINITY_MADE))
        return false;
    return hearing->framework->operators->is_masked(&(struct step_of_node){
        culprit->node, culprit->name, .made_nan = finding->kind == NAN_MADE,
        .had_infinity = had->infinity,
        .infinity_maker = origin && origin->node && strcmp(origin->node, culprit->node) == 0
                              ? origin->name
                              : NULL});
}

static tpk_error *report(struct hearing *hearing, enum finding_kind kind, struct array *inputs,
                         const struct operand_array *output, const struct sources_of_trouble *had)
{
    if (hearing->verdict->finding)
        return NULL;
    struct finding *finding = ARENA_NEW(hearing->reader.arena, struct finding, 1);
    if (!finding)
        return error_no_memory();
    *finding = (struct finding){kind, .thread = hearing->call->entry.thread};
    TRY(identify_culprit(hearing, &finding->culprit));
    if (is_skipped(hearing->judge->options, &finding->culprit) ||
        is_masked_by_node(hearing, finding, had))
        return NULL;
    hearing->verdict->finding = finding;
    return gather_evidence(hearing, inputs, output, finding);
}

/* So that the operators that pass these NaNs on are no findings. */
static tpk_error *excuse_inputs(const struct hearing *hearing, const struct array *inputs)
{
    FOR_EACH (struct operand_array, input, inputs)
        if (input->tally.nan && !ledger_is_excused(hearing->ledger, input->identity.storage,
                                                   input->tensor, input->tally.first_nan))
            TRY(ledger_excuse(hearing->ledger, input->identity.storage, NULL));
    return NULL;
}

static tpk_error *note_infinity(const struct hearing *hearing, const struct operand_array *output,
                                const struct sources_of_trouble *had)
{
    const struct infinity_origin *kept = had->origin;
    struct infinity_origin origin = {.was_asked_for = had->infinite_argument};
    if (!kept && (had->infinite_argument || !(had->infinity || had->is_unreadable))) {
        TRY(identify_culprit(hearing, &origin.culprit));
        TRY(ledger_origin(hearing->ledger, origin, &kept));
    }
    return output->identity.storage
               ? map_put(&hearing->ledger->infinities, output->identity.storage, (uintptr_t)kept)
               : NULL;
}

static tpk_error *judge_output(struct hearing *hearing, struct array *inputs,
                               const struct operand_array *output)
{
    struct sources_of_trouble had;
    TRY(look_at_inputs(hearing, inputs, output, &had));
    bool has_nan = output->tally.nan || !is_real(output);
    if (has_nan && had.new_nan)
        TRY(report(hearing, NAN_RECEIVED, inputs, output, &had));
    else if (output->tally.nan && !had.excused_nan)
        TRY(report(hearing,
                   had.nan_argument    ? NAN_ASKED_FOR
                   : had.is_unreadable ? NAN_UNCLEAR
                                       : NAN_MADE,
                   inputs, output, &had));
    else if (output->tally.inf && hearing->judge->options->stops_at_infinity && !had.infinity &&
             !had.infinite_argument && !had.is_unreadable && !had.excused_nan)
        TRY(report(hearing, INFINITY_MADE, inputs, output, &had));
    if (has_nan && had.new_nan)
        TRY(excuse_inputs(hearing, inputs));
    if (output->tally.nan)
        TRY(ledger_excuse(hearing->ledger, output->identity.storage, NULL));
    return output->tally.inf ? note_infinity(hearing, output, &had) : NULL;
}

/* What was known of a storage ends once all of it has been written anew. */
static tpk_error *forget_what_is_gone(struct ledger *ledger, const struct operand_array *output)
{
    uint64_t storage = output->identity.storage;
    bool is_whole = output->parameter == RESULT ||
                    (uint64_t)output->tensor->numel * output->tensor->dtype->size >=
                        output->identity.storage_bytes;
    if (!storage || !is_whole)
        return NULL;
    if (!output->tally.nan)
        TRY(ledger_end_excuse(ledger, storage));
    return !output->tally.inf && origin_in(ledger, storage)
               ? map_put(&ledger->infinities, storage, 0)
               : NULL;
}

static tpk_error *note_allocation(const struct hearing *hearing, const struct operand_array *output)
{
    struct operand_array fresh = *output;
    fresh.tally.inf = 0;
    TRY(forget_what_is_gone(hearing->ledger, &fresh));
    return output->tally.nan
               ? ledger_excuse(hearing->ledger, output->identity.storage, output->tensor)
               : NULL;
}

tpk_error *judge_return(struct hearing *hearing)
{
    const struct operator_info *info = hearing->call->info;
    AUTO_ARRAY outputs = {0};
    AUTO_ARRAY inputs = {0};
    bool has_inputs = false, has_reals = false;
    TRY(read_outputs(hearing, &outputs));
    FOR_EACH (struct operand_array, output, &outputs) {
        TRY(tally_operand(hearing, output));
        has_reals |= is_real(output);
        if (output->problem && !output->identity.device && is_real(output))
            give_notice(hearing,
                        arena_printf(hearing->reader.arena, "some tensors cannot be checked: %s",
                                     output->problem));
    }
    FOR_EACH (struct operand_array, output, &outputs) {
        if (info->kind == OPERATOR_ALLOCATES) {
            TRY(note_allocation(hearing, output));
            continue;
        }
        /* A comparison or a cast to integers would swallow a NaN without a trace. */
        bool may_hide_nan = !has_reals && !info->looks_for_nan && output == outputs.items;
        if (output->tally.nan || output->tally.inf || may_hide_nan) {
            if (!has_inputs)
                TRY(read_inputs(hearing, &inputs));
            has_inputs = true;
            TRY(judge_output(hearing, &inputs, output));
        }
        TRY(forget_what_is_gone(hearing->ledger, output));
    }
    return error_drop_unless_fatal(note_new_nodes(hearing, &outputs));
}
