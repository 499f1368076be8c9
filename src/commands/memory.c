/* memory: the storage of all arrays, by what keeps it alive. */
#include "commands/memory.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "commands/numbers.h"
#include "holders/paths.h"
#include "target/core.h"

enum {
    ROWS_BY_DEFAULT = 20,
    MAX_ANSWER = 1 << 28,
    LONGEST_WAIT = 1000000, /* seconds */
};

static tpk_error *parse_wait(tpk_invocation *invocation, struct memory_request *request)
{
    const char *text = invocation->options[OPTION_OVER];
    if (invocation->front_end || has_option(invocation, OPTION_CORE))
        return error_new(TPK_INVALID,
                         "-over needs a process that runs, so it goes with `tensorpeek "
                         "memory --pid`; -since compares with an earlier answer");
    if (has_option(invocation, OPTION_SINCE))
        return usage_mistake(invocation, "give either --over or --since");
    if (ends_with(text, "s"))
        text = arena_printf(&invocation->arena, "%.*s", (int)strlen(text) - 1, text);
    TRY(parse_real(NULL, text, &request->over));
    return request->over > 0 && request->over <= LONGEST_WAIT
               ? NULL
               : usage_mistake(invocation, "--over takes a positive number of seconds");
}

static tpk_error *parse(tpk_invocation *invocation)
{
    struct arena *arena = &invocation->arena;
    struct memory_request *request = invocation->details =
        ARENA_NEW(arena, struct memory_request, 1);
    TRY(arena_check(arena));
    request->limit = has_option(invocation, OPTION_ALL_ROWS) ? -1 : ROWS_BY_DEFAULT;
    if (has_option(invocation, OPTION_OVER))
        TRY(parse_wait(invocation, request));
    if (!has_option(invocation, OPTION_SINCE))
        return NULL;
    AUTO_TEXT answer = {0};
    request->earlier_name = path_from_user(arena, invocation->options[OPTION_SINCE]);
    TRY(file_read(request->earlier_name, MAX_ANSWER, &answer));
    request->earlier = text_move(&answer, arena);
    return NULL;
}

static tpk_error *name_row(struct run *run, struct owner_row *row)
{
    struct path path;
    switch (row->account.kind) {
    case OWNER_VARIABLE:
    case OWNER_OUTSIDE:
        TRY(holder_path(&run->holders, row->account.group, &path));
        row->name = path.text;
        return holder_lasting_name(&run->holders, row->account.group, &row->key);
    case OWNER_MODEL:
        row->name = arena_printf(run->arena, "<module %u>", row->account.group);
        break;
    case OWNER_GARBAGE:
        row->name = "<garbage>";
        break;
    case OWNER_UNKNOWN:
        row->name = "<unattributed>";
        break;
    }
    row->key = row->name;
    return NULL;
}

static tpk_error *add_to_device(struct memory *memory, const struct owner_row *row)
{
    struct device_sum *sum = NULL;
    FOR_EACH (struct device_sum, other, &memory->devices)
        sum = strcmp(other->device, row->account.device) == 0 ? other : sum;
    if (!sum) {
        TRY(ARRAY_PUSH(&memory->devices, struct device_sum, .device = row->account.device));
        sum = (struct device_sum *)memory->devices.items + memory->devices.count - 1;
    }
    sum->bytes += row->account.bytes;
    sum->unattributed += row->account.kind == OWNER_UNKNOWN ? row->account.bytes : 0;
    sum->grown_bytes += row->grown_bytes;
    return NULL;
}

static int by_growth_and_size(const void *left, const void *right)
{
    const struct owner_row *a = left, *b = right;
    if (a->grown_bytes != b->grown_bytes)
        return a->grown_bytes < b->grown_bytes ? 1 : -1;
    if (a->account.bytes != b->account.bytes)
        return a->account.bytes < b->account.bytes ? 1 : -1;
    return strverscmp(a->name, b->name);
}

static int by_bytes(const void *left, const void *right)
{
    const struct device_sum *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : strcmp(a->device, b->device);
}

static double time_of_look(const struct target *target)
{
    struct timespec now;
    if (target->core)
        now = target->core->written;
    else
        clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static tpk_error *find_owners(struct run *run, struct memory *memory)
{
    AUTO_ARRAY accounts = {0};
    TRY(run_take_census(run, has_option(run->invocation, OPTION_ALL)));
    TRY(run_find_holders(run, NULL));
    if (run->holders.all.count)
        TRY(holders_search_unreached(&run->holders));
    TRY(settle_accounts(&run->holders, &accounts));
    FOR_EACH (struct account, account, &accounts) {
        struct owner_row row = {.account = *account};
        TRY(name_row(run, &row));
        TRY(array_append(&memory->rows, &row, 1, sizeof(row)));
    }
    FOR_EACH (struct entry, entry, &run->census.inventory.entries)
        memory->uncounted += (entry->lacks_storage && !entry->is_made_of_parts) || entry->problem;
    return NULL;
}

static tpk_error *compute(struct run *run, void *result)
{
    struct memory *memory = result;
    const struct memory_request *request = run->invocation->details;
    memory->time = time_of_look(run->request->reader.target);
    TRY(find_owners(run, memory));
    TRY(target_poll(run->request->reader.target, READING_IS_OVER, READING_IS_OVER));
    if (request->earlier)
        TRY(compare_with_earlier(run, request, memory));
    FOR_EACH (struct owner_row, row, &memory->rows)
        TRY(add_to_device(memory, row));
    if (memory->rows.count) {
        qsort(memory->rows.items, memory->rows.count, sizeof(struct owner_row), by_growth_and_size);
        qsort(memory->devices.items, memory->devices.count, sizeof(struct device_sum), by_bytes);
    }
    if (!run->census.inventory.names_problem)
        run->census.inventory.names_problem = run->holders.problem;
    run->outcome.is_partial = run->census.inventory.incomplete || run->holders.problem;
    return NULL;
}

static void release(void *result)
{
    struct memory *memory = result;
    array_free(&memory->rows);
    array_free(&memory->devices);
}

const struct command memory_command = {
    .gdb_name = "tensor memory",
    .program_name = "memory",
    .summary = "Show the memory of all tensors by what keeps it alive, largest first.",
    .help = "\nStorage that several variables share is counted for the nearest. No values are"
            "\nread, so it works for a GPU too.",
    .options = WITH(JSON) | WITH(ALL) | WITH(ALL_ROWS) | WITH(OVER) | WITH(SINCE),
    .searches_heap = true,
    .parse = parse,
    .result_size = sizeof(struct memory),
    .compute = compute,
    .add_text = add_memory_text,
    .add_json = add_memory_json,
    .release = release,
};
