#include "cli/job/rank.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

#include "census/totals.h"
#include "census/troubles.h"
#include "holders/paths.h"

enum {
    MOST_FRAMES = 200,
    MOST_NAN_NAMES = 100,
};

struct subject {
    const struct debuggee *debuggee;
    const struct identity *identity;
};

bool is_library_frame(const struct python_frame *frame)
{
    const char *file = frame->code->file;
    return strstr(file, "-packages/") || strstr(file, "/lib/python3") ||
           strstr(file, "/torch/distributed/") || starts_with(file, "<frozen ");
}

tpk_error *add_place_json(struct run *run, const struct python_frame *frame, struct json *json)
{
    struct source source;
    TRY(source_of_frame(run->request->reader.python, run->arena, &run->sources, frame, &source));
    json_put_string(json, "function", frame->code->qualified_name);
    json_put_string(json, "file", frame->code->file);
    json_put_integer(json, "line", frame->line);
    json_put_string(json, "source",
                    source.caveat ? NULL : source_line(run->arena, &source, frame->line));
    json_put_bool(json, "in_library", is_library_frame(frame));
    return NULL;
}

static tpk_error *add_stack(struct run *run, struct json *json)
{
    TRY(run_read_threads(run));
    if (!run->threads.count)
        return error_new(TPK_NOT_FOUND, "Python has no threads");
    const struct python_thread *main_thread = run->threads.items;
    if (main_thread->problem)
        return error_new(TPK_CORRUPT, "%s", main_thread->problem);
    json_begin_array(json, "stack");
    for (size_t i = 0; i < main_thread->frame_count && i < MOST_FRAMES; i++) {
        json_begin_object(json, NULL);
        TRY(add_place_json(run, &main_thread->frames[i], json));
        json_end_object(json);
    }
    json_end_array(json);
    return add_collective_json(run, json);
}

static void add_resident_size(struct run *run, struct json *json)
{
    const struct subject *subject = run->invocation->details;
    const char *status = arena_printf(run->arena, "/proc/%d/status", subject->debuggee->pid);
    long kibibytes = subject->debuggee->core ? -1 : proc_number(status, "\nVmRSS:");
    if (kibibytes >= 0)
        json_put_unsigned(json, "resident", (uint64_t)kibibytes << 10);
    else
        json_put_null(json, "resident");
}

static tpk_error *add_memory(struct run *run, struct json *json)
{
    CLEANUP(totals_free) struct totals totals = {0};
    TRY(run_take_census(run, false));
    TRY(run_find_holders(run, NULL));
    FOR_EACH (struct entry, entry, &run->census.inventory.entries)
        TRY(totals_add(&totals, entry));
    TRY(totals_finish(&totals));
    json_put_unsigned(json, "tensors", run->census.inventory.entries.count);
    json_put_unsigned(json, "bytes", totals.bytes);
    json_begin_object(json, "bytes_by_device");
    FOR_EACH (struct device_total, total, &totals.devices)
        json_put_unsigned(json, total->device, total->bytes);
    json_end_object(json);
    add_resident_size(run, json);
    return NULL;
}

/* Gives its name in its model, or else the way to it from a variable, or else its address. */
static tpk_error *name_of_entry(struct run *run, const struct entry *entry, const char **ret)
{
    struct path path = {0};
    if (!entry->names && entry->holder)
        TRY(holder_path(&run->holders, entry->holder, &path));
    *ret = entry->names ? entry->names->text
           : path.text  ? path.text
                        : arena_printf(run->arena, "0x%" PRIx64, entry->address);
    return NULL;
}

static tpk_error *count_nans(struct run *run, struct trouble_counter *counter,
                             const struct entry *entry, struct trouble *ret)
{
    AUTO_ARENA scratch = {0};
    const tpk_tensor *tensor;
    TRY(census_open(&run->census, entry, &scratch, &tensor));
    return tensor->dtype && tensor->dtype->kind == DTYPE_FLOAT
               ? troubles_count(counter, entry, tensor, ret)
               : NULL;
}

static tpk_error *add_nans(struct run *run, struct json *json)
{
    CLEANUP(troubles_free) struct trouble_counter counter = {.options = run->scan};
    int64_t found = 0, on_gpu = 0, unreadable = 0;
    FOR_EACH (struct entry, entry, &run->census.inventory.entries)
        TRY(troubles_expect(&counter, entry));
    json_begin_object(json, "nan");
    json_begin_array(json, "names");
    FOR_EACH (struct entry, entry, &run->census.inventory.entries) {
        struct trouble trouble = {0};
        const char *name;
        /* A DTensor stands for its shard. A storage that FSDP has freed holds nothing. */
        if (entry->has_no_data || entry->part_of ||
            (entry->storage && !entry->kind && entry->memory.start == entry->memory.end))
            continue;
        if (entry->device && !starts_with(entry->device, "cpu")) {
            on_gpu++;
            continue;
        }
        tpk_error *error = count_nans(run, &counter, entry, &trouble);
        unreadable += error != NULL;
        TRY(error_drop_unless_fatal(error));
        if (!trouble.nans || found++ >= MOST_NAN_NAMES)
            continue;
        TRY(name_of_entry(run, entry, &name));
        json_put_string(json, NULL, name);
    }
    json_end_array(json);
    json_put_integer(json, "count", found);
    json_put_integer(json, "on_gpu", on_gpu);
    json_put_integer(json, "unreadable", unreadable);
    json_end_object(json);
    return NULL;
}

/* A part that fails is taken back whole, and leaves its cause among the caveats. */
static tpk_error *add_part(struct run *run, const char *what,
                           tpk_error *(*add)(struct run *, struct json *), struct json *json)
{
    AUTO_TEXT text = {0};
    const char *cause = NULL;
    TRY(arena_keep_cause(run->arena, add(run, &(struct json){&text, .needs_comma = true}), &cause));
    if (cause)
        run_add_caveat(run, (struct caveat){.text = arena_printf(
                                                run->arena, "%s cannot be read: %s", what, cause)});
    else
        text_add(json->out, text_string(&text));
    return text_check(&text);
}

static tpk_error *add_json(struct run *run, const void *result, struct json *json)
{
    (void)result;
    const struct subject *subject = run->invocation->details;
    const struct inventory *inventory = &run->census.inventory;
    struct utsname machine;
    json_put_integer(json, "rank", subject->identity->rank);
    json_put_integer(json, "size", subject->identity->size);
    json_put_string(json, "job", subject->identity->job);
    if (subject->debuggee->core) {
        json_put_string(json, "core", subject->debuggee->core);
    } else {
        json_put_string(json, "host", uname(&machine) == 0 ? machine.nodename : NULL);
        json_put_integer(json, "pid", subject->debuggee->pid);
    }
    TRY(add_part(run, "the stack", add_stack, json));
    TRY(add_part(run, "the tensors", add_memory, json));
    if (!run->took_census)
        return NULL;
    TRY(add_part(run, "the values", add_nans, json));
    TRY(add_part(run, "the parameters", add_replicas_json, json));
    const char *gap = inventory->incomplete      ? inventory->incomplete
                      : inventory->names_problem ? inventory->names_problem
                                                 : run->holders.problem;
    if (gap)
        run_add_caveat(
            run, (struct caveat){
                     .text = arena_printf(run->arena, "tensors or names may be missing: %s", gap)});
    return NULL;
}

/* Each part of the record is read as it is written. */
static tpk_error *compute_nothing(struct run *run, void *result)
{
    (void)run, (void)result;
    return NULL;
}

tpk_error *read_rank(struct debuggee *debuggee, const struct identity *identity, char **ret)
{
    static const struct command command = {
        .searches_heap = true, .result_size = 1, .compute = compute_nothing, .add_json = add_json};
    struct subject subject = {debuggee, identity};
    tpk_invocation invocation = {&command, .options[OPTION_JSON] = "", .details = &subject};
    struct tpk_outcome outcome;
    /* Without a layout for its tensors, a rank still has a stack. */
    TRY(error_drop_unless_fatal(invocation_prepare(&invocation, debuggee->session)));
    TRY(debuggee_stop(debuggee));
    TRY(tpk_private_run(debuggee->session, &invocation,
                        &(struct tpk_settings){.print = TPK_PRINT_DEFAULTS}, &outcome));
    *ret = outcome.text;
    return NULL;
}
