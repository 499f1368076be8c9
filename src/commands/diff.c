/* diff: two tensors, or two collections of them, compared element by element. */
#include "scan/diff.h"

#include <inttypes.h>

#include "commands/flatten.h"
#include "commands/numbers.h"
#include "commands/pairing.h"
#include "format/describe.h"
#include "format/findings.h"
#include "import/tensor_file.h"

struct compared {
    struct tolerance tolerance;
    bool is_many;
    struct pair one;
    bool has_shard;
    struct pairing many;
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

/* Two whole files are two tensors if each holds just one, whatever its key. */
static tpk_error *either_file_has_many(struct run *run, bool *ret)
{
    for (size_t i = 0; i < 2 && !*ret; i++) {
        CLEANUP(tensor_file_close) struct tensor_file file = TENSOR_FILE_CLOSED;
        TRY(tensor_file_open(run->invocation->tensors[i].path, run->arena,
                             run->request->reader.target, &file));
        *ret = file.entries.count > 1;
    }
    return NULL;
}

static tpk_error *compare_one(struct run *run, const struct object objects[2],
                              struct compared *compared)
{
    struct pair *pair = &compared->one;
    pair->a = tensor_unwrap(local_values(run, objects[0].tensor, &compared->has_shard));
    pair->b = tensor_unwrap(local_values(run, objects[1].tensor, &compared->has_shard));
    return tensor_diff(pair->a, pair->b, compared->tolerance, &pair->difference, run->scan);
}

/* Names the process or the core of the nth operand, in the program. */
static const char *debuggee_of(struct run *run, size_t nth)
{
    const tpk_invocation *invocation = run->invocation;
    const char *pid = nth ? invocation->other_pid : invocation->options[OPTION_PID];
    return pid   ? arena_printf(run->arena, "process %s", pid)
           : nth ? invocation->other_core
                 : invocation->options[OPTION_CORE];
}

/* A whole file stands for all its tensors or for one of them, as the other side does. */
static tpk_error *compute(struct run *run, void *result)
{
    struct compared *compared = result;
    const struct operand *operands = run->invocation->tensors;
    const bool is_whole[2] = {is_whole_file(&operands[0]), is_whole_file(&operands[1])};
    struct object objects[2] = {0};
    compared->tolerance = *(const struct tolerance *)run->invocation->details;
    for (size_t i = 0; i < 2; i++) {
        if (is_whole[i])
            continue;
        tpk_error *error = run_object(run_for(run, i), i, &objects[i]);
        if (error && run->other)
            return error_replace(error, tpk_error_code(error), "in %s: %s", debuggee_of(run, i),
                                 tpk_error_message(error));
        TRY(error);
        if (holds_many(&objects[i]))
            compared->is_many = true;
        else
            TRY(expect_tensor(&objects[i]));
    }
    if (is_whole[0] && is_whole[1])
        TRY(either_file_has_many(run, &compared->is_many));
    for (size_t i = 0; i < 2; i++) {
        if (compared->is_many && objects[i].form == OBJECT_TENSOR)
            return error_new(TPK_INVALID,
                             "%s is not a tensor, but %s is; name one on each side, or many",
                             operands[1 - i].text, operands[i].text);
        if (!compared->is_many && is_whole[i])
            TRY(run_object(run, i, &objects[i]));
    }
    return compared->is_many ? pairing_take(run, objects, compared->tolerance, &compared->many)
                             : compare_one(run, objects, compared);
}

static void release(void *result)
{
    pairing_free(&((struct compared *)result)->many);
}

/* `between` comes after the index and after the two values. */
static void add_mismatch(struct text *out, const struct pair *pair, const struct mismatch *mismatch,
                         const char *const between[2])
{
    add_index(out, pair->a, mismatch->position);
    text_add(out, between[0]);
    add_element(out, pair->a, mismatch->a);
    text_add(out, " and ");
    add_element(out, pair->b, mismatch->b);
    text_add(out, between[1]);
    add_number(out, NULL, mismatch->distance);
}

static const tpk_tensor *from_mapped_file(const struct pair *pair)
{
    return pair->a->values_from ? pair->a : pair->b;
}

static void add_total(struct text *out, int64_t differ, int64_t numel, struct tolerance tolerance,
                      const tpk_tensor *source)
{
    text_printf(out, "%" PRId64 " of %" PRId64 " elements differ (rtol ", differ, numel);
    add_number(out, NULL, tolerance.rtol);
    text_add(out, ", atol ");
    add_number(out, NULL, tolerance.atol);
    text_add(out, ")");
    if (source && source->values_from)
        text_printf(out, ", with values from %s", source->values_from);
}

static void add_one_text(const struct compared *compared, struct text *out)
{
    static const char *const between[] = {": ", ", apart by "};
    const struct pair *pair = &compared->one;
    add_total(out, pair->difference.count, pair->a->numel, compared->tolerance,
              from_mapped_file(pair));
    if (pair->difference.count) {
        text_add(out, "\nfirst at ");
        add_mismatch(out, pair, &pair->difference.first, between);
        text_add(out, "\nworst at ");
        add_mismatch(out, pair, &pair->difference.worst, between);
    }
    describe_device_caveat(pair->a->on_device ? pair->a : pair->b, out);
}

static tpk_error *add_rows(struct arena *arena, const struct pairing *many, struct text *out)
{
    AUTO_TEXT cells = {0};
    text_add(&cells, "name\tdiffer\tof\tworst at\tvalues\tapart by\n");
    FOR_EACH (struct pair, pair, &many->differing) {
        text_printf(&cells, "%s\t%" PRId64 "\t%" PRId64 "\t", printable(arena, pair->name),
                    pair->difference.count, pair->a->numel);
        add_mismatch(&cells, pair, &pair->difference.worst, (const char *const[]){"\t", "\t"});
        text_add(&cells, "\n");
    }
    /* A caveat before the table would push its heading out of line. */
    text_add(out, out->length ? "\n" : "");
    text_add_table(out, text_string(&cells));
    return text_check(&cells);
}

static size_t count_unpaired(const struct pairing *many)
{
    return many->only_in[0].count + many->only_in[1].count + many->reshaped.count;
}

static tpk_error *add_many_text(struct run *run, const struct compared *compared, struct text *out)
{
    const struct pairing *many = &compared->many;
    if (many->differing.count)
        TRY(add_rows(run->arena, many, out));
    for (size_t i = 0; i < 2; i++)
        FOR_EACH (const char *, name, &many->only_in[i])
            text_printf(out, "only in %s: %s\n",
                        run->other ? debuggee_of(run, i) : run->invocation->tensors[i].text,
                        printable(run->arena, *name));
    FOR_EACH (struct pair, pair, &many->reshaped) {
        text_printf(out, "the shapes of %s differ: ", printable(run->arena, pair->name));
        describe_shape(pair->a, MAX_RANK, out);
        text_add(out, " and ");
        describe_shape(pair->b, MAX_RANK, out);
        text_add(out, "\n");
    }
    text_printf(out, "%zu of %" PRId64 " tensors and ", many->differing.count, many->compared);
    add_total(out, many->differ, many->numel, compared->tolerance, many->from_mapped_file);
    if (count_unpaired(many))
        text_printf(out, "; %zu more could not be compared", count_unpaired(many));
    if (many->on_device)
        describe_device_caveat(many->on_device, out);
    return NULL;
}

static tpk_error *add_text(struct run *run, const void *result, struct text *out)
{
    const struct compared *compared = result;
    if (compared->is_many)
        TRY(add_many_text(run, compared, out));
    else
        add_one_text(compared, out);
    if (compared->has_shard || compared->many.has_shard)
        text_add(out, run->other ? "\nOf a DTensor, the local shards were compared, which may be "
                                   "different parts of it."
                                 : "\nOf a DTensor, only this process's local shard was compared.");
    return NULL;
}

static void add_mismatch_json(struct json *json, const char *key, const struct pair *pair,
                              const struct mismatch *mismatch)
{
    if (!pair->difference.count) {
        json_put_null(json, key);
        return;
    }
    json_begin_object(json, key);
    add_index(json_raw_value(json, "index"), pair->a, mismatch->position);
    json_put_element(json, "a", pair->a, mismatch->a);
    json_put_element(json, "b", pair->b, mismatch->b);
    json_put_number(json, "distance", NULL, mismatch->distance);
    json_end_object(json);
}

static void add_findings_json(struct json *json, const struct pair *pair)
{
    describe_source_json(from_mapped_file(pair), json);
    add_mismatch_json(json, "first", pair, &pair->difference.first);
    add_mismatch_json(json, "worst", pair, &pair->difference.worst);
}

static void add_many_json(struct json *json, const struct pairing *many)
{
    json_put_bool(json, "same", !many->differ && !count_unpaired(many));
    json_put_integer(json, "compared", many->compared);
    json_begin_array(json, "tensors");
    FOR_EACH (struct pair, pair, &many->differing) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", pair->name);
        json_put_integer(json, "differ", pair->difference.count);
        json_put_integer(json, "numel", pair->a->numel);
        add_findings_json(json, pair);
        json_end_object(json);
    }
    json_end_array(json);
    for (size_t i = 0; i < 2; i++) {
        json_begin_array(json, i ? "only_in_b" : "only_in_a");
        FOR_EACH (const char *, name, &many->only_in[i])
            json_put_string(json, NULL, *name);
        json_end_array(json);
    }
    json_begin_array(json, "other_shape");
    FOR_EACH (struct pair, pair, &many->reshaped) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", pair->name);
        json_put_integers(json, "a", pair->a->shape, (size_t)pair->a->rank);
        json_put_integers(json, "b", pair->b->shape, (size_t)pair->b->rank);
        json_end_object(json);
    }
    json_end_array(json);
}

static tpk_error *add_json(struct run *run, const void *result, struct json *json)
{
    (void)run;
    const struct compared *compared = result;
    const struct pairing *many = compared->is_many ? &compared->many : NULL;
    json_put_integer(json, "differ", many ? many->differ : compared->one.difference.count);
    json_put_integer(json, "numel", many ? many->numel : compared->one.a->numel);
    json_put_number(json, "rtol", NULL, compared->tolerance.rtol);
    json_put_number(json, "atol", NULL, compared->tolerance.atol);
    if (many)
        add_many_json(json, many);
    else
        add_findings_json(json, &compared->one);
    return NULL;
}

const struct command diff_command = {
    .gdb_name = "tensor diff",
    .program_name = "diff",
    .summary = "Compare two tensors element by element.",
    .operands = "EXP, EXP",
    .help =
        "\nElements agree if |a - b| <= A + R * |b|, or if both are NaN. Either tensor may be"
        "\nFILE.npy, FILE.npz:KEY or FILE.safetensors:KEY; or, in gdb, @NAME from"
        "\n\"tensor snapshot\"."
        "\nIf both sides are modules, dicts, lists, globs such as 'h.0.*', or whole files, their"
        "\ntensors are paired by name."
        "\nThe program also takes a second --pid or --core, for the second EXP. One EXP is then"
        "\nread in both; and with none, their whole models are compared.",
    .options = WITH(JSON) | WITH(RTOL) | WITH(ATOL) | WITH_RAW_VIEW,
    .pattern = TWO_TENSORS,
    .parse = parse_tolerance,
    .result_size = sizeof(struct compared),
    .compute = compute,
    .add_text = add_text,
    .add_json = add_json,
    .release = release,
};
