/* diff: two tensors, compared element by element. */
#include "scan/diff.h"

#include <inttypes.h>

#include "commands/command.h"
#include "commands/numbers.h"
#include "format/describe.h"
#include "format/findings.h"

struct compared {
    const tpk_tensor *a, *b;
    struct tolerance tolerance;
    struct difference difference;
};

static tpk_error *parse_tolerance(tpk_invocation *invocation)
{
    const char *rtol = invocation->options[OPTION_RTOL], *atol = invocation->options[OPTION_ATOL];
    struct tolerance *tolerance = invocation->details =
        ARENA_NEW(&invocation->arena, struct tolerance, 1);
    TRY(arena_check(&invocation->arena));
    /* The defaults are those of torch.allclose. */
    *tolerance = (struct tolerance){1e-5, 1e-8};
    if (rtol)
        TRY(parse_real(invocation->front_end, rtol, &tolerance->rtol));
    if (atol)
        TRY(parse_real(invocation->front_end, atol, &tolerance->atol));
    return tolerance->rtol >= 0 && tolerance->atol >= 0
               ? NULL
               : error_new(TPK_INVALID, "a tolerance must be a number, and not negative");
}

static tpk_error *compute(struct run *run, void *result)
{
    struct compared *compared = result;
    compared->tolerance = *(const struct tolerance *)run->invocation->details;
    TRY(run_tensor(run, 0, &compared->a));
    TRY(run_tensor(run, 1, &compared->b));
    run_add_caveats_of(run, compared->a, false);
    run_add_caveats_of(run, compared->b, false);
    compared->a = tensor_unwrap(compared->a);
    compared->b = tensor_unwrap(compared->b);
    return tensor_diff(compared->a, compared->b, compared->tolerance, &compared->difference,
                       run->scan);
}

static void add_mismatch(struct text *out, const char *name, const struct compared *compared,
                         const struct mismatch *pair)
{
    text_printf(out, "\n%s at ", name);
    add_index(out, compared->a, pair->position);
    text_add(out, ": ");
    add_element(out, compared->a, pair->a);
    text_add(out, " and ");
    add_element(out, compared->b, pair->b);
    text_add(out, ", apart by ");
    add_number(out, NULL, pair->distance);
}

static const tpk_tensor *from_mapped_file(const struct compared *compared)
{
    return compared->a->values_from ? compared->a : compared->b;
}

static tpk_error *add_text(struct run *run, const void *result, struct text *out)
{
    (void)run;
    const struct compared *compared = result;
    const struct difference *difference = &compared->difference;
    text_printf(out, "%" PRId64 " of %" PRId64 " elements differ (rtol ", difference->count,
                compared->a->numel);
    add_number(out, NULL, compared->tolerance.rtol);
    text_add(out, ", atol ");
    add_number(out, NULL, compared->tolerance.atol);
    text_add(out, ")");
    if (from_mapped_file(compared)->values_from)
        text_printf(out, ", with values from %s", from_mapped_file(compared)->values_from);
    if (difference->count) {
        add_mismatch(out, "first", compared, &difference->first);
        add_mismatch(out, "worst", compared, &difference->worst);
    }
    describe_device_caveat(compared->a->on_device ? compared->a : compared->b, out);
    return NULL;
}

static void add_mismatch_json(struct json *json, const char *key, const struct compared *compared,
                              const struct mismatch *pair)
{
    if (!compared->difference.count) {
        json_put_null(json, key);
        return;
    }
    json_begin_object(json, key);
    add_index(json_raw_value(json, "index"), compared->a, pair->position);
    json_put_element(json, "a", compared->a, pair->a);
    json_put_element(json, "b", compared->b, pair->b);
    json_put_number(json, "distance", NULL, pair->distance);
    json_end_object(json);
}

static tpk_error *add_json(struct run *run, const void *result, struct json *json)
{
    (void)run;
    const struct compared *compared = result;
    json_put_integer(json, "differ", compared->difference.count);
    json_put_integer(json, "numel", compared->a->numel);
    json_put_number(json, "rtol", NULL, compared->tolerance.rtol);
    json_put_number(json, "atol", NULL, compared->tolerance.atol);
    describe_source_json(from_mapped_file(compared), json);
    add_mismatch_json(json, "first", compared, &compared->difference.first);
    add_mismatch_json(json, "worst", compared, &compared->difference.worst);
    return NULL;
}

const struct command diff_command = {
    .gdb_name = "tensor diff",
    .program_name = "diff",
    .summary = "Compare two tensors element by element.",
    .operands = "EXP, EXP",
    .help = "\nElements agree if |a - b| <= A + R * |b|, or if both are NaN. Either tensor may be"
            "\nFILE.npy, FILE.npz:KEY or FILE.safetensors:KEY; or, in gdb, @NAME from"
            "\n\"tensor snapshot\".",
    .options = WITH(JSON) | WITH(RTOL) | WITH(ATOL) | WITH_RAW_VIEW,
    .pattern = TWO_TENSORS,
    .parse = parse_tolerance,
    .result_size = sizeof(struct compared),
    .compute = compute,
    .add_text = add_text,
    .add_json = add_json,
};
