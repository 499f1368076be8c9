/* A rank's parameters, each with a fingerprint of its bits and the ranks that should have the same.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/job/distributed.h"
#include "cpython/values.h"
#include "holders/paths.h"

enum {
    MAX_NESTING = 64,
    MOST_MODULES = 1 << 20,
};

struct parameter {
    const struct entry *entry;
    const char *name;
    /* The ranks that PyTorch keeps in step with this one; NULL if it says nothing about that. */
    const char *peers;
    const char *values; /* its dtype, shape and fingerprint */
};

struct collector {
    struct run *run;
    struct python *python;
    struct map peers; /* from the Python object of each tensor under a DDP to its `peers` */
    struct array parameters, versions;
    int64_t shards, on_gpu, unreadable, modules_seen;
};

/* In the place of peers, for a tensor of which each rank has its own. */
static const char shard[] = "";

static tpk_error *derives_from(struct python *python, uint64_t object, const char *name, bool *ret)
{
    struct python_class *class;
    TRY(python_class_of(python, object, &class));
    return python_class_derives(python, class, name, ret);
}

struct wrapper {
    const char *peers;
    struct array ignored; /* the names that it leaves alone, such as those of experts */
};

static tpk_error *mark_members(struct collector *collector, const struct wrapper *wrapper,
                               uint64_t module, const char *prefix, int depth)
{
    struct python *python = collector->python;
    struct arena *arena = collector->run->arena;
    struct python_class *class;
    struct role role;
    AUTO_ARRAY members = {0};
    TRY(role_of_object(python, module, &class, &role));
    if (!role.module_of) {
        bool is_ignored = false;
        FOR_EACH (struct python_reference, name, &wrapper->ignored)
            if (!is_ignored)
                TRY(python_string_is(python, name->target, prefix, &is_ignored));
        return map_put(&collector->peers, module, (uintptr_t)(is_ignored ? shard : wrapper->peers));
    }
    if (depth > MAX_NESTING || ++collector->modules_seen > MOST_MODULES)
        return error_new(TPK_CORRUPT, "modules nest too deep");
    TRY(module_members(python, role.module_of, module, &members));
    FOR_EACH (struct python_reference, member, &members) {
        const char *name = "";
        /* The names begin below the wrapper's one child. */
        if (depth && wrapper->ignored.count)
            TRY(python_string(python, member->key, arena, &name));
        TRY(mark_members(collector, wrapper, member->target,
                         *prefix ? arena_printf(arena, "%s.%s", prefix, name) : name, depth + 1));
    }
    return NULL;
}

static tpk_error *mark_if_wrapper(struct collector *collector, uint64_t module)
{
    struct python *python = collector->python;
    struct wrapper wrapper = {0};
    uint64_t group, ignored;
    bool is_wrapper;
    TRY(derives_from(python, module, "DistributedDataParallel", &is_wrapper));
    if (!is_wrapper)
        return NULL;
    TRY(python_own_attribute(python, module, "process_group", &group));
    TRY(group_members(python, group, collector->run->arena, &wrapper.peers));
    TRY(python_own_attribute(python, module, "parameters_to_ignore", &ignored));
    tpk_error *error = items_if_container(python, ignored, &wrapper.ignored);
    error = error ? error : mark_members(collector, &wrapper, module, "", 0);
    array_free(&wrapper.ignored);
    return error;
}

/* A DTensor's local values are the same along a dimension of its mesh that replicates it. */
static tpk_error *find_mesh_peers(struct collector *collector, uint64_t spec, const char **ret)
{
    struct python *python = collector->python;
    AUTO_ARRAY items = {0};
    uint64_t placements, mesh;
    *ret = NULL;
    TRY(python_own_attribute(python, spec, "placements", &placements));
    TRY(python_own_attribute(python, spec, "mesh", &mesh));
    TRY(items_if_container(python, placements, &items));
    FOR_EACH (struct python_reference, placement, &items) {
        bool replicates;
        TRY(derives_from(python, placement->target, "Replicate", &replicates));
        if (replicates && mesh && !*ret)
            TRY(mesh_members(python, mesh, placement->key, collector->run->arena, ret));
    }
    *ret = *ret ? *ret : shard;
    return NULL;
}

/* The first FSDP, DeepSpeed and Megatron keep shards in plain parameters, and mark those. */
static tpk_error *is_marked_shard(struct python *python, const struct entry *entry, bool *ret)
{
    uint64_t partition, split;
    int64_t is_split = 0;
    TRY(python_own_attribute(python, entry->python, "ds_id", &partition));
    TRY(python_own_attribute(python, entry->python, "tensor_model_parallel", &split));
    if (split)
        TRY(error_drop_unless_fatal(python_integer(python, split, &is_split)));
    *ret = partition || is_split || strstr(entry->names->text, "_fsdp_wrapped_module");
    return NULL;
}

static tpk_error *find_peers(struct collector *collector, const struct entry *entry,
                             const char **ret)
{
    uint64_t spec;
    bool is_shard = false;
    TRY(python_own_attribute(collector->python, entry->python, "_spec", &spec));
    if (spec)
        return find_mesh_peers(collector, spec, ret);
    *ret = (const char *)(uintptr_t)map_get(&collector->peers, entry->python);
    if (!*ret)
        TRY(is_marked_shard(collector->python, entry, &is_shard));
    *ret = is_shard ? shard : *ret;
    return NULL;
}

/* A fingerprint follows the order in memory, so the text names that unless it is row-major. */
static void add_order(struct text *out, const tpk_tensor *tensor)
{
    int64_t step = tensor->dtype->size;
    bool is_row_major = true;
    for (int dim = tensor->rank; tensor->byte_strides && dim-- > 0; step *= tensor->shape[dim])
        is_row_major &= tensor->shape[dim] == 1 || tensor->byte_strides[dim] == step;
    if (is_row_major)
        return;
    text_add(out, " with byte strides ");
    text_add_integers(out, tensor->byte_strides, (size_t)tensor->rank);
}

static tpk_error *take_fingerprint(struct collector *collector, struct parameter *parameter)
{
    struct run *run = collector->run;
    struct scan_options options = run->scan;
    AUTO_ARENA scratch = {0};
    AUTO_TEXT text = {0};
    const tpk_tensor *whole, *local;
    struct tally tally;
    options.with_fingerprint = true;
    TRY(census_open(&run->census, parameter->entry, &scratch, &whole));
    local = tensor_part(whole, LOCAL_PART) ? tensor_part(whole, LOCAL_PART) : whole;
    if (!local->dtype || local->values_from)
        return error_new(TPK_UNREADABLE, "its values are not known for certain");
    TRY(tensor_stats(local, options, &tally));
    text_printf(&text, "%s%s", local->dtype->name, parameter->entry->shape);
    if (local->numel)
        add_order(&text, local);
    text_printf(&text, " #%016" PRIx64, tally.fingerprint);
    parameter->values = text_move(&text, run->arena);
    const char *version = tensor_attribute(whole, "version");
    return version && parameter->entry->requires_grad
               ? ARRAY_PUSH(&collector->versions, uint64_t, strtoull(version, NULL, 10))
               : NULL;
}

/* Buffers are left out, since those of a batch norm differ between replicas by design. */
static tpk_error *consider(struct collector *collector, const struct entry *entry)
{
    struct parameter parameter = {entry, .name = entry->names->text};
    uint64_t is_wrapped_parameter;
    bool is_parameter;
    TRY(derives_from(collector->python, entry->python, "Parameter", &is_parameter));
    TRY(python_own_attribute(collector->python, entry->python, "_is_param", &is_wrapped_parameter));
    if (!is_parameter && !is_wrapped_parameter)
        return NULL;
    TRY(find_peers(collector, entry, &parameter.peers));
    if (parameter.peers == shard) {
        collector->shards++;
        return NULL;
    }
    if (entry->device && !starts_with(entry->device, "cpu")) {
        collector->on_gpu++;
        return NULL;
    }
    TRY(take_fingerprint(collector, &parameter));
    return array_append(&collector->parameters, &parameter, 1, sizeof(parameter));
}

static const char *peers_of(const struct parameter *parameter)
{
    return parameter->peers ? parameter->peers : "";
}

static int by_peers_and_name(const void *left, const void *right)
{
    const struct parameter *a = left, *b = right;
    int order = strcmp(peers_of(a), peers_of(b));
    return order ? order : strverscmp(a->name, b->name);
}

static void sort_parameters(struct array *parameters)
{
    if (parameters->count)
        qsort(parameters->items, parameters->count, sizeof(struct parameter), by_peers_and_name);
}

static bool has_twin(const struct array *parameters, const struct parameter *parameter)
{
    const struct parameter *first = parameters->items, *last = first + parameters->count - 1;
    return (parameter > first && by_peers_and_name(parameter, parameter - 1) == 0) ||
           (parameter < last && by_peers_and_name(parameter, parameter + 1) == 0);
}

/* Two models may give one name, and their numbers differ between processes. The way from a variable
 * does not. */
static tpk_error *rename_twins(struct collector *collector)
{
    AUTO_ARRAY renamed = {0};
    sort_parameters(&collector->parameters);
    FOR_EACH (struct parameter, parameter, &collector->parameters) {
        struct parameter copy = *parameter;
        if (has_twin(&collector->parameters, parameter) && copy.entry->holder)
            TRY(holder_lasting_name(&collector->run->holders, copy.entry->holder, &copy.name));
        TRY(array_append(&renamed, &copy, 1, sizeof(copy)));
    }
    sort_parameters(&renamed);
    collector->parameters.count = 0;
    FOR_EACH (struct parameter, parameter, &renamed) {
        if (has_twin(&renamed, parameter))
            collector->unreadable++;
        else
            TRY(array_append(&collector->parameters, parameter, 1, sizeof(*parameter)));
    }
    return NULL;
}

static void add_json(struct collector *collector, struct json *json)
{
    const struct parameter *all = collector->parameters.items;
    size_t count = collector->parameters.count;
    json_begin_array(json, "replicas");
    for (size_t first = 0, i = 0; first < count; first = i) {
        json_begin_object(json, NULL);
        json_put_string(json, "peers", all[first].peers);
        json_begin_object(json, "parameters");
        for (; i < count && strcmp(peers_of(&all[i]), peers_of(&all[first])) == 0; i++)
            json_put_string(json, all[i].name, all[i].values);
        json_end_object(json);
        json_end_object(json);
    }
    json_end_array(json);
    /* Each step of an optimizer counts up the versions. The median ignores a few other writes. */
    ARRAY_SORT(&collector->versions, uint64_t);
    const uint64_t *versions = collector->versions.items;
    json_put_unsigned(json, "writes", versions ? versions[(collector->versions.count - 1) / 2] : 0);
    json_begin_object(json, "not_compared");
    json_put_integer(json, "shards", collector->shards);
    json_put_integer(json, "on_gpu", collector->on_gpu);
    json_put_integer(json, "unreadable", collector->unreadable);
    json_end_object(json);
}

static void collector_free(struct collector *collector)
{
    map_free(&collector->peers);
    array_free(&collector->parameters);
    array_free(&collector->versions);
}

tpk_error *add_replicas_json(struct run *run, struct json *json)
{
    CLEANUP(collector_free)
    struct collector collector = {run, .python = run->request->reader.python};
    FOR_EACH (struct holder, holder, &run->holders.all)
        if (holder->is_module)
            TRY(error_drop_unless_fatal(mark_if_wrapper(&collector, holder->address)));
    FOR_EACH (struct entry, entry, &run->census.inventory.entries) {
        if (!entry->names || !entry->python || entry->has_no_data)
            continue;
        tpk_error *error = consider(&collector, entry);
        collector.unreadable += error != NULL;
        TRY(error_drop_unless_fatal(error));
    }
    TRY(rename_twins(&collector));
    add_json(&collector, json);
    return NULL;
}
