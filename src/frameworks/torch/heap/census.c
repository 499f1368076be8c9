#include "frameworks/torch/heap/census.h"

#include <inttypes.h>
#include <string.h>

#include "format/describe.h"
#include "frameworks/torch/heap/classes.h"
#include "frameworks/torch/tensor/names.h"
#include "frameworks/torch/tensor/storage.h"
#include "target/core.h"

enum {
    BATCH_BYTES = 1 << 27,
    MOST_NAMES = 1 << 10, /* of one tensor */
    LEAST_SKIPPED = 1 << 20,
};

/* `target` is the gradient of `owner`, or if `part` is set, that part of it. */
struct link {
    uint64_t target, owner;
    const char *part;
};

struct round {
    struct census *census;
    struct word_search *search;
    struct array links;
    bool lost_a_read;
};

void census_free(struct census *census)
{
    array_free(&census->entries);
}

void census_add_name(struct census *census, struct census_entry *entry, const char *text,
                     int module)
{
    struct name **tail = &entry->names;
    for (int count = 0; *tail; tail = &(*tail)->next)
        if (++count == MOST_NAMES)
            return;
    *tail = ARENA_NEW(census->decoder->arena, struct name, 1);
    if (*tail)
        **tail = (struct name){NULL, text, module};
}

tpk_error *census_decode(const struct census *census, uint64_t impl, struct arena *scratch,
                         const struct torch_tensor **ret)
{
    struct decoder decoder = *census->decoder;
    struct torch_tensor *tensor = NULL;
    decoder.arena = scratch;
    TRY(torch_decode(&decoder, impl, &tensor));
    *ret = tensor;
    return NULL;
}

/* The strong and the weak count fill what lies before the storage, in halves. The weak one is one
 * more while there are strong ones, and its top bit is a flag. */
static bool has_references(const struct record *impl)
{
    uint64_t start = layout_offset(impl->layout, IMPL_REFCOUNT), strong = 0, weak = 0,
             half = (layout_offset(impl->layout, IMPL_STORAGE) - start) / 2;
    const char *counts = half <= sizeof(weak) ? record_bytes(impl, IMPL_REFCOUNT, 2 * half) : NULL;
    if (!counts)
        return record_signed(impl, IMPL_REFCOUNT) != 0;
    memcpy(&strong, counts, half);
    memcpy(&weak, counts + half, half);
    weak &= ~(UINT64_C(1) << 31);
    return strong > 0 && strong < ABSURD_COUNT && weak > 0 && weak < ABSURD_COUNT;
}

static tpk_error *check_belongings(struct decoder *decoder, const struct record *impl)
{
    uint64_t storage = record_unsigned(impl, IMPL_STORAGE),
             counter = record_unsigned(impl, IMPL_COUNTER),
             autograd = record_unsigned(impl, IMPL_AUTOGRAD);
    if (counter)
        TRY(expect_class(decoder->target, counter, "c10::VariableVersion::VersionCounter", NULL));
    if (storage)
        TRY(torch_read_storage(decoder, storage, NULL, &(struct record){0}));
    return autograd ? expect_class(decoder->target, autograd, "c10::AutogradMetaInterface", NULL)
                    : NULL;
}

static int64_t own_bytes(const tpk_tensor *tensor)
{
    int64_t bytes = 0;
    if (tensor->rank != NO_SHAPE && !tensor->sparsity)
        return __builtin_mul_overflow(tensor->numel, tensor->dtype->size, &bytes) ? INT64_MAX
                                                                                  : bytes;
    for (const struct part *part = tensor->parts; part; part = part->next)
        if (__builtin_add_overflow(bytes, own_bytes(part->tensor), &bytes))
            return INT64_MAX;
    return bytes;
}

static const char *keep(struct arena *arena, const char *string)
{
    return string ? arena_copy(arena, string) : NULL;
}

/* An allocator's block has its address as the deleter's context too. Borrowed memory has not, and
 * may have been freed and hold other tensors by now. */
static bool owns_its_data(const struct record *storage)
{
    uint64_t data = record_unsigned(storage, STORAGE_DATA);
    int mentions = 0;
    for (size_t at = 0; at + sizeof(data) <= storage->size; at += sizeof(data))
        mentions += memcmp(storage->bytes + at, &data, sizeof(data)) == 0;
    return mentions >= 2;
}

static tpk_error *note_storage(struct round *round, struct census_entry *entry)
{
    struct decoder *decoder = round->census->decoder;
    struct record storage;
    TRY(torch_read_storage(decoder, entry->storage, NULL, &storage));
    uint64_t data = record_unsigned(&storage, STORAGE_DATA);
    int64_t bytes = record_signed(&storage, STORAGE_BYTES);
    if (!data || bytes <= 0 || data + (uint64_t)bytes < data)
        return NULL;
    TRY(torch_device(decoder->build, record_signed(&storage, STORAGE_DEVICE_TYPE),
                     record_signed(&storage, STORAGE_DEVICE_INDEX), decoder->arena,
                     &entry->memory_device));
    entry->memory = (struct address_range){data, data + (uint64_t)bytes};
    if (bytes < LEAST_SKIPPED || !starts_with(entry->memory_device, "cpu") ||
        !owns_its_data(&storage))
        return NULL;
    return array_append(&round->search->skipped, &entry->memory, 1, sizeof(entry->memory));
}

static tpk_error *describe(struct round *round, struct census_entry *entry)
{
    struct arena *arena = round->census->decoder->arena;
    AUTO_ARENA scratch = {0};
    const struct torch_tensor *torch;
    TRY(census_decode(round->census, entry->impl, &scratch, &torch));
    const tpk_tensor *tensor = &torch->base;
    if (!tensor->dtype)
        return error_new(TPK_CORRUPT, "it is undefined");
    struct text shape = {0};
    describe_shape(tensor, MAX_RANK, &shape);
    entry->shape = text_move(&shape, arena);
    entry->numel = tensor->rank == NO_SHAPE ? -1 : tensor->numel;
    entry->bytes = own_bytes(tensor);
    entry->dtype = keep(arena, tensor->dtype->name);
    entry->device = keep(arena, torch->device);
    entry->kind = keep(arena, torch->kind);
    entry->grad_fn = keep(arena, tensor_attribute(tensor, "grad_fn"));
    entry->values_from = keep(arena, tensor->values_from);
    entry->lacks_storage = !entry->storage && entry->bytes;
    entry->requires_grad = torch->requires_grad;
    entry->knows_autograd = !torch->autograd_problem;
    if (torch->autograd_problem)
        round->census->names_problem = keep(arena, torch->autograd_problem);
    else if (torch->grad)
        TRY(ARRAY_PUSH(&round->links, struct link, torch->grad, entry->impl, NULL));
    for (const struct part *part = tensor->parts; part; part = part->next)
        if (as_torch(part->tensor) && as_torch(part->tensor)->impl != entry->impl)
            TRY(ARRAY_PUSH(&round->links, struct link, as_torch(part->tensor)->impl, entry->impl,
                           keep(arena, part->name)));
    return entry->storage ? note_storage(round, entry) : NULL;
}

static tpk_error *consider(struct round *round, uint64_t address)
{
    struct decoder *decoder = round->census->decoder;
    struct record impl;
    tpk_error *error = record_read(&impl, decoder->target, decoder->layout, IMPL, address);
    /* A vtable's address also lies about in stacks and tables, and in freed memory that has been
     * partly written over. */
    if (error || !has_references(&impl) || !torch_members_agree(&impl))
        return error_keep_fatal(error);
    error = check_belongings(decoder, &impl);
    if (error && tpk_error_code(error) != TPK_NO_LAYOUT)
        return error_keep_fatal(error);
    tpk_error_free(error);
    struct census_entry entry = {address, .numel = -1,
                                 .storage = record_unsigned(&impl, IMPL_STORAGE)};
    target_forget_reads(decoder->target);
    TRY(arena_keep_cause(decoder->arena, describe(round, &entry), &entry.problem));
    const char *changed = NULL;
    TRY(arena_keep_cause(decoder->arena, target_confirm_reads(decoder->target), &changed));
    if (changed)
        entry = (struct census_entry){address, changed, .numel = -1};
    return array_append(&round->census->entries, &entry, 1, sizeof(entry));
}

/* In batches, so that the data of the tensors found so far need not be searched. */
static tpk_error *search_heap(struct round *round)
{
    struct word_search *search = round->search;
    const struct array *vtables = &round->census->decoder->build->tensor_vtables;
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
            if (seen % PAGE == 0)
                TRY(target_poll(search->target, search->done, search->total));
            if (ARRAY_FIND(vtables, uint64_t, hit.word))
                TRY(consider(round, hit.address));
        }
        ARRAY_SORT(&search->skipped, struct address_range);
    }
    return NULL;
}

static void follow_links(const struct round *round)
{
    struct census *census = round->census;
    FOR_EACH (struct link, link, &round->links) {
        struct census_entry *entry =
            ARRAY_FIND(&census->entries, struct census_entry, link->target);
        const struct census_entry *owner =
            ARRAY_FIND(&census->entries, struct census_entry, link->owner);
        if (!entry || !owner)
            continue;
        *(link->part ? &entry->part_of : &entry->grad_of) = link->owner;
        entry->part_name = link->part ? link->part : entry->part_name;
        for (const struct name *name = link->part || entry == owner ? NULL : owner->names; name;
             name = name->next)
            census_add_name(census, entry,
                            arena_printf(census->decoder->arena, "%s.grad", name->text),
                            name->module);
    }
}

static const char *why_incomplete(const struct round *round)
{
    const struct decoder *decoder = round->census->decoder;
    if (decoder->target->core && decoder->target->core->truncated)
        return "the core " WAS_CUT_SHORT;
    if (decoder->target->threads_are_running)
        return "threads are running, and may have made or freed some during the search";
    if (decoder->target->core && decoder->target->is_replaying)
        return "a recording has only the memory that was mapped when it began";
    if (round->lost_a_read)
        return "some of the memory cannot be read";
    return keep(decoder->arena, decoder->build->vtables_problem);
}

tpk_error *census_prepare(struct census *census)
{
    TRY(torch_find_vtables(census->decoder->build));
    tpk_error *error = python_need(census->decoder->reader->python);
    if (error && tpk_error_code(error) == TPK_NOT_FOUND)
        return error_keep_fatal(error);
    return arena_keep_cause(census->decoder->arena, error, &census->names_problem);
}

static tpk_error *take(struct round *round)
{
    struct census *census = round->census;
    struct word_search *search = round->search;
    TRY(census_prepare(census));
    const struct array *vtables = &census->decoder->build->tensor_vtables;
    TRY(array_append(&search->words, vtables->items, vtables->count, sizeof(uint64_t)));
    TRY(add_module_words(census, &search->words));
    ARRAY_SORT(&search->words, uint64_t);
    TRY(search_heap(round));
    ARRAY_SORT(&census->entries, struct census_entry);
    ARRAY_SORT(&search->hits, struct hit);
    ARRAY_SORT(&round->links, struct link);
    TRY(name_entries(census, &search->hits));
    follow_links(round);
    census->incomplete = why_incomplete(round);
    return arena_check(census->decoder->arena);
}

tpk_error *census_take(struct census *census)
{
    AUTO_SEARCH search = {.target = census->decoder->target, .threads = census->threads};
    struct round round = {census, &search, {0}, false};
    search.target->lost_a_read = &round.lost_a_read;
    tpk_error *error = take(&round);
    search.target->lost_a_read = NULL;
    /* Each tensor was confirmed by itself. The heap as a whole is bound to have changed. */
    target_forget_reads(search.target);
    array_free(&round.links);
    return error;
}
