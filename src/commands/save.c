/* save and snapshot: a tensor written to the user's file, or to one of our own for a later diff. */
#include "export/save.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "commands/command.h"
#include "format/describe.h"

struct saved {
    const tpk_tensor *tensor;
    const char *notes; /* a line for each change that the format forced, each after a newline */
};

static tpk_error *save_to(struct run *run, const char *path, struct saved *saved)
{
    AUTO_TEXT notes = {0};
    TRY(run_tensor(run, 0, &saved->tensor));
    run_add_caveats_of(run, saved->tensor, false);
    TRY(tensor_save(saved->tensor, path, &notes));
    describe_device_caveat(saved->tensor, &notes);
    saved->notes = text_move(&notes, run->arena);
    return NULL;
}

static tpk_error *compute_save(struct run *run, void *result)
{
    return save_to(run, run->invocation->word, result);
}

static tpk_error *add_save_text(struct run *run, const void *result, struct text *out)
{
    const struct saved *saved = result;
    text_add(out, "Saved ");
    TRY(describe_tensor(saved->tensor, TPK_STYLE_BRIEF, NULL, out));
    text_printf(out, " to %s.%s", run->invocation->word, saved->notes);
    return NULL;
}

static tpk_error *add_save_json(struct run *run, const void *result, struct json *json)
{
    const struct saved *saved = result;
    json_put_string(json, "file", run->invocation->word);
    json_put_string(json, "notes", saved->notes + strspn(saved->notes, "\n"));
    describe_json(saved->tensor, json, "tensor");
    return NULL;
}

const struct command save_command = {
    .gdb_name = "tensor save",
    .program_name = "save",
    .summary = "Write a tensor to a .npy or .safetensors file.",
    .operands = "EXP FILE",
    .options = WITH(JSON) | WITH_RAW_VIEW,
    .pattern = TENSOR_AND_WORD,
    .result_size = sizeof(struct saved),
    .compute = compute_save,
    .add_text = add_save_text,
    .add_json = add_save_json,
};

static tpk_error *parse_snapshot(tpk_invocation *invocation)
{
    const char *path = NULL;
    TRY(snapshot_path(invocation->front_end, &invocation->arena, invocation->word, &path));
    invocation->details = (void *)path;
    return NULL;
}

static tpk_error *compute_snapshot(struct run *run, void *result)
{
    const char *path = run->invocation->details,
               *beside = arena_printf(run->arena, "%s" SNAPSHOT_CAVEAT, path);
    AUTO_TEXT caveats = {0};
    TRY(arena_check(run->arena));
    TRY(save_to(run, path, result));
    for (const struct caveat *caveat = run->caveats; caveat; caveat = caveat->next)
        text_printf(&caveats, "%s%s", caveats.length ? "; " : "", caveat->text);
    TRY(text_check(&caveats));
    unlink(beside);
    return caveats.length ? file_write(beside, caveats.data, caveats.length) : NULL;
}

static tpk_error *add_snapshot_text(struct run *run, const void *result, struct text *out)
{
    const char *name = run->invocation->word;
    text_add(out, "Kept ");
    TRY(describe_tensor(((const struct saved *)result)->tensor, TPK_STYLE_BRIEF, NULL, out));
    text_printf(out, " as @%s.", name + (*name == '@'));
    return NULL;
}

const struct command snapshot_command = {
    .gdb_name = "tensor snapshot",
    .summary = "Keep a tensor's values until gdb exits, for \"tensor diff EXP, @NAME\".",
    .operands = "EXP NAME",
    .options = WITH_RAW_VIEW,
    .pattern = TENSOR_AND_WORD,
    .parse = parse_snapshot,
    .result_size = sizeof(struct saved),
    .compute = compute_snapshot,
    .add_text = add_snapshot_text,
};
