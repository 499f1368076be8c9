#include "commands/operand.h"

#include <glob.h>
#include <string.h>

#include "base/file.h"
#include "commands/numbers.h"
#include "commands/python_path.h"
#include "import/tensor_file.h"
#include "tensor/dtype_names.h"

enum {
    LOWEST_ADDRESS = 1 << 16, /* Linux maps nothing below this */
    MAX_CAVEAT = 4096,
};

static struct pieces without_first(struct pieces pieces)
{
    return (struct pieces){pieces.items + 1, pieces.count - 1};
}

static bool is_child_name(const char *subscript)
{
    /* In C, '\0' is a number, but no name has a backslash. */
    return is_quoted(subscript, "\"'") && !strchr(subscript, '\\');
}

/* A subscript joins the list only once it is whole, since some callers go on after an error. */
static tpk_error *parse_subscripts(const struct operand_rules *rules, struct pieces texts,
                                   struct subscript **tail)
{
    for (size_t i = 0; i < texts.count; i++, tail = &(*tail)->next) {
        struct subscript *subscript = ARENA_NEW(rules->arena, struct subscript, 1);
        if (!subscript)
            return error_no_memory();
        subscript->text = texts.items[i];
        if (is_child_name(texts.items[i]))
            subscript->name = without_quotes(rules->arena, texts.items[i]);
        else
            TRY(parse_slice(rules->front_end, rules->arena, texts.items[i], &subscript->slice));
        *tail = subscript;
    }
    return NULL;
}

static tpk_error *parse_name(const struct operand_rules *rules, const char *name,
                             struct operand *ret)
{
    struct pieces subscripts;
    ret->source = FROM_NAME;
    ret->whole_name = name;
    ret->name = without_quotes(rules->arena, split_subscripts(rules->arena, name, &subscripts));
    return arena_keep_cause(rules->arena,
                            parse_subscripts(rules, subscripts, &ret->name_subscripts),
                            &ret->bad_subscripts);
}

/* Whether text that the debugger could not evaluate is worth a search of the heap. */
static bool looks_like_a_name(struct arena *arena, const char *text)
{
    text = without_quotes(arena, without_frame(arena, text, &(struct scope_choice){0}));
    if (parse_python_path(arena, text).variable)
        return true;
    /* Any other star is more likely to be C's. */
    bool is_glob = strstr(text, ".*") || strstr(text, "*.");
    return !strpbrk(text, is_glob ? "()&>$+=" : "()*&>$+=") &&
           !strchr(text, '[') == !strchr(text, ']') &&
           (!strchr(text, ' ') || strstr(text, " in module "));
}

static tpk_error *refuse_slice_of(const char *base, const char *subscript, struct arena *arena)
{
    if (split_at(arena, subscript, ',').count > 1 || strcmp(subscript, "...") == 0)
        return error_new(TPK_INVALID, "%s is not a tensor, so it cannot be sliced", base);
    return refuse_unlike_python(subscript);
}

/* Brackets are C's until what stands before them is a tensor. */
static tpk_error *parse_expression(const struct operand_rules *rules, const char *base,
                                   struct pieces subscripts, struct operand *ret)
{
    struct tpk_value value;
    TRY(evaluate(rules->front_end, base, &value));
    if (value.error && value.may_be_a_name &&
        (rules->is_likely_name || is_quoted(base, "'") || looks_like_a_name(rules->arena, base))) {
        ret->not_evaluated = value.error;
        return parse_name(rules, ret->text, ret);
    }
    /* Some library is bound to have a function named `step` or `index`. */
    if (!value.node && !value.error && !subscripts.count && value.kind == TPK_VALUE_OTHER &&
        parse_python_path(rules->arena, base).variable) {
        ret->not_evaluated = value.why_no_node;
        ret->may_be_variable = true;
        return parse_name(rules, ret->text, ret);
    }
    ret->may_be_variable =
        !value.error && !value.is_known_type && parse_python_path(rules->arena, ret->text).variable;
    for (; subscripts.count && value.indexes_as_in_c && !is_quoted(subscripts.items[0], "\"");
         subscripts = without_first(subscripts)) {
        const char *index = without_brackets(rules->arena, subscripts.items[0], "(");
        TRY(refuse_slice_of(base, index, rules->arena));
        base = arena_printf(rules->arena, "%s[%s]", base, index);
        TRY(arena_check(rules->arena));
        /* An item of a variable that may be stale may be stale too. */
        ret->caveat = value.caveat ? value.caveat : ret->caveat;
        TRY(evaluate(rules->front_end, base, &value));
        ret->may_be_variable &= !value.is_known_type;
    }
    if (!value.node)
        return error_new(TPK_INVALID, "%s", value.error ? value.error : value.why_no_node);
    ret->node = *value.node;
    ret->caveat = value.caveat ? value.caveat : ret->caveat;
    return parse_subscripts(rules, subscripts, &ret->subscripts);
}

static tpk_error *parse_plain(const struct operand_rules *rules, struct operand *ret)
{
    struct pieces subscripts;
    const char *base =
        split_subscripts(rules->arena, without_brackets(rules->arena, ret->text, "("), &subscripts);
    TRY(arena_check(rules->arena));
    if (rules->has_scope &&
        parse_python_path(rules->arena, without_quotes(rules->arena, ret->text)).variable)
        return parse_name(rules, ret->text, ret);
    if (is_quoted(base, "\"")) {
        TRY(parse_name(rules, without_quotes(rules->arena, base), ret));
        return parse_subscripts(rules, subscripts, &ret->subscripts);
    }
    if (rules->front_end) {
        tpk_error *error = parse_expression(rules, base, subscripts, ret);
        return ret->may_be_variable ? arena_keep_cause(rules->arena, error, &ret->not_evaluated)
                                    : error;
    }
    bool is_hexadecimal = starts_with(base, "0x") || starts_with(base, "0X"),
         is_number = parse_address(base, &ret->node.address);
    if (is_hexadecimal && !is_number)
        return error_new(TPK_INVALID, "'%s' is not an address", base);
    /* The parameters of a ParameterList are named 0, 1 and so on. */
    if (!is_number || (!is_hexadecimal && ret->node.address < LOWEST_ADDRESS))
        return parse_name(rules, ret->text, ret);
    ret->node.root = TPK_ROOT_ADDRESS;
    return parse_subscripts(rules, subscripts, &ret->subscripts);
}

static tpk_error *evaluate_pointer(const struct operand_rules *rules, const char *text,
                                   struct tpk_value *ret)
{
    if (rules->front_end) {
        TRY(evaluate(rules->front_end, text, ret));
    } else {
        *ret = (struct tpk_value){.type = "name"};
        ret->kind = parse_address(text, &ret->word) ? TPK_VALUE_UNSIGNED : TPK_VALUE_OTHER;
    }
    return ret->error ? error_new(TPK_INVALID, "%s", ret->error) : NULL;
}

static tpk_error *parse_view(const struct operand_rules *rules, const struct tpk_value *pointer,
                             struct operand *ret)
{
    int stride_count = 0;
    const char *dtype = rules->dtype ? rules->dtype : pointer->element_type;
    if (!dtype || strcmp(dtype, "void") == 0)
        return error_new(TPK_INVALID,
                         "that address has no element type; give one such as -dtype float32");
    TRY(dtype_from_user(dtype, rules->arena, &ret->dtype));
    if (starts_with(ret->dtype->name, "q"))
        return error_new(TPK_INVALID, "%s needs a scale, so it is not a dtype for bare memory",
                         dtype);
    TRY(parse_integer_list(rules->front_end, rules->arena, rules->shape, &ret->layout.rank,
                           &ret->layout.shape));
    if (rules->strides)
        TRY(parse_integer_list(rules->front_end, rules->arena, rules->strides, &stride_count,
                               &ret->layout.strides));
    if (stride_count == 0)
        ret->layout.strides = NULL;
    else if (stride_count != ret->layout.rank)
        return error_new(TPK_INVALID, "there must be as many strides as sizes");
    ret->source = FROM_RAW;
    ret->node.address = pointer->word;
    ret->caveat = pointer->caveat;
    return NULL;
}

/* The brackets at the end slice the view, unless the operand is an address such as &array[3]. */
static tpk_error *parse_raw(const struct operand_rules *rules, struct operand *ret)
{
    struct pieces subscripts = {0};
    const char *base =
        *ret->text == '&' ? ret->text : split_subscripts(rules->arena, ret->text, &subscripts);
    TRY(arena_check(rules->arena));
    if (rules->is_one_of_two &&
        (is_quoted(base, "\"") || (!rules->front_end && !parse_address(base, &(uint64_t){0}))))
        return parse_plain(rules, ret);
    struct tpk_value value;
    TRY(evaluate_pointer(rules, base, &value));
    if (value.is_known_type)
        return rules->is_one_of_two
                   ? parse_plain(rules, ret)
                   : error_new(TPK_INVALID, "-shape is for bare memory, not a %s", value.type);
    if (value.kind == TPK_VALUE_OTHER || value.kind == TPK_VALUE_REAL)
        return error_new(TPK_INVALID, "-shape needs a pointer, not a %s", value.type);
    TRY(parse_view(rules, &value, ret));
    return parse_subscripts(rules, subscripts, &ret->subscripts);
}

const char *path_from_user(struct arena *arena, const char *text)
{
    const char *path = without_quotes(arena, text);
    if (*path != '~')
        return path;
    int length = (int)strcspn(path, "/");
    glob_t home = {0};
    if (glob(arena_printf(arena, "%.*s", length, path), GLOB_TILDE_CHECK, NULL, &home) == 0)
        path = arena_printf(arena, "%s%s", home.gl_pathv[0], path + length);
    globfree(&home);
    return path;
}

tpk_error *snapshot_path(const struct tpk_front_end *front_end, struct arena *arena,
                         const char *name, const char **ret)
{
    const char *bare = name + (*name == '@'), *end = bare, *folder = NULL;
    while (is_identifier_character(*end))
        end++;
    if (end == bare || *end)
        return error_new(TPK_INVALID,
                         "A snapshot's name is letters, digits and underscores, not %s.", name);
    enum tpk_answer answer = TPK_ABORT;
    front_end->temporary_folder(front_end->context, &folder, &answer);
    if (answer != TPK_YES)
        return error_cancelled();
    *ret = arena_printf(arena, "%s/%s.npy", folder, bare);
    return arena_check(arena);
}

static tpk_error *parse_snapshot(const struct operand_rules *rules, struct operand *ret)
{
    struct pieces subscripts;
    const char *name = split_subscripts(rules->arena, ret->text, &subscripts);
    TRY(snapshot_path(rules->front_end, rules->arena, name, &ret->path));
    if (!file_exists(ret->path))
        return error_new(TPK_INVALID, "No snapshot %s.  Try \"help tensor snapshot\".", name);
    AUTO_TEXT caveat = {0};
    const char *beside = arena_printf(rules->arena, "%s" SNAPSHOT_CAVEAT, ret->path);
    if (file_exists(beside))
        TRY(file_read(beside, MAX_CAVEAT, &caveat));
    ret->caveat = caveat.length ? arena_printf(rules->arena, "%s: %s", name, caveat.data) : NULL;
    ret->source = FROM_FILE;
    return parse_subscripts(rules, subscripts, &ret->subscripts);
}

/* Finds the path in PATH, PATH:KEY or PATH["KEY"], each of which slices may follow. Leaves
 * ret->path NULL if the operand is not written like that. */
static struct pieces find_path(struct arena *arena, struct operand *ret)
{
    struct pieces subscripts;
    const char *base = without_quotes(arena, split_subscripts(arena, ret->text, &subscripts));
    for (const char *colon = strchr(base, ':'); colon && !ret->key;
         colon = strchr(colon + 1, ':')) {
        const char *before = arena_printf(arena, "%.*s", (int)(colon - base), base);
        if (is_tensor_file_name(without_quotes(arena, before))) {
            ret->key = without_quotes(arena, colon + 1);
            base = before;
            break;
        }
    }
    ret->path =
        is_tensor_file_name(without_quotes(arena, base)) ? path_from_user(arena, base) : NULL;
    if (ret->key || !subscripts.count || !is_child_name(subscripts.items[0]))
        return subscripts;
    ret->key = without_quotes(arena, subscripts.items[0]);
    return without_first(subscripts);
}

/* An ending such as .pt or .bin could also be a member's name, so it means a file only if there is
 * one. These endings are taken to mean a file in any case. */
static bool is_surely_a_file(const char *path)
{
    return ends_with(path, ".npy") || ends_with(path, ".npz") || ends_with(path, ".safetensors") ||
           strchr(path, '/');
}

tpk_error *operand_parse(const struct operand_rules *rules, const char *text, struct operand *ret)
{
    *ret = (struct operand){.text = text};
    if (rules->is_one_of_two && rules->front_end && *text == '@')
        return parse_snapshot(rules, ret);
    struct pieces subscripts =
        rules->is_one_of_two ? find_path(rules->arena, ret) : (struct pieces){0};
    if (ret->path && file_exists(ret->path)) {
        ret->source = FROM_FILE;
        return parse_subscripts(rules, subscripts, &ret->subscripts);
    }
    if (ret->path && (!rules->front_end || is_surely_a_file(ret->path))) {
        ret->not_evaluated = arena_printf(rules->arena, "%s: No such file.", ret->path);
        return parse_name(rules, text, ret);
    }
    if (!rules->shape && (rules->dtype || rules->strides))
        return error_new(TPK_INVALID, "-dtype and -strides need -shape.");
    return rules->shape ? parse_raw(rules, ret) : parse_plain(rules, ret);
}
