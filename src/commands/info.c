/* info: all that is known of a tensor, except its values. */
#include "commands/command.h"
#include "format/describe.h"

struct described {
    const tpk_tensor *tensor;
};

static tpk_error *compute(struct run *run, void *result)
{
    struct described *described = result;
    TRY(run_tensor(run, 0, &described->tensor));
    run_add_caveats_of(run, described->tensor, true);
    return NULL;
}

static tpk_error *add_text(struct run *run, const void *result, struct text *out)
{
    (void)run;
    return describe_tensor(((const struct described *)result)->tensor, TPK_STYLE_INFO, NULL, out);
}

static tpk_error *add_json(struct run *run, const void *result, struct json *json)
{
    (void)run;
    describe_json_members(((const struct described *)result)->tensor, json);
    return NULL;
}

const struct command info_command = {
    .gdb_name = "tensor info",
    .program_name = "info",
    .summary = "Describe a tensor without its values.",
    .operands = "EXP",
    .help = "\nShows strides, offset, storage, device, flags, version and reference count, and"
            "\nwhere the struct layout came from.",
    .options = WITH(JSON),
    .pattern = ONE_TENSOR,
    .result_size = sizeof(struct described),
    .compute = compute,
    .add_text = add_text,
    .add_json = add_json,
};
