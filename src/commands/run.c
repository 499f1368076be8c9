/* Running an invocation: its result is computed, and then rendered with its caveats. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "commands/command.h"
#include "format/describe.h"
#include "session.h"
#include "tensor/place.h"

enum {
    MAX_THREADS = 1024,
};

void run_add_caveat(struct run *run, struct caveat caveat)
{
    struct caveat **tail = &run->caveats;
    for (; *tail; tail = &(*tail)->next)
        if (strcmp((*tail)->text, caveat.text) == 0)
            return;
    *tail = ARENA_NEW(run->arena, struct caveat, 1);
    if (*tail)
        **tail = caveat;
}

void run_add_caveats_of(struct run *run, const tpk_tensor *tensor, bool is_in_text)
{
    if (tensor->values_from)
        run_add_caveat(run, (struct caveat){.text = arena_printf(run->arena, "values from %s",
                                                                 tensor->values_from),
                                            .forbids_numbers = true});
    if (tensor_part(tensor, LOCAL_PART))
        run_add_caveat(run, (struct caveat){.text = "only the local shard is in this process",
                                            .forbids_numbers = true});
    if (tensor->on_device)
        run_add_caveat(run, (struct caveat){.text = DEVICE_CAVEAT});
    if (tensor_unwrap(tensor)->is_borrowed)
        run_add_caveat(
            run, (struct caveat){.text = "it does not own its memory, which may have been freed",
                                 .opens_the_text = !is_in_text});
}

tpk_error *run_need_debuggee(const struct run *run)
{
    return run->request->reader.target->is_absent
               ? error_new(TPK_INVALID, "There is no process or core.")
               : NULL;
}

tpk_error *run_take_census(struct run *run, bool all_frameworks)
{
    if (run->took_census)
        return NULL;
    census_free(&run->census);
    TRY(run_need_debuggee(run));
    run->census =
        (struct census){&run->request->reader, all_frameworks, .threads = run->scan.threads};
    TRY(census_take(&run->census));
    run->took_census = true;
    return NULL;
}

tpk_error *run_read_threads(struct run *run)
{
    const struct reader *reader = &run->request->reader;
    if (run->read_threads)
        return NULL;
    TRY(run_need_debuggee(run));
    TRY(python_threads(reader->python, run->arena, &run->threads));
    TRY(python_name_threads(reader->python, run->arena, &run->threads));
    run->read_threads = true;
    return NULL;
}

tpk_error *run_find_holders(struct run *run, const struct entry *watched)
{
    struct target *target = run->request->reader.target;
    if (run->holders.reader)
        return NULL;
    run->holders = (struct holders){&run->request->reader, &run->threads, &run->census.inventory,
                                    .watched = watched};
    if (target->threads_are_running && run->request->reader.python->dict_type) {
        run->holders.problem = "threads are running, so Python's variables were not read";
        return NULL;
    }
    tpk_error *error = run_read_threads(run);
    if (error)
        return tpk_error_code(error) == TPK_NOT_FOUND
                   ? error_drop_unless_fatal(error)
                   : arena_keep_cause(run->arena, error, &run->holders.problem);
    return holders_search(&run->holders);
}

static bool searches_heap(const tpk_invocation *invocation)
{
    for (size_t i = 0; i < invocation->tensor_count; i++)
        if (invocation->tensors[i].source == FROM_NAME)
            return true;
    return invocation->command->searches_heap;
}

tpk_error *invocation_prepare(const tpk_invocation *invocation, tpk_session *session)
{
    REQUEST(request, session);
    AUTO_CENSUS census = {.reader = &request.reader};
    TRY(frameworks_prepare(&request.reader));
    TRY(error_drop_unless_fatal(python_need(request.reader.python)));
    /* The run meets any such error again, and knows better what to say about it. */
    return searches_heap(invocation) ? error_drop_unless_fatal(census_prepare(&census)) : NULL;
}

static tpk_error *render_text(struct run *run, const void *result, struct text *out)
{
    for (const struct caveat *caveat = run->caveats; caveat; caveat = caveat->next)
        if (caveat->opens_the_text)
            text_printf(out, "<%s> ", caveat->text);
    return run->invocation->command->add_text(run, result, out);
}

static tpk_error *render_json(struct run *run, const void *result, struct text *out)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    TRY(run->invocation->command->add_json(run, result, &json));
    json_begin_array(&json, "caveats");
    for (const struct caveat *caveat = run->caveats; caveat; caveat = caveat->next)
        json_put_string(&json, NULL, caveat->text);
    json_end_array(&json);
    json_end_object(&json);
    return NULL;
}

/* A function gives a bare number, on which no caveat could be written. */
static tpk_error *confirm_number(const struct run *run)
{
    TRY(arena_check(run->arena));
    for (const struct caveat *caveat = run->caveats; caveat; caveat = caveat->next)
        if (caveat->forbids_numbers)
            return error_new(TPK_INVALID, "%s; `tensor stats` gives the figures with that caveat",
                             caveat->text);
    return target_confirm_reads(run->request->reader.target);
}

static tpk_error *compute_and_render(struct run *run, void *result)
{
    const struct command *command = run->invocation->command;
    if (run->request->reader.target->threads_are_running)
        run_add_caveat(run, (struct caveat){.text = "threads are running",
                                            .opens_the_text = !command->searches_heap});
    TRY(command->compute(run, result));
    if (run->other) {
        TRY(arena_check(run->other->arena));
        for (const struct caveat *caveat = run->other->caveats; caveat; caveat = caveat->next)
            run_add_caveat(run, (struct caveat){NULL, caveat->text, caveat->opens_the_text,
                                                caveat->forbids_numbers});
    }
    if (command_is_function(command))
        return confirm_number(run);
    AUTO_TEXT out = {0};
    TRY(has_option(run->invocation, OPTION_JSON) ? render_json(run, result, &out)
                                                 : render_text(run, result, &out));
    return request_answer(run->request, &out, &run->outcome.text);
}

static void run_end(struct run *run)
{
    holders_free(&run->holders);
    census_free(&run->census);
    for (size_t i = 0; i < COUNT(run->files); i++)
        close_indirect(&run->files[i]);
}

static void end_if_begun(struct request *request)
{
    if (request->reader.target)
        request_end(request);
}

tpk_error *tpk_private_run(tpk_session *session, const tpk_invocation *invocation,
                           const struct tpk_settings *settings, struct tpk_outcome *ret)
{
    const struct command *command = invocation->command;
    const char *kernels = getenv("TENSORPEEK_KERNELS");
    if (!command->compute)
        return error_new(TPK_INVALID, "%s is the debugger's to run", command->gdb_name);
    REQUEST(request, session);
    CLEANUP(run_end)
    struct run run = {
        .session = session,
        .request = &request,
        .arena = &request.arena,
        .invocation = invocation,
        .settings = *settings,
        .scan = {.threads = settings->threads < MAX_THREADS ? (int)settings->threads : MAX_THREADS,
                 .portable = kernels && strcmp(kernels, "portable") == 0},
        .files = {-1, -1},
    };
    CLEANUP(end_if_begun) struct request other_request = {0};
    CLEANUP(run_end) struct run other = run;
    if (invocation->other_session) {
        request_begin(&other_request, invocation->other_session);
        other.session = invocation->other_session;
        other.request = &other_request;
        other.arena = &other_request.arena;
        run.other = &other;
    }
    void *result = arena_array(run.arena, 1, command->result_size);
    if (!result)
        return error_no_memory();
    if (invocation->front_end) {
        session->journal.has_moved = invocation->front_end->has_moved;
        session->journal.context = invocation->front_end->context;
    }
    tpk_error *error = request_blame(&request, compute_and_render(&run, result));
    session->journal.has_moved = NULL;
    if (command->release)
        command->release(result);
    if (error)
        tpk_text_free(run.outcome.text);
    else
        *ret = run.outcome;
    return error;
}
