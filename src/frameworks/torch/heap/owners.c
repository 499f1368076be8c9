#include "frameworks/torch/heap/owners.h"

#include <string.h>

#include "cpython/collector.h"
#include "cpython/threads.h"
#include "frameworks/torch/heap/script_proxy.h"
#include "frameworks/torch/tensor/python.h"
#include "frameworks/torch/types/script.h"

/* A Python module is known by its class, or else by its __dict__, which has this key. */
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
    uint64_t key;      /* the address of its torch::nn::Module, __dict__ or script object */
    size_t first, end; /* its members are the range [first, end) of forest.members */
    int number;        /* of the tree whose root it is; 0 until that has given names */
    bool is_scripted, is_child, is_in_cycle, visited, on_path;
};

struct forest {
    struct decoder *decoder;
    struct inventory *inventory;
    struct array owners, members;
    struct array marks;   /* the strings that equal MARK */
    struct array classes; /* of Python's modules, sorted */
    struct map dicts;     /* those of modules that have been met */
    int64_t steps;
};

static uint64_t mark_word(void)
{
    uint64_t word;
    memcpy(&word, MARK, sizeof(word));
    return word;
}

/* Gives torch.nn.Module and all that derive from it, sorted; none if Python's modules cannot be
 * read, as in a core that was cut short. */
static tpk_error *find_module_classes(struct python *python, struct array *classes)
{
    uint64_t base = 0;
    tpk_error *error = python_global(python, "torch.nn.modules.module", "Module", &base);
    if (!error && base)
        error = python_type_and_subclasses(python, base, classes);
    classes->count = error ? 0 : classes->count;
    ARRAY_SORT(classes, uint64_t);
    return error;
}

tpk_error *add_module_words(const struct decoder *decoder, struct array *words)
{
    const struct array *vtables = &decoder->build->module_vtables,
                       *script_vtables = &decoder->build->script_vtables;
    struct python *python = decoder->reader->python;
    AUTO_ARRAY classes = {0};
    uint64_t python_words[] = {python->dict_type, mark_word()};
    if (python->dict_type)
        TRY(error_drop_unless_fatal(find_module_classes(python, &classes)));
    TRY(array_append(words, classes.items, classes.count, sizeof(uint64_t)));
    /* Looking at every dict finds the same modules, but there may be millions. */
    if (python->dict_type && !classes.count)
        TRY(array_append(words, python_words, COUNT(python_words), sizeof(uint64_t)));
    TRY(array_append(words, script_vtables->items, script_vtables->count, sizeof(uint64_t)));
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
            /* A scripted module has proxy objects in the place of these dicts; see
             * survey_scripts. */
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

static tpk_error *is_tracked(struct python *python, uint64_t object, bool *ret)
{
    struct python_class *class;
    TRY(python_class_of(python, object, &class));
    return python_has_sound_links(python, object, class, ret);
}

/* Gives 0 unless the object is alive and has a dict that has not been looked at. */
static tpk_error *read_attributes(struct forest *forest, uint64_t object, uint64_t *ret,
                                  struct array *items)
{
    struct python *python = forest->decoder->reader->python;
    uint64_t references = 0, dict = 0, type = 0;
    TRY(python_refcount(python, object, &references));
    if (references && references <= UINT32_MAX)
        TRY(python_instance_dict(python, object, &dict));
    /* In 3.12 an odd word means that no dict has been made, as one is for any module with members.
     */
    if (dict && dict % 2 == 0 && !map_get(&forest->dicts, dict))
        TRY(python_ancestor_named(&python->types, dict, "dict", &type));
    if (!type)
        return NULL;
    *ret = dict;
    TRY(map_put(&forest->dicts, dict, true));
    return python_dict_items(python, dict, 0, MOST_MEMBERS, items);
}

/* The address of a class is also in tuples, caches and other classes, and in freed instances. That
 * such a look-alike cannot be read is no gap in the names. */
static tpk_error *consider_instance(struct forest *forest, uint64_t object)
{
    struct python *python = forest->decoder->reader->python;
    AUTO_ARRAY items = {0};
    uint64_t dict = 0;
    bool is_real = false;
    if (!python->is_free_threaded)
        TRY(error_drop_unless_fatal(is_tracked(python, object, &is_real)));
    tpk_error *error = read_attributes(forest, object, &dict, &items);
    TRY(is_real ? note_problem(forest, error) : error_drop_unless_fatal(error));
    if (!dict)
        return NULL;
    return note_problem(forest, add_python_module(forest, dict, &items));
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

static bool has_eager_name(const struct entry *entry, const char *text)
{
    for (const struct name *name = entry->names; name && !name->is_scripted; name = name->next)
        if (strcmp(name->text, text) == 0)
            return true;
    return false;
}

/* One pass over the tensors in a tree of modules. */
struct walk {
    bool is_scripted; /* it takes the tensors of script modules, in place of all the others */
    struct owner *root;
    int64_t tensors; /* how many it has met */
};

static void give_name(struct inventory *inventory, const struct walk *walk, struct entry *entry,
                      const char *text)
{
    /* What torch.jit.script makes has the very tensors and names of the original module. It is no
     * second model as long as that lives. */
    if (walk->is_scripted && has_eager_name(entry, text))
        return;
    if (!walk->root->number)
        walk->root->number = ++inventory->modules;
    inventory_add_name(inventory, entry,
                       (struct name){.text = text,
                                     .module = walk->root->number,
                                     .is_scripted = walk->is_scripted});
}

/* Counts the tensors under a module. If `prefix` is not NULL, also gives them their names. */
static void walk_members(struct forest *forest, struct walk *walk, struct owner *owner,
                         const char *prefix, int depth)
{
    struct inventory *inventory = forest->inventory;
    if (!owner)
        return;
    owner->is_in_cycle |= owner->on_path;
    if (owner->on_path)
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
        if (member->is_module) {
            walk_members(forest, walk, ARRAY_FIND(&forest->owners, struct owner, member->target),
                         name, depth + 1);
        } else if (entry && owner->is_scripted == walk->is_scripted) {
            walk->tensors++;
            if (name)
                give_name(inventory, walk, entry, name);
        }
    }
    owner->on_path = false;
}

struct root {
    uint64_t rank; /* lowest for the tree with the most names */
    struct owner *owner;
};

/* Gives the roots of the trees that have tensors to name, largest first. */
static tpk_error *find_roots(struct forest *forest, bool is_scripted, struct array *roots)
{
    ARRAY_SORT(&forest->owners, struct owner);
    FOR_EACH (struct owner, owner, &forest->owners)
        owner->visited = false;
    FOR_EACH (struct member, member, &forest->members) {
        struct owner *child = ARRAY_FIND(&forest->owners, struct owner, member->target);
        if (member->is_module && child)
            child->is_child = true;
    }
    /* The first round takes the modules that are nobody's child as roots. The second takes those
     * that are left, which hold each other in a cycle. It is skipped if a module could not be read,
     * since that may have been their real parent. */
    forest->steps = 0;
    for (int round = 0; round == 0 || (round == 1 && !forest->inventory->names_problem); round++) {
        FOR_EACH (struct owner, owner, &forest->owners) {
            struct walk walk = {.is_scripted = is_scripted};
            if (round == 0 ? !owner->is_child : !owner->visited)
                walk_members(forest, &walk, owner, NULL, 0);
            bool hangs_from_cycle = round == 1 && is_scripted && !owner->is_in_cycle;
            if (walk.tensors && !hangs_from_cycle)
                TRY(ARRAY_PUSH(roots, struct root,
                               (uint64_t)(INT32_MAX - walk.tensors) << 32 | roots->count, owner));
        }
    }
    ARRAY_SORT(roots, struct root);
    return NULL;
}

static tpk_error *name_trees(struct forest *forest, bool is_scripted)
{
    AUTO_ARRAY roots = {0};
    TRY(find_roots(forest, is_scripted, &roots));
    forest->steps = 0;
    FOR_EACH (struct root, root, &roots)
        walk_members(forest, &(struct walk){is_scripted, root->owner, 0}, root->owner, "", 0);
    return NULL;
}

static tpk_error *add_script_members(struct forest *forest, uint64_t address,
                                     const struct script_object *module)
{
    size_t first = forest->members.count;
    for (int64_t i = 0; i < module->slots.count; i++) {
        struct script_attribute attribute;
        TRY(script_attribute_at(forest->decoder, module, i, &attribute));
        struct member member = {attribute.name, .is_module = strcmp(attribute.tag, "Object") == 0};
        if (!member.is_module && strcmp(attribute.tag, "Tensor") != 0)
            continue;
        TRY(read_member(forest->decoder, IVALUE_WORD, attribute.slot, &member.target));
        TRY(array_append(&forest->members, &member, 1, sizeof(member)));
    }
    return ARRAY_PUSH(&forest->owners, struct owner, address, first, forest->members.count,
                      .is_scripted = true);
}

static tpk_error *consider_script(struct forest *forest, uint64_t address)
{
    struct script_object object;
    tpk_error *error = script_object_open(forest->decoder, address, &object);
    if (error)
        return tpk_error_code(error) == TPK_NO_LAYOUT ? note_problem(forest, error)
                                                      : error_drop_unless_fatal(error);
    return object.is_module ? note_problem(forest, add_script_members(forest, address, &object))
                            : NULL;
}

/* Makes each scripted child of a Python module lead to its script object. */
static tpk_error *see_through_proxies(struct forest *forest, size_t member_count)
{
    ARRAY_SORT(&forest->owners, struct owner);
    for (size_t i = 0; i < member_count && (forest->marks.count || forest->classes.count); i++) {
        struct member *member = (struct member *)forest->members.items + i;
        uint64_t object = 0;
        if (member->is_module && !ARRAY_FIND(&forest->owners, struct owner, member->target))
            TRY(error_drop_unless_fatal(
                script_object_of_proxy(forest->decoder, member->target, &object)));
        const struct owner *child = ARRAY_FIND(&forest->owners, struct owner, object);
        if (child && child->is_scripted)
            member->target = object;
    }
    return NULL;
}

/* Script modules come after all others, whose names and numbers thus do not depend on them. */
static tpk_error *survey_scripts(struct forest *forest, const struct array *hits)
{
    size_t owner_count = forest->owners.count, member_count = forest->members.count, seen = 0;
    FOR_EACH (struct hit, hit, hits) {
        if (!ARRAY_FIND(&forest->decoder->build->script_vtables, uint64_t, hit->word))
            continue;
        if (++seen % PAGE == 0)
            TRY(target_poll(forest->decoder->target, 0, 0));
        TRY(consider_script(forest, hit->address));
    }
    if (forest->owners.count == owner_count)
        return NULL;
    TRY(see_through_proxies(forest, member_count));
    return name_trees(forest, true);
}

static tpk_error *survey(struct forest *forest, const struct array *hits)
{
    const struct decoder *decoder = forest->decoder;
    const struct python *python = decoder->reader->python;
    size_t seen = 0;
    if (python->dict_type) {
        TRY(find_marks(forest, hits));
        /* With marks, the search was for dicts, and the classes are not needed. */
        tpk_error *error = find_module_classes(decoder->reader->python, &forest->classes);
        TRY(error && !forest->marks.count && tpk_error_code(error) == TPK_UNREADABLE
                ? note_problem(forest, error)
                : error_drop_unless_fatal(error));
    }
    FOR_EACH (struct hit, hit, hits) {
        if (++seen % PAGE == 0)
            TRY(target_poll(decoder->target, 0, 0));
        if (hit->word == python->dict_type && forest->marks.count)
            TRY(consider_dict(forest, hit->address - layout_offset(&python->layout, PY_TYPE)));
        else if (ARRAY_FIND(&forest->classes, uint64_t, hit->word))
            TRY(consider_instance(forest, hit->address - layout_offset(&python->layout, PY_TYPE)));
        else if (ARRAY_FIND(&decoder->build->module_vtables, uint64_t, hit->word))
            TRY(consider_cxx(forest, hit->address));
    }
    TRY(name_trees(forest, false));
    forest->inventory->eager_modules = forest->inventory->modules;
    return survey_scripts(forest, hits);
}

tpk_error *name_entries(struct decoder *decoder, struct inventory *inventory,
                        const struct array *hits)
{
    struct forest forest = {.decoder = decoder, .inventory = inventory};
    tpk_error *error = survey(&forest, hits);
    array_free(&forest.owners);
    array_free(&forest.members);
    array_free(&forest.marks);
    array_free(&forest.classes);
    map_free(&forest.dicts);
    return error;
}
