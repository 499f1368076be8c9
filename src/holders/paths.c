#include "holders/paths.h"

#include <inttypes.h>
#include <string.h>

#include "cpython/values.h"
#include "scope/scope.h"

enum {
    MOST_STEPS = 48, /* of a longer path, only the last so many are shown */
    MAX_DEPTH = 3,   /* of paths within paths */
};

struct writer {
    struct holders *holders;
    struct text *out;
    bool is_lasting, is_expression;
    int depth;
    const struct root *root; /* once the path has been followed to it */
    /* Set for the path of a key, to the root of the path that has the key in it. */
    const struct root *outer_root;
    /* If set, the path begins with a variable of the outer root's frame, if one is on the way. */
    const struct array *variables;
};

/* `allowed` has the marks that this kind of name may contain. */
static bool can_be_typed(const char *name, const char *allowed)
{
    static const char marks[] = " .,:;[](){}<>'\"#*?!@$%^&-+=/\\|`~";
    for (const char *at = name; *at; at++)
        if (strchr(marks, *at) && !strchr(allowed, *at))
            return false;
    return *name != '\0';
}

static tpk_error *add_name(struct writer *writer, uint64_t string)
{
    const char *name = "?";
    AUTO_ARENA scratch = {0};
    TRY(holders_note(writer->holders,
                     python_string(writer->holders->reader->python, string, &scratch, &name)));
    writer->is_expression &= can_be_typed(name, "");
    text_add(writer->out, name);
    return NULL;
}

static const char *class_name_of(const struct holders *holders, const struct holder *holder)
{
    struct python_class *class = NULL;
    tpk_error_free(python_class_of(
        holders->reader->python,
        holder->sort == HOLDER_ARRAY ? holder->entry->python : holder->address, &class));
    return class ? class->name : "?";
}

/* Says no more than is needed to tell the frame from all others. */
static const char *frame_suffix(const struct holders *holders, const struct root *root)
{
    const char *function = root->thread->frames[root->frame].code->qualified_name;
    bool is_twice_here = false, is_elsewhere = false;
    for (size_t i = 0; i < holders->threads->count; i++) {
        const struct python_thread *thread = &holders->threads->items[i];
        for (size_t j = 0; j < thread->frame_count; j++)
            if (frame_is_called(&thread->frames[j], function) &&
                (thread != root->thread || j != root->frame))
                *(thread == root->thread ? &is_twice_here : &is_elsewhere) = true;
    }
    struct text suffix = {0};
    text_printf(&suffix, " in %s", function);
    if (is_twice_here)
        text_printf(&suffix, " #%zu", root->frame);
    if (is_elsewhere) {
        text_add(&suffix, " of thread ");
        add_thread_id(&suffix, root->thread);
    }
    return text_move(&suffix, holders->reader->arena);
}

/* A module whose name would not lead to it goes by its place in sys.modules. */
static tpk_error *name_module(struct holders *holders, struct root *root)
{
    struct python *python = holders->reader->python;
    AUTO_TEXT key = {0};
    uint64_t sys = 0;
    bool is_hidden = true, is_sys_hidden = true, is_literal = false;
    TRY(holders_note(holders, module_is_hidden(holders, root->text, root->value, &is_hidden)));
    root->is_expression = !is_hidden && can_be_typed(root->text, ".");
    if (root->is_expression)
        return NULL;
    TRY(python_add_literal(python, root->name, &key, &is_literal));
    TRY(holders_note(holders, python_dict_get(python, holders->threads->modules, "sys", &sys)));
    TRY(name_is_hidden(holders, "sys", sys, &is_sys_hidden));
    root->is_expression = is_literal && !is_sys_hidden;
    root->text = root->is_expression
                     ? arena_printf(holders->reader->arena, "sys.modules[%s]", text_string(&key))
                     : arena_printf(holders->reader->arena, "<module '%s'>", root->text);
    return NULL;
}

static tpk_error *name_root(struct holders *holders, struct root *root)
{
    struct arena *arena = holders->reader->arena;
    bool is_hidden = false;
    root->name_text = "?";
    root->suffix = root->kind == ROOT_LOCAL ? frame_suffix(holders, root) : "";
    if (root->name)
        TRY(holders_note(
            holders, python_string(holders->reader->python, root->name, arena, &root->name_text)));
    root->text = root->name_text;
    if (root->kind == ROOT_MODULE)
        return name_module(holders, root);
    root->is_expression = can_be_typed(root->text, "");
    if (root->kind == ROOT_GLOBAL)
        TRY(name_is_hidden(holders, root->text, root->value, &is_hidden));
    if (is_hidden)
        root->text = arena_printf(arena, "__main__.%s", root->text);
    return NULL;
}

static tpk_error *add_root(struct writer *writer, const struct holder *holder)
{
    struct root *root = (struct root *)writer->holders->roots.items + holder->key;
    writer->root = root;
    if (root->kind == ROOT_OUTSIDE || root->kind == ROOT_GARBAGE) {
        writer->is_expression = false;
        text_printf(writer->out, "<%s", class_name_of(writer->holders, holder));
        if (!writer->is_lasting)
            text_printf(writer->out, " at 0x%" PRIx64,
                        holder->sort == HOLDER_ARRAY ? holder->entry->python : holder->address);
        text_add(writer->out, ">");
        return NULL;
    }
    if (!root->text)
        TRY(name_root(writer->holders, root));
    /* A key is looked up in the frame of the path around it. */
    bool is_in_frame = writer->outer_root && writer->outer_root->kind == ROOT_LOCAL;
    if (root->kind == ROOT_GLOBAL && is_in_frame)
        text_printf(writer->out, "__main__.%s", root->name_text);
    else
        text_add(writer->out, writer->is_lasting ? root->name_text : root->text);
    writer->is_expression &= root->is_expression;
    return NULL;
}

static void add_suffix(const struct writer *writer)
{
    const struct root *root = writer->root;
    if (!root || root->kind != ROOT_LOCAL)
        return;
    if (writer->is_lasting)
        text_printf(writer->out, " in %s", root->thread->frames[root->frame].code->qualified_name);
    else
        text_add(writer->out, root->suffix);
}

static tpk_error *add_way(struct writer *writer, uint32_t index);

static uint32_t holder_of_object(const struct holders *holders, uint64_t object)
{
    const struct entry *entry = (const struct entry *)(uintptr_t)map_get(&holders->entries, object);
    uint64_t index = entry ? entry->holder : map_get(&holders->reached, object);
    return index < holders->all.count ? (uint32_t)index : 0;
}

static bool is_in_other_frame(const struct root *root, const struct root *outer)
{
    return root->kind == ROOT_LOCAL &&
           (root->thread != outer->thread || root->frame != outer->frame);
}

/* A key that cannot be typed, such as a parameter in an optimizer's state, goes by its own path if
 * that is valid in the same frame, and else by its address. */
static tpk_error *add_key(struct writer *writer, uint64_t key)
{
    bool is_literal;
    TRY(python_add_literal(writer->holders->reader->python, key, writer->out, &is_literal));
    if (is_literal)
        return NULL;
    AUTO_TEXT text = {0};
    struct writer inner = {writer->holders,    &text,
                           writer->is_lasting, true,
                           writer->depth + 1,  .outer_root = writer->root};
    uint32_t index = holder_of_object(writer->holders, key);
    const struct root *outer = writer->root;
    AUTO_ARRAY variables = {0};
    if (index && outer && outer->kind == ROOT_LOCAL &&
        is_in_other_frame(root_of(writer->holders, index), outer)) {
        TRY(holders_note_unreadable(
            writer->holders, python_variables(writer->holders->reader->python,
                                              &outer->thread->frames[outer->frame], &variables)));
        inner.variables = &variables;
    }
    if (index && outer && inner.depth < MAX_DEPTH)
        TRY(add_way(&inner, index));
    if (inner.root && inner.is_expression && !is_in_other_frame(inner.root, outer))
        text_add(writer->out, text_string(&text));
    else
        text_printf(writer->out, "0x%" PRIx64, key);
    return text_check(&text);
}

static tpk_error *add_step(struct writer *writer, const struct holder *holder)
{
    const struct holder *parent = holder_at(writer->holders, holder->parent);
    const char *own_name = (const char *)(uintptr_t)holder->key;
    struct text *out = writer->out;
    if (holder->holds_attributes || (holder->link == BY_FIELD && parent->link == BY_VARIABLE &&
                                     strcmp(own_name, "cell_contents") == 0))
        return NULL;
    switch (holder->link == BY_KEY && parent->holds_attributes ? BY_ATTRIBUTE : holder->link) {
    case BY_INDEX:
        text_printf(out, "[%" PRIu64 "]", holder->key);
        return NULL;
    case BY_KEY:
        text_add(out, "[");
        TRY(add_key(writer, holder->key));
        text_add(out, "]");
        return NULL;
    case BY_ATTRIBUTE:
        text_add(out, ".");
        return add_name(writer, holder->key);
    case BY_FIELD:
    case AS_PART:
    case AS_GRADIENT:
        text_printf(out, "%s%s", own_name && *own_name == '[' ? "" : ".",
                    own_name ? own_name : "grad");
        return NULL;
    case BY_VARIABLE:
        text_add(out, ".<local ");
        TRY(add_name(writer, holder->key));
        break;
    case AS_MEMBER:
        text_add(out,
                 ends_with(class_name_of(writer->holders, parent), "set") ? ".<member" : ".<key");
        break;
    default:
        text_printf(out, ".<%s", class_name_of(writer->holders, holder));
    }
    text_add(out, ">");
    writer->is_expression = false;
    return NULL;
}

static tpk_error *add_node_name(struct writer *writer, const struct holder *node)
{
    const struct framework *framework = holder_at(writer->holders, node->anchor)->entry->framework;
    AUTO_ARENA scratch = {0};
    struct reader reader = reader_for(writer->holders->reader, framework);
    struct graph_node read = {.name = "?"};
    reader.arena = &scratch;
    TRY(holders_note(writer->holders, framework->graph->read_node(&reader, node->address, &read)));
    text_add(writer->out, read.name ? read.name : "?");
    return NULL;
}

/* For what no expression leads to. A graph may be very deep, so the way through it is left out. */
static tpk_error *add_description(struct writer *writer, const struct holder *holder)
{
    struct text *out = writer->out;
    if (holder->link == AS_SAVED)
        text_printf(out, "%s saved by ", (const char *)(uintptr_t)holder->key);
    else
        text_add(out, holder->link == AS_BASE      ? "the base of "
                      : holder->link == AS_CONTEXT ? "the ctx of "
                                                   : "a leaf");
    if (holder->link == AS_SAVED || holder->link == AS_CONTEXT)
        TRY(add_node_name(writer, holder_at(writer->holders, holder->parent)));
    text_add(out, holder->link == AS_BASE ? "" : " behind ");
    writer->is_expression = false;
    if (++writer->depth > MAX_DEPTH) {
        text_add(out, "...");
        return NULL;
    }
    return add_way(writer, holder->link == AS_BASE ? holder->parent : holder->anchor);
}

static bool begins_path(const struct holder *holder)
{
    return holder->link == AS_ROOT || holder->link >= AS_BASE;
}

/* Gives the name of the variable that a path may begin with in the place of a holder, or 0. */
static uint64_t variable_for(const struct writer *writer, const struct holder *holder)
{
    uint64_t object = holder->sort == HOLDER_ARRAY ? holder->entry->python : holder->address;
    if (!writer->variables || !object || holder->holds_attributes)
        return 0;
    FOR_EACH (struct python_variable, variable, writer->variables)
        if (variable->value == object)
            return variable->name;
    return 0;
}

static tpk_error *add_way(struct writer *writer, uint32_t index)
{
    const struct holder *steps[MOST_STEPS], *holder = holder_at(writer->holders, index);
    size_t count = 0;
    for (; !begins_path(holder) && !variable_for(writer, holder) && count < MOST_STEPS;
         holder = holder_at(writer->holders, holder->parent))
        steps[count++] = holder;
    if (variable_for(writer, holder)) {
        writer->root = writer->outer_root;
        TRY(add_name(writer, variable_for(writer, holder)));
    } else if (holder->link == AS_ROOT) {
        TRY(add_root(writer, holder));
    } else if (begins_path(holder)) {
        text_add(writer->out, count ? "(" : "");
        TRY(add_description(writer, holder));
        text_add(writer->out, count ? ")" : "");
    } else {
        while (holder->parent)
            holder = holder_at(writer->holders,
                               holder->group && holder != holder_at(writer->holders, holder->group)
                                   ? holder->group
                                   : holder->parent);
        TRY(add_root(writer, holder));
        text_add(writer->out, ".<...>");
        writer->is_expression = false;
    }
    while (count-- > 0)
        TRY(add_step(writer, steps[count]));
    return NULL;
}

static tpk_error *write_path(struct holders *holders, uint32_t index, bool is_lasting,
                             struct path *ret)
{
    AUTO_TEXT text = {0};
    struct writer writer = {holders, &text, is_lasting, .is_expression = true};
    TRY(add_way(&writer, index));
    add_suffix(&writer);
    *ret = (struct path){text_move(&text, holders->reader->arena), writer.is_expression};
    return arena_check(holders->reader->arena);
}

tpk_error *holder_path(struct holders *holders, uint32_t index, struct path *ret)
{
    return write_path(holders, index, false, ret);
}

tpk_error *holder_lasting_name(struct holders *holders, uint32_t index, const char **ret)
{
    struct path path;
    TRY(write_path(holders, index, true, &path));
    *ret = path.text;
    return NULL;
}
