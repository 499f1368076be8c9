#include "census/census.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "format/describe.h"
#include "target/core.h"
#include "target/journal.h"

enum {
    BATCH_BYTES = 1 << 27,
    HITS_BETWEEN_POLLS = 4096,
};

void census_free(struct census *census)
{
    array_free(&census->inventory.entries);
    array_free(&census->inventory.links);
    map_free(&census->inventory.kept);
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        array_free(&census->sources[i].words);
}

static struct reader reader_in(const struct census *census, const struct framework *framework,
                               struct arena *arena)
{
    struct reader reader = reader_for(census->reader, framework);
    reader.arena = arena;
    return reader;
}

tpk_error *census_open(const struct census *census, const struct entry *entry, struct arena *arena,
                       const tpk_tensor **ret)
{
    struct reader reader = reader_in(census, entry->framework, arena);
    return entry->framework->arrays->open(&reader, entry->address, ret);
}

static int64_t bytes_of_elements(const tpk_tensor *tensor)
{
    int64_t bytes = 0;
    if (tensor->rank != NO_SHAPE && !tensor->sparsity)
        return __builtin_mul_overflow(tensor->numel, tensor->dtype->size, &bytes) ? INT64_MAX
                                                                                  : bytes;
    for (const struct part *part = tensor->parts; part; part = part->next)
        if (__builtin_add_overflow(bytes, bytes_of_elements(part->tensor), &bytes))
            return INT64_MAX;
    return bytes;
}

static tpk_error *describe(struct census *census, const struct reader *reader, struct entry *entry)
{
    struct inventory *inventory = &census->inventory;
    const struct array_source *source = entry->framework->arrays;
    const tpk_tensor *tensor;
    TRY(source->open(reader, entry->address, &tensor));
    if (!tensor->dtype)
        return error_new(TPK_CORRUPT, "it is undefined");
    AUTO_TEXT shape = {0};
    describe_shape(tensor, MAX_RANK, &shape);
    entry->shape = inventory_keep(inventory, text_string(&shape));
    TRY(text_check(&shape));
    if (tensor->symbolic_shape) {
        struct text json = {0};
        describe_symbolic_shape_json(tensor->symbolic_shape, &json);
        entry->symbolic_shape = text_move(&json, inventory->arena);
    }
    entry->numel = tensor->rank == NO_SHAPE ? -1 : tensor->numel;
    entry->is_made_of_parts = tensor->is_composite;
    entry->bytes = bytes_of_elements(tensor);
    entry->dtype = inventory_keep(inventory, tensor->dtype->name);
    entry->values_from = inventory_keep(inventory, tensor->values_from);
    return source->describe(reader, tensor, inventory, entry);
}

static tpk_error *consider(struct census *census, const struct framework *framework, struct hit hit)
{
    struct inventory *inventory = &census->inventory;
    AUTO_ARENA scratch = {0};
    struct reader reader = reader_in(census, framework, &scratch);
    reader.wants_outline = true;
    struct entry bare = {.framework = framework, .numel = -1};
    TRY(framework->arrays->recognise(&reader, hit, &bare.address));
    if (!bare.address)
        return NULL;
    /* If threads are running, each array is confirmed by itself. */
    struct entry entry = bare;
    target_forget_reads(reader.target);
    TRY(arena_keep_cause(inventory->arena, describe(census, &reader, &entry), &entry.problem));
    TRY(arena_keep_cause(inventory->arena, target_confirm_reads(reader.target), &bare.problem));
    TRY(arena_check(&scratch));
    return array_append(&inventory->entries, bare.problem ? &bare : &entry, 1, sizeof(entry));
}

/* The heap is searched in batches, so that the data of the arrays found so far can be skipped. */
static tpk_error *search_heap(struct census *census, struct word_search *search)
{
    AUTO_ARRAY heaps = {0};
    TRY(heap_ranges(search->target, BATCH_BYTES, &heaps));
    const struct address_range *ranges = heaps.items;
    for (size_t i = 0; i < heaps.count; i++)
        search->total += ranges[i].end - ranges[i].start;
    for (size_t first = 0, end = 0, seen = 0; first < heaps.count; first = end) {
        for (uint64_t bytes = 0; end < heaps.count && bytes < BATCH_BYTES / 2; end++)
            bytes += ranges[end].end - ranges[end].start;
        TRY(search_ranges(search, ranges + first, end - first));
        for (; seen < search->hits.count; seen++) {
            struct hit hit = ((const struct hit *)search->hits.items)[seen];
            if (seen % HITS_BETWEEN_POLLS == 0)
                TRY(target_poll(search->target, search->done, search->total));
            for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
                if (ARRAY_FIND(&census->sources[i].words, uint64_t, hit.word))
                    TRY(consider(census, frameworks[i], hit));
        }
        ARRAY_SORT(&search->skipped, struct address_range);
    }
    return NULL;
}

static void derive_names(struct inventory *inventory, const struct entry *owner,
                         struct entry *entry, const char *attribute)
{
    for (const struct name *name = owner->names; name && entry != owner; name = name->next) {
        struct name derived = *name;
        derived.text = arena_printf(inventory->arena, "%s.%s", name->text, attribute);
        inventory_add_name(inventory, entry, derived);
    }
}

/* Tells each gradient, or each part, whose it is. A gradient and a shard are named after that. */
static void follow_links(struct inventory *inventory, bool of_parts)
{
    FOR_EACH (struct link, link, &inventory->links) {
        struct entry *entry = ARRAY_FIND(&inventory->entries, struct entry, link->target);
        const struct entry *owner = ARRAY_FIND(&inventory->entries, struct entry, link->owner);
        if (!entry || !owner || (link->part != NULL) != of_parts)
            continue;
        *(of_parts ? &entry->part_of : &entry->grad_of) = link->owner;
        entry->part_name = link->part;
        if (!of_parts || strcmp(link->part, LOCAL_PART) == 0)
            derive_names(inventory, owner, entry, of_parts ? LOCAL_PART : "grad");
    }
}

static const char *why_incomplete(const struct target *target, bool lost_a_read)
{
    if (target->core && target->core->truncated)
        return "the core " WAS_CUT_SHORT;
    if (target->threads_are_running)
        return "threads are running, and may have made or freed some during the search";
    if (target->core && target->is_replaying)
        return "a recording has only the memory that was mapped when it began";
    return lost_a_read ? "some of the memory cannot be read" : NULL;
}

/* A framework that is listed by default is the one that the user most likely wants, so its failure
 * is the census's. *absence gets the first error that only says a framework is not loaded. */
static tpk_error *prepare_source(struct census *census, size_t index, tpk_error **absence)
{
    const struct array_source *source = frameworks[index]->arrays;
    struct array *words = &census->sources[index].words;
    struct reader reader = reader_for(census->reader, frameworks[index]);
    tpk_error *error = source->add_words(&reader, &census->inventory, words);
    census->sources[index].is_searched = !error;
    words->count = error ? 0 : words->count;
    ARRAY_SORT(words, uint64_t);
    if (error && error_is_missing_object(error)) {
        if (*absence)
            return error_drop_unless_fatal(error);
        *absence = error;
        return NULL;
    }
    return source->listed_by_default
               ? error
               : arena_keep_cause(reader.arena, error, &census->sources[index].problem);
}

tpk_error *census_prepare(struct census *census)
{
    tpk_error *error = NULL, *absence = NULL;
    bool any_is_loaded = false;
    census->inventory.arena = census->reader->arena;
    for (size_t i = 0; i < FRAMEWORK_COUNT && !error; i++) {
        const struct array_source *source = frameworks[i]->arrays;
        if (source && (source->listed_by_default || census->all_frameworks))
            error = prepare_source(census, i, &absence);
        any_is_loaded |= census->sources[i].is_searched || census->sources[i].problem;
    }
    if (!error && !any_is_loaded)
        return absence;
    tpk_error_free(absence);
    return error;
}

static tpk_error *take(struct census *census, struct word_search *search)
{
    struct inventory *inventory = &census->inventory;
    TRY(census_prepare(census));
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        const struct array *words = &census->sources[i].words;
        TRY(array_append(&search->words, words->items, words->count, sizeof(uint64_t)));
    }
    ARRAY_SORT(&search->words, uint64_t);
    TRY(search_heap(census, search));
    ARRAY_SORT(&inventory->entries, struct entry);
    ARRAY_SORT(&search->hits, struct hit);
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        struct reader reader = reader_for(census->reader, frameworks[i]);
        if (census->sources[i].is_searched && frameworks[i]->arrays->add_names)
            TRY(frameworks[i]->arrays->add_names(&reader, inventory, &search->hits));
    }
    ARRAY_SORT(&inventory->links, struct link);
    follow_links(inventory, false);
    follow_links(inventory, true);
    return arena_check(inventory->arena);
}

tpk_error *census_take(struct census *census)
{
    struct target *target = census->reader->target;
    AUTO_SEARCH search = {.target = target, .threads = census->threads};
    bool lost_a_read = false;
    census->inventory.skipped = &search.skipped;
    target->lost_a_read = &lost_a_read;
    /* The heap as a whole is bound to change while threads are running. So the census has a journal
     * of its own, and its reads are not among those that the request confirms. */
    struct journal own_journal = EMPTY_JOURNAL, *journal = target->journal;
    target->journal = journal ? &own_journal : NULL;
    tpk_error *error = take(census, &search);
    target->lost_a_read = NULL;
    census->inventory.skipped = NULL;
    target->journal = journal;
    journal_clear(&own_journal);
    if (why_incomplete(target, lost_a_read))
        census->inventory.incomplete = why_incomplete(target, lost_a_read);
    return error;
}

tpk_error *census_has_device_type(const struct census *census, const char *name, bool *ret)
{
    *ret = strcmp(name, "cpu") == 0;
    for (size_t i = 0; i < FRAMEWORK_COUNT && !*ret; i++) {
        struct reader reader = reader_for(census->reader, frameworks[i]);
        if (census->sources[i].is_searched && frameworks[i]->arrays->has_device_type)
            TRY(frameworks[i]->arrays->has_device_type(&reader, name, ret));
    }
    return NULL;
}

static bool is_called(const struct name *name, const char *wanted)
{
    static const char in_module[] = " in module ";
    if (!starts_with(wanted, name->text))
        return false;
    const char *rest = wanted + strlen(name->text);
    if (!starts_with(rest, in_module))
        return *rest == '\0';
    char *end;
    return strtol(rest + strlen(in_module), &end, 10) == name->module && *end == '\0';
}

/* Looks among the scripted names, or among the others. Gives NULL if no entry has the name. */
static tpk_error *find_name(const struct inventory *inventory, const char *name, bool is_scripted,
                            const struct entry **ret)
{
    const struct entry *found = NULL;
    int found_in = 0;
    FOR_EACH (struct entry, entry, &inventory->entries) {
        const struct name *own = entry->names;
        while (own && (own->is_scripted != is_scripted || !is_called(own, name)))
            own = own->next;
        if (own && found)
            return error_new(TPK_NOT_FOUND,
                             "several modules have a %s; give \"%s in module %d\" (0x%" PRIx64
                             ") or \"%s in module %d\" (0x%" PRIx64 ")",
                             name, own->text, found_in, found->address, own->text, own->module,
                             entry->address);
        found = own ? entry : found;
        found_in = own ? own->module : found_in;
    }
    *ret = found;
    return NULL;
}

tpk_error *census_find_name(const struct census *census, const char *name, const struct entry **ret)
{
    const struct inventory *inventory = &census->inventory;
    const struct entry *found = NULL;
    TRY(find_name(inventory, name, false, &found));
    if (!found)
        TRY(find_name(inventory, name, true, &found));
    const char *problem = inventory->incomplete ? inventory->incomplete : inventory->names_problem;
    if (!found)
        return error_mark_missing_object(error_new(TPK_NOT_FOUND, "no tensor is named %s%s%s", name,
                                                   problem ? ", but " : "",
                                                   problem ? problem : ""));
    *ret = found;
    return NULL;
}
