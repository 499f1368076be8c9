/* save and snapshot: tensors written to the user's file, or to one of our own for a later diff. */
#include "export/save.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "commands/flatten.h"
#include "format/describe.h"

struct saved {
    const tpk_tensor *tensor; /* NULL if there are many */
    struct named_tensor *many;
    size_t count;
    const char *notes; /* a line for each change that the format forced, each after a newline */
};

static tpk_error *save_one(struct run *run, const struct object *object, const char *path,
                           struct saved *saved, struct text *notes)
{
    bool is_shard = false;
    TRY(expect_tensor(object));
    saved->tensor = local_values(run, object->tensor, &is_shard);
    TRY(tensor_save(saved->tensor, path, notes));
    if (is_shard)
        text_add(notes, "\nOnly this process's local shard of the DTensor was written.");
    describe_device_caveat(saved->tensor, notes);
    return NULL;
}

static tpk_error *save_many(struct run *run, const struct object *object, const char *path,
                            struct saved *saved, struct text *notes)
{
    CLEANUP(members_free) struct members members = {0};
    const tpk_tensor *on_device = NULL, *from_mapped_file = NULL;
    bool has_shard = false;
    TRY(flatten(run, 0, object, AS_KEYS, &members));
    if (run->invocation->command->program_name && !ends_with(path, ".safetensors"))
        return error_new(TPK_INVALID, "%s; end the file's name in .safetensors, or name one tensor",
                         ends_with(path, ".npy") ? "a .npy file holds one tensor, with no name"
                                                 : "only one format holds many tensors");
    if (!(saved->many = ARENA_NEW(run->arena, struct named_tensor, members.all.count)))
        return error_no_memory();
    FOR_EACH (struct member, member, &members.all) {
        const tpk_tensor *tensor = local_values(run, member->tensor, &has_shard);
        saved->many[saved->count++] = (struct named_tensor){member->name, tensor};
        on_device = tensor->on_device ? tensor : on_device;
        from_mapped_file = tensor->values_from ? tensor : from_mapped_file;
    }
    TRY(tensors_save(saved->many, saved->count, path, notes));
    if (has_shard)
        text_add(notes, "\nOnly this process's local shard of each DTensor was written.");
    if (members.others)
        text_printf(notes, "\nLeft out: %" PRId64 " %s.", members.others,
                    members.others == 1 ? "value that is not a tensor"
                                        : "values that are not tensors");
    if (from_mapped_file)
        text_printf(notes, "\nSome values are from %s.", from_mapped_file->values_from);
    if (on_device)
        describe_device_caveat(on_device, notes);
    return NULL;
}

static tpk_error *save_to(struct run *run, const char *path, struct saved *saved)
{
    AUTO_TEXT notes = {0};
    struct object object;
    TRY(run_object(run, 0, &object));
    TRY((holds_many(&object) ? save_many : save_one)(run, &object, path, saved, &notes));
    saved->notes = text_move(&notes, run->arena);
    return NULL;
}

static tpk_error *describe_saved(const struct saved *saved, struct text *out)
{
    if (saved->tensor)
        return describe_tensor(saved->tensor, TPK_STYLE_BRIEF, NULL, out);
    text_printf(out, "%zu tensor%s", saved->count, saved->count == 1 ? "" : "s");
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
    TRY(describe_saved(saved, out));
    text_printf(out, " to %s.%s", run->invocation->word, saved->notes);
    return NULL;
}

static tpk_error *add_save_json(struct run *run, const void *result, struct json *json)
{
    const struct saved *saved = result;
    json_put_string(json, "file", run->invocation->word);
    json_put_string(json, "notes", saved->notes + strspn(saved->notes, "\n"));
    if (saved->tensor) {
        describe_json(saved->tensor, json, "tensor");
        return NULL;
    }
    json_begin_array(json, "tensors");
    for (const struct named_tensor *each = saved->many; each < saved->many + saved->count; each++) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", each->name);
        describe_shape_json(each->tensor, json);
        json_put_string(json, "dtype", each->tensor->dtype->name);
        describe_source_json(each->tensor, json);
        json_end_object(json);
    }
    json_end_array(json);
    return NULL;
}

const struct command save_command = {
    .gdb_name = "tensor save",
    .program_name = "save",
    .summary = "Write a tensor to a .npy or .safetensors file.",
    .operands = "EXP FILE",
    .help = "\nA module, a dict, a list or a glob such as 'h.0.*' gives one .safetensors file, with"
            "\nnames as in a state_dict. Of a DTensor, the local shard is written.",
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
    TRY(describe_saved(result, out));
    text_printf(out, " as @%s.", name + (*name == '@'));
    return NULL;
}

const struct command snapshot_command = {
    .gdb_name = "tensor snapshot",
    .summary = "Keep a tensor's values until gdb exits, for \"tensor diff EXP, @NAME\".",
    .operands = "EXP NAME",
    .help = "\nEXP may also be a module, a dict, a list or a glob.",
    .options = WITH_RAW_VIEW,
    .pattern = TENSOR_AND_WORD,
    .parse = parse_snapshot,
    .result_size = sizeof(struct saved),
    .compute = compute_snapshot,
    .add_text = add_snapshot_text,
};
