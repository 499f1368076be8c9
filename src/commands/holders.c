/* holders: every reference that keeps one tensor, or its storage, alive. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "commands/command.h"
#include "commands/rows.h"
#include "format/describe.h"

enum {
    CHAINS_BY_DEFAULT = 20,
};

struct chain {
    struct path path;
    enum root_kind root;
    const struct entry *entry; /* the tensor itself, or another on its storage */
    uint64_t referrer;         /* the Python object that refers to it; 0 for a variable or C++ */
};

struct held {
    const tpk_tensor *tensor;
    const struct entry *entry;
    struct array chains, sharers; /* of struct chain, as many as are shown */
    size_t chain_count, sharer_count;
    bool is_reachable, has_garbage;
};

static tpk_error *add_chain(struct run *run, const struct entry *entry, uint32_t index,
                            struct array *chains)
{
    struct chain chain = {.entry = entry, .root = ROOT_OUTSIDE};
    bool takes_all =
        has_option(run->invocation, OPTION_ALL_ROWS) || has_option(run->invocation, OPTION_JSON);
    if (chains->count >= CHAINS_BY_DEFAULT && !takes_all)
        return NULL;
    if (index) {
        const struct holder *parent =
            holder_at(&run->holders, holder_at(&run->holders, index)->parent);
        chain.root = root_of(&run->holders, index)->kind;
        chain.referrer = parent->sort == HOLDER_OBJECT ? parent->address : 0;
        TRY(holder_path(&run->holders, index, &chain.path));
    }
    return array_append(chains, &chain, 1, sizeof(chain));
}

/* Such a way to a tensor says only that nothing that we can see refers to it. */
static bool is_own_root(const struct run *run, uint32_t index)
{
    return holder_at(&run->holders, index)->link == AS_ROOT &&
           root_of(&run->holders, index)->kind >= ROOT_OUTSIDE;
}

static bool shares_memory(const struct entry *a, const struct entry *b)
{
    return a != b && a->memory.start < b->memory.end && b->memory.start < a->memory.end &&
           strcmp(a->memory_device, b->memory_device) == 0;
}

static tpk_error *find_chains(struct run *run, struct held *held)
{
    FOR_EACH (uint32_t, sighting, &run->holders.sightings) {
        enum root_kind root = root_of(&run->holders, *sighting)->kind;
        held->is_reachable |= root != ROOT_GARBAGE;
        held->has_garbage |= root == ROOT_GARBAGE;
        if (is_own_root(run, *sighting))
            continue;
        held->chain_count++;
        TRY(add_chain(run, held->entry, *sighting, &held->chains));
    }
    FOR_EACH (struct entry, entry, &run->census.inventory.entries) {
        if (!shares_memory(entry, held->entry))
            continue;
        held->sharer_count++;
        TRY(add_chain(run, entry,
                      entry->holder && !is_own_root(run, entry->holder) ? entry->holder : 0,
                      &held->sharers));
    }
    return NULL;
}

static tpk_error *compute(struct run *run, void *result)
{
    struct held *held = result;
    TRY(run_take_census(run, true));
    TRY(run_tensor(run, 0, &held->tensor));
    const char *address = tensor_attribute(held->tensor, "address");
    if (held->tensor->is_slice)
        return error_new(TPK_INVALID, "a slice exists only here; give the tensor that it is of");
    if (address)
        held->entry =
            ARRAY_FIND(&run->census.inventory.entries, struct entry, strtoull(address, NULL, 16));
    if (!held->entry)
        return error_new(TPK_INVALID, "it is not among the arrays that `list -all` finds");
    TRY(run_find_holders(run, held->entry));
    if (run->holders.all.count)
        TRY(holders_search_unreached(&run->holders));
    TRY(find_chains(run, held));
    run->outcome.is_partial = run->census.inventory.incomplete || run->holders.problem;
    return NULL;
}

static const char *remark_on(enum root_kind root)
{
    return root == ROOT_GARBAGE   ? ", which is garbage"
           : root == ROOT_OUTSIDE ? ", which C code or a running expression holds"
                                  : "";
}

static void add_rest(struct text *out, size_t count, const struct array *shown)
{
    if (count > shown->count)
        text_printf(out, "\n  and %zu more; -full shows all", count - shown->count);
}

static void add_sharers(struct text *out, const struct held *held)
{
    text_add(out, "\nIts storage of ");
    add_size(out, held->entry->memory.end - held->entry->memory.start);
    text_printf(out, " is also kept alive by %zu other tensor%s:", held->sharer_count,
                held->sharer_count == 1 ? "" : "s");
    FOR_EACH (struct chain, chain, &held->sharers) {
        const struct entry *entry = chain->entry;
        text_printf(out, "\n  0x%" PRIx64 " %s%s", entry->address, entry->dtype ? entry->dtype : "",
                    entry->shape ? entry->shape : "");
        if (chain->path.text)
            text_printf(out, "  %s%s", chain->path.text, remark_on(chain->root));
    }
    add_rest(out, held->sharer_count, &held->sharers);
}

static tpk_error *add_text(struct run *run, const void *result, struct text *out)
{
    const struct held *held = result;
    TRY(describe_tensor(held->tensor, TPK_STYLE_BRIEF, NULL, out));
    text_printf(out, " at 0x%" PRIx64 " is held by%s", held->entry->address,
                held->chain_count    ? ":"
                : held->entry->names ? " a model, as "
                                     : " nothing that can be seen: by C++, or by an expression "
                                       "that is running.");
    if (!held->chain_count && held->entry->names)
        text_printf(out, "%s.", held->entry->names->text);
    FOR_EACH (struct chain, chain, &held->chains)
        text_printf(out, "\n  %s%s", chain->path.text, remark_on(chain->root));
    add_rest(out, held->chain_count, &held->chains);
    if (held->has_garbage && !held->is_reachable)
        text_add(out, "\nNo variable leads to it. Only garbage in a reference cycle does, which "
                      "gc.collect() frees.");
    if (held->sharer_count)
        add_sharers(out, held);
    if (run->holders.problem || run->census.inventory.incomplete)
        text_printf(out, "\nHolders may be missing: %s.",
                    run->holders.problem ? run->holders.problem : run->census.inventory.incomplete);
    return NULL;
}

static void add_chains_json(struct json *json, const char *key, const struct array *chains)
{
    json_begin_array(json, key);
    FOR_EACH (struct chain, chain, chains) {
        json_begin_object(json, NULL);
        json_put_address(json, "address", chain->entry->address);
        json_put_string(json, "path", chain->path.is_expression ? chain->path.text : NULL);
        json_put_string(json, "held_as", chain->path.text);
        json_put_string(json, "kind",
                        chain->root == ROOT_GARBAGE   ? "garbage"
                        : chain->root == ROOT_OUTSIDE ? "outside"
                                                      : "variable");
        json_put_address(json, "referrer", chain->referrer);
        json_end_object(json);
    }
    json_end_array(json);
}

static tpk_error *add_json(struct run *run, const void *result, struct json *json)
{
    const struct held *held = result;
    describe_json(held->tensor, json, "tensor");
    add_chains_json(json, "holders", &held->chains);
    add_chains_json(json, "sharing_storage", &held->sharers);
    json_put_bool(json, "only_garbage", held->has_garbage && !held->is_reachable);
    json_put_string(json, "incomplete",
                    run->holders.problem ? run->holders.problem : run->census.inventory.incomplete);
    return NULL;
}

static void release(void *result)
{
    struct held *held = result;
    array_free(&held->chains);
    array_free(&held->sharers);
}

const struct command holders_command = {
    .gdb_name = "tensor holders",
    .program_name = "holders",
    .summary = "Show every chain of references that keeps a tensor or its storage alive.",
    .operands = "EXP",
    .options = WITH(JSON) | WITH(ALL_ROWS),
    .pattern = ONE_TENSOR,
    .searches_heap = true,
    .result_size = sizeof(struct held),
    .compute = compute,
    .add_text = add_text,
    .add_json = add_json,
    .release = release,
};
