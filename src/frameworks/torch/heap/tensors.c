#include "frameworks/torch/heap/tensors.h"

#include <string.h>

#include "frameworks/torch/heap/classes.h"
#include "frameworks/torch/heap/owners.h"
#include "frameworks/torch/tensor/names.h"
#include "frameworks/torch/tensor/python.h"
#include "frameworks/torch/tensor/storage.h"

enum {
    LEAST_SKIPPED = 1 << 20, /* the search skips a tensor's data if it has at least so many bytes */
};

static tpk_error *add_words(const struct reader *reader, struct inventory *inventory,
                            struct array *words)
{
    struct decoder *decoder;
    TRY(torch_decoder(reader, &decoder));
    TRY(torch_find_vtables(decoder->build));
    if (decoder->build->vtables_problem)
        inventory->incomplete = inventory_keep(inventory, decoder->build->vtables_problem);
    /* A program without Python has no Python modules, so no names are missing for that reason. */
    tpk_error *error = python_need(reader->python);
    error = error ? error : torch_need(decoder->build, PART_PYTHON);
    TRY(error && tpk_error_code(error) == TPK_NOT_FOUND
            ? error_drop_unless_fatal(error)
            : arena_keep_cause(inventory->arena, error, &inventory->names_problem));
    const struct array *vtables = &decoder->build->tensor_vtables;
    TRY(array_append(words, vtables->items, vtables->count, sizeof(uint64_t)));
    return add_module_words(decoder, words);
}

/* Whether both reference counts are those of a live object. The strong and the weak count each take
 * half of the bytes between IMPL_REFCOUNT and IMPL_STORAGE. The weak count is at least 1 while
 * there are strong references, and its top bit is a flag. */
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

static tpk_error *recognise(const struct reader *reader, struct hit hit, uint64_t *ret)
{
    const struct torch_build *build = reader->own->details;
    if (!ARRAY_FIND(&build->tensor_vtables, uint64_t, hit.word))
        return NULL;
    struct decoder *decoder;
    struct record impl;
    TRY(torch_decoder(reader, &decoder));
    tpk_error *error = record_read(&impl, decoder->target, decoder->layout, IMPL, hit.address);
    /* A vtable's address also lies about in stacks and tables, and in freed memory that has been
     * partly written over. */
    if (error || !has_references(&impl) || !torch_members_agree(&impl))
        return error_drop_unless_fatal(error);
    error = check_belongings(decoder, &impl);
    /* A library that is missing says nothing against this tensor. */
    if (!error || tpk_error_code(error) == TPK_NO_LAYOUT)
        *ret = hit.address;
    return error_drop_unless_fatal(error);
}

static tpk_error *open_tensor(const struct reader *reader, uint64_t address, const tpk_tensor **ret)
{
    struct decoder *decoder;
    struct torch_tensor *tensor;
    TRY(torch_decoder(reader, &decoder));
    TRY(torch_decode(decoder, address, &tensor));
    *ret = &tensor->base;
    return NULL;
}

/* Memory from an allocator has its own address as the deleter's context. Borrowed memory does not.
 * It may have been freed and hold other tensors by now, so the search must not skip it. */
static bool owns_its_data(const struct record *storage)
{
    uint64_t data = record_unsigned(storage, STORAGE_DATA);
    int mentions = 0;
    for (size_t at = 0; at + sizeof(data) <= storage->size; at += sizeof(data))
        mentions += memcmp(storage->bytes + at, &data, sizeof(data)) == 0;
    return mentions >= 2;
}

static tpk_error *note_storage(struct decoder *decoder, struct inventory *inventory,
                               struct entry *entry)
{
    struct record storage;
    TRY(torch_read_storage(decoder, entry->storage, NULL, &storage));
    uint64_t data = record_unsigned(&storage, STORAGE_DATA);
    int64_t bytes = record_signed(&storage, STORAGE_BYTES);
    if (!data || bytes <= 0 || data + (uint64_t)bytes < data)
        return NULL;
    const char *device = NULL;
    TRY(torch_device(decoder->build, record_signed(&storage, STORAGE_DEVICE_TYPE),
                     record_signed(&storage, STORAGE_DEVICE_INDEX), decoder->arena, &device));
    entry->memory_device = inventory_keep(inventory, device);
    entry->memory = (struct address_range){data, data + (uint64_t)bytes};
    if (bytes < LEAST_SKIPPED || !starts_with(entry->memory_device, "cpu") ||
        !owns_its_data(&storage))
        return NULL;
    return array_append(inventory->skipped, &entry->memory, 1, sizeof(entry->memory));
}

static tpk_error *add_links(const struct torch_tensor *torch, struct inventory *inventory)
{
    if (torch->autograd_problem)
        inventory->names_problem = inventory_keep(inventory, torch->autograd_problem);
    else if (torch->grad)
        TRY(ARRAY_PUSH(&inventory->links, struct link, torch->impl, torch->grad, NULL));
    for (const struct part *part = torch->base.parts; part; part = part->next) {
        const struct torch_tensor *inner = as_torch(part->tensor);
        if (inner && inner->impl != torch->impl)
            TRY(ARRAY_PUSH(&inventory->links, struct link, torch->impl, inner->impl,
                           inventory_keep(inventory, part->name)));
    }
    return NULL;
}

/* When only C++ uses a tensor, its Python object lives on. Older releases then set bit 0 of the
 * pointer to it. Newer ones flag the weak count instead, and hold one reference to the object for
 * as long as the tensor has another owner. */
static tpk_error *note_python_object(struct decoder *decoder, struct entry *entry)
{
    const struct python *python = decoder->reader->python;
    uint64_t object = 0, references, counts;
    if (python->dict_type && layout_has(decoder->layout, IMPL_PYOBJECT))
        TRY(read_member(decoder, IMPL_PYOBJECT, entry->address, &object));
    if (!object)
        return NULL;
    TRY(python_refcount(python, object & ~UINT64_C(1), &references));
    TRY(target_read_word(decoder->target, member_address(decoder, IMPL_REFCOUNT, entry->address),
                         &counts));
    bool holds_its_object = object & 1 || (counts >> 63 && (uint32_t)counts > 1);
    entry->python = references ? object & ~UINT64_C(1) : 0;
    entry->is_held_by_python = references > holds_its_object;
    return NULL;
}

static tpk_error *describe(const struct reader *reader, const tpk_tensor *tensor,
                           struct inventory *inventory, struct entry *entry)
{
    const struct torch_tensor *torch = as_torch(tensor);
    struct decoder *decoder;
    TRY(torch_decoder(reader, &decoder));
    entry->storage = torch->storage;
    entry->base = torch->view_base;
    entry->device = inventory_keep(inventory, torch->device);
    entry->kind = inventory_keep(inventory, torch->kind);
    if (torch->kind && strcmp(torch->kind, "python_subclass") == 0)
        entry->subclass = inventory_keep(inventory, tensor_attribute(tensor, "subclass"));
    entry->grad_fn = inventory_keep(inventory, tensor_attribute(tensor, "grad_fn"));
    entry->has_no_data = (torch->device && starts_with(torch->device, "meta")) ||
                         (torch->kind && strcmp(torch->kind, "fake") == 0);
    entry->lacks_storage = !entry->storage && entry->bytes;
    entry->requires_grad = torch->requires_grad;
    entry->knows_autograd = !torch->autograd_problem;
    TRY(add_links(torch, inventory));
    TRY(arena_keep_cause(inventory->arena, note_python_object(decoder, entry),
                         &inventory->names_problem));
    return entry->storage ? note_storage(decoder, inventory, entry) : NULL;
}

static tpk_error *add_names(const struct reader *reader, struct inventory *inventory,
                            const struct array *hits)
{
    struct decoder *decoder;
    TRY(torch_decoder(reader, &decoder));
    return name_entries(decoder, inventory, hits);
}

static tpk_error *has_device_type(const struct reader *reader, const char *name, bool *ret)
{
    struct torch_build *build = reader->own->details;
    *ret = false;
    for (const struct enumerator *type = build->layout.fields[DEVICE_TYPES].enumerators;
         type && !*ret; type = type->next) {
        const char *own = NULL;
        TRY(error_drop_unless_fatal(torch_device(build, type->value, -1, reader->arena, &own)));
        *ret = own && strcmp(own, name) == 0;
    }
    return NULL;
}

const struct array_source torch_tensors = {
    .noun = "PyTorch's tensors",
    .listed_by_default = true,
    .add_words = add_words,
    .recognise = recognise,
    .open = open_tensor,
    .describe = describe,
    .add_names = add_names,
    .array_classes = torch_tensor_classes,
    .module_classes = (const char *const[]){"Module", NULL},
    .module_tables = (const char *const[]){"_parameters", "_buffers", "_modules", NULL},
    .module_containers = (const char *const[]){"Sequential", "ModuleList", "ModuleDict",
                                               "ParameterList", "ParameterDict", NULL},
    .has_device_type = has_device_type,
};
