#include "frameworks/torch/heap/owners.h"

#include <string.h>

#include "frameworks/torch/tensor/python.h"
#include "frameworks/torch/types/companions.h"

/* A Python module is known by its __dict__, which has this key. */
#define MARK "_parameters"

enum {
    LEAST_ATTRIBUTES = 8, /* a smaller dict is no module's, since Module.__init__ sets more */
    MOST_ATTRIBUTES = 1 << 12,
    MOST_MEMBERS = 1 << 20,
    MAX_DEPTH = 256,
    MAX_STEPS = 1 << 22, /* shared layers can make very many paths */
};

struct member {
    const char *name;
    uint64_t target; /* a TensorImpl, or the key of a module */
    bool is_module;
};

struct owner {
    uint64_t key;      /* the address of its torch::nn::Module, or of its __dict__ */
    size_t first, end; /* its members are the range [first, end) of forest.members */
    bool is_child, visited, on_path;
};

struct forest {
    struct decoder *decoder;
    struct inventory *inventory;
    struct array owners, members;
    struct array marks; /* the strings that equal MARK */
    int64_t steps, named;
};

static uint64_t mark_word(void)
{
    uint64_t word;
    memcpy(&word, MARK, sizeof(word));
    return word;
}

tpk_error *add_module_words(const struct decoder *decoder, struct array *words)
{
    const struct array *vtables = &decoder->build->module_vtables;
    uint64_t python_words[] = {decoder->reader->python->dict_type, mark_word()};
    if (decoder->reader->python->dict_type)
        TRY(array_append(words, python_words, COUNT(python_words), sizeof(uint64_t)));
    return array_append(words, vtables->items, vtables->count, sizeof(uint64_t));
}

static tpk_error *add_owner(struct forest *forest, uint64_t key, size_t first)
{
    return ARRAY_PUSH(&forest->owners, struct owner, key, first, forest->members.count,
                      .is_child = false);
}

/* Records why names may be missing. Most hits are no module at all, so call this only for an error
 * that comes after a hit was recognised as one. */
static tpk_error *note_problem(struct forest *forest, tpk_error *error)
{
    return arena_keep_cause(forest->decoder->arena, error, &forest->inventory->names_problem);
}

static tpk_error *add_cxx_members(struct forest *forest, struct decoder *decoder,
                                  const struct object *module)
{
    struct arena *arena = forest->decoder->arena;
    size_t first = forest->members.count;
    for (int64_t i = 0; i < module->items.count && i < MOST_MEMBERS; i++) {
        struct object child;
        TRY(object_child(module, i, &child));
        if (child.is_error)
            return error_new(TPK_CORRUPT, "a member of %s is %s", module->text, child.text);
        bool is_module = child.form != OBJECT_TENSOR;
        TRY(ARRAY_PUSH(&forest->members, struct member, arena_copy(arena, child.name),
                       is_module ? child.items.data : as_torch(child.tensor)->impl, is_module));
    }
    TRY(arena_check(decoder->arena));
    return add_owner(forest, module->items.data, first);
}

static tpk_error *consider_cxx(struct forest *forest, uint64_t address)
{
    AUTO_ARENA scratch = {0};
    struct decoder decoder = *forest->decoder;
    decoder.arena = &scratch;
    const struct cxx_class *class;
    uint64_t base = 0;
    TRY(error_drop_unless_fatal(
        rtti_cast(decoder.target, address, "torch::nn::Module", &class, &base)));
    /* A destroyed module is left with the vtable of its base class, torch::nn::Module itself. */
    if (base != address || class_is(class, "torch::nn::Module"))
        return NULL;
    struct object module;
    tpk_error *error = read_module(&decoder, address, &module);
    if (error && tpk_error_code(error) != TPK_NO_LAYOUT)
        return error_drop_unless_fatal(error);
    return note_problem(forest, error ? error : add_cxx_members(forest, &decoder, &module));
}

static tpk_error *add_python_table(struct forest *forest, uint64_t dict, bool of_modules)
{
    struct decoder *decoder = forest->decoder;
    const struct python *python = decoder->reader->python;
    AUTO_ARRAY items = {0};
    TRY(python_dict_items(python, dict, 0, MOST_MEMBERS, &items));
    FOR_EACH (struct dict_item, item, &items) {
        struct member member = {"?", .is_module = of_modules};
        TRY(note_problem(forest, python_string(python, item->key, decoder->arena, &member.name)));
        tpk_error *error = of_modules ? python_instance_dict(python, item->value, &member.target)
                                      : python_tensor_impl(decoder, item->value, &member.target);
        /* A parameter may be None, which is no problem. */
        if (error && tpk_error_code(error) != TPK_INVALID)
            return error;
        tpk_error_free(error);
        if (member.target)
            TRY(array_append(&forest->members, &member, 1, sizeof(member)));
    }
    return NULL;
}

static tpk_error *add_python_module(struct forest *forest, uint64_t dict, const struct array *items)
{
    static const char *const names[] = {MARK, "_buffers", "_modules"};
    const struct python *python = forest->decoder->reader->python;
    AUTO_ARENA scratch = {0};
    uint64_t tables[COUNT(names)] = {0};
    FOR_EACH (struct dict_item, item, items) {
        const char *key = "";
        uint64_t type = 0;
        TRY(error_drop_unless_fatal(python_string(python, item->key, &scratch, &key)));
        for (size_t i = 0; i < COUNT(names); i++) {
            if (strcmp(key, names[i]) != 0)
                continue;
            /* A scripted module has proxy objects in the place of these dicts, and gives no
             * names. */
            TRY(python_ancestor_named(&python->types, item->value, "dict", &type));
            tables[i] = type ? item->value : 0;
        }
    }
    if (!tables[0] || !tables[1] || !tables[2])
        return NULL;
    size_t first = forest->members.count;
    for (size_t i = 0; i < COUNT(names); i++)
        TRY(add_python_table(forest, tables[i], i == 2));
    return add_owner(forest, dict, first);
}

static tpk_error *consider_dict(struct forest *forest, uint64_t dict)
{
    AUTO_ARRAY items = {0};
    TRY(error_drop_unless_fatal(python_dict_items(forest->decoder->reader->python, dict,
                                                  LEAST_ATTRIBUTES, MOST_ATTRIBUTES, &items)));
    FOR_EACH (struct dict_item, item, &items)
        if (ARRAY_FIND(&forest->marks, uint64_t, item->key))
            return note_problem(forest, add_python_module(forest, dict, &items));
    return NULL;
}

static tpk_error *find_marks(struct forest *forest, const struct array *hits)
{
    const struct python *python = forest->decoder->reader->python;
    FOR_EACH (struct hit, hit, hits) {
        if (hit->word != mark_word())
            continue;
        AUTO_ARENA scratch = {0};
        const char *text = "";
        uint64_t string = hit->address - layout_size(&python->layout, PY_ASCII);
        TRY(error_drop_unless_fatal(python_string(python, string, &scratch, &text)));
        if (strcmp(text, MARK) == 0)
            TRY(ARRAY_PUSH(&forest->marks, uint64_t, string));
    }
    return NULL;
}

/* Counts the names under a module. If `prefix` is not NULL, also gives them to the entries. */
static void name_members(struct forest *forest, struct owner *owner, const char *prefix, int depth)
{
    struct inventory *inventory = forest->inventory;
    if (!owner || owner->on_path)
        return;
    owner->visited = true;
    if (depth > MAX_DEPTH || (forest->steps += (int64_t)(owner->end - owner->first)) > MAX_STEPS) {
        inventory->names_problem = "modules nest too deep";
        return;
    }
    owner->on_path = true;
    for (size_t i = owner->first; i < owner->end; i++) {
        const struct member *member = (const struct member *)forest->members.items + i;
        const char *name = prefix ? arena_printf(inventory->arena, "%s%s%s", prefix,
                                                 depth ? "." : "", member->name)
                                  : NULL;
        struct entry *entry = ARRAY_FIND(&inventory->entries, struct entry, member->target);
        if (member->is_module)
            name_members(forest, ARRAY_FIND(&forest->owners, struct owner, member->target), name,
                         depth + 1);
        else if (entry && name)
            inventory_add_name(inventory, entry, name, inventory->modules);
        forest->named += !member->is_module && entry;
    }
    owner->on_path = false;
}

struct root {
    uint64_t rank; /* lowest for the tree with the most names */
    struct owner *owner;
};

static tpk_error *name_trees(struct forest *forest)
{
    AUTO_ARRAY roots = {0};
    ARRAY_SORT(&forest->owners, struct owner);
    FOR_EACH (struct member, member, &forest->members) {
        struct owner *child = ARRAY_FIND(&forest->owners, struct owner, member->target);
        if (member->is_module && child)
            child->is_child = true;
    }
    /* The first round takes the modules that are nobody's child as roots. The second takes those
     * that are left, which hold each other in a cycle. It is skipped if a module could not be read,
     * since that may have been their real parent. */
    for (int round = 0; round == 0 || (round == 1 && !forest->inventory->names_problem); round++) {
        FOR_EACH (struct owner, owner, &forest->owners) {
            forest->named = 0;
            if (round == 0 ? !owner->is_child : !owner->visited)
                name_members(forest, owner, NULL, 0);
            if (forest->named)
                TRY(ARRAY_PUSH(&roots, struct root,
                               (uint64_t)(INT32_MAX - forest->named) << 32 | roots.count, owner));
        }
    }
    ARRAY_SORT(&roots, struct root);
    forest->steps = 0;
    FOR_EACH (struct root, root, &roots) {
        forest->inventory->modules++;
        name_members(forest, root->owner, "", 0);
    }
    return NULL;
}

static tpk_error *survey(struct forest *forest, const struct array *hits)
{
    const struct decoder *decoder = forest->decoder;
    const struct python *python = decoder->reader->python;
    size_t seen = 0;
    if (python->dict_type)
        TRY(find_marks(forest, hits));
    FOR_EACH (struct hit, hit, hits) {
        if (++seen % PAGE == 0)
            TRY(target_poll(decoder->target, 0, 0));
        if (hit->word == python->dict_type && forest->marks.count)
            TRY(consider_dict(forest, hit->address - layout_offset(&python->layout, PY_TYPE)));
        else if (ARRAY_FIND(&decoder->build->module_vtables, uint64_t, hit->word))
            TRY(consider_cxx(forest, hit->address));
    }
    return name_trees(forest);
}

tpk_error *name_entries(struct decoder *decoder, struct inventory *inventory,
                        const struct array *hits)
{
    struct forest forest = {.decoder = decoder, .inventory = inventory};
    tpk_error *error = survey(&forest, hits);
    array_free(&forest.owners);
    array_free(&forest.members);
    array_free(&forest.marks);
    return error;
}
