#include "frameworks/torch/call/schemas.h"

#include <stdlib.h>
#include <string.h>

#define ARROW ") -> "

struct schema_string {
    const char *text;
    size_t name_length; /* up to the first parenthesis */
};

/* Compares the last `length` characters of two names, from the end, with a dot as an underscore. */
static int compare_ends(struct schema_string a, struct schema_string b, size_t length)
{
    for (size_t i = 1; i <= length; i++) {
        int first = i <= a.name_length ? a.text[a.name_length - i] : 0,
            second = i <= b.name_length ? b.text[b.name_length - i] : 0;
        int difference = (first == '.' ? '_' : first) - (second == '.' ? '_' : second);
        if (difference || !first)
            return difference;
    }
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return compare_ends(*(const struct schema_string *)a, *(const struct schema_string *)b,
                        SIZE_MAX);
}

tpk_error *schemas_read(const struct elf_file *library, struct array *ret)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(library, ".rodata", &header);
    const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    const char *at = data ? data->d_buf : NULL, *end = at ? at + data->d_size : NULL;
    for (const char *arrow; at && (arrow = memmem(at, (size_t)(end - at), ARROW, strlen(ARROW)));) {
        const char *before = memrchr(at, 0, (size_t)(arrow - at));
        const char *text = before ? before + 1 : at;
        at = memchr(arrow, 0, (size_t)(end - arrow));
        if (at)
            TRY(ARRAY_PUSH(ret, struct schema_string, text, strcspn(text, "(")));
    }
    if (ret->count)
        qsort(ret->items, ret->count, sizeof(struct schema_string), compare_names);
    return NULL;
}

/* The schemas whose names end in that of `wanted`. */
struct candidates {
    const struct schema_string *first, *end;
};

static struct candidates find_candidates(const struct array *schemas, struct schema_string wanted)
{
    const struct schema_string *items = schemas->items;
    size_t low = 0, end;
    if (!items)
        return (struct candidates){0};
    for (size_t high = schemas->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_ends(items[middle], wanted, wanted.name_length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (end = low;
         end < schemas->count && compare_ends(items[end], wanted, wanted.name_length) == 0;)
        end++;
    return (struct candidates){items + low, items + end};
}

bool schemas_include(const struct array *schemas, const char *schema)
{
    struct candidates found =
        find_candidates(schemas, (struct schema_string){schema, strcspn(schema, "(")});
    while (found.first < found.end && !ends_with(found.first->text, schema))
        found.first++;
    return found.first < found.end;
}

static bool is_list(const char *schema_type)
{
    return strchr(schema_type, '[') != NULL;
}

static const char *base_of(const char *schema_type, struct arena *arena)
{
    return arena_printf(arena, "%.*s", (int)strcspn(schema_type, "([? "), schema_type);
}

/* The C++ type that a word of the schema language stands for, without its namespace. */
static const char *cxx_name(const char *base)
{
    static const char *const names[][2] = {{"int", "long"},
                                           {"float", "double"},
                                           {"str", "string_view"},
                                           {"DeviceIndex", "signed char"}};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strcmp(base, names[i][0]) == 0)
            return names[i][1];
    return base;
}

static bool fits(const char *schema_type, const char *demangled, struct arena *arena)
{
    bool is_cxx_list =
        strstr(demangled, "Ref<") || strstr(demangled, "List<") || strstr(demangled, "array<");
    return strstr(demangled, cxx_name(base_of(schema_type, arena))) &&
           is_list(schema_type) == is_cxx_list &&
           (strchr(schema_type, '?') != NULL) == (strstr(demangled, "ptional") != NULL);
}

/* A result that is written to is a reference to that parameter, and has its type. */
static const char *result_item(const char *item, const struct declaration *declaration,
                               const struct signature *signature, struct arena *arena)
{
    const char *base = cxx_name(base_of(item, arena));
    if (is_list(item))
        return arena_printf(arena, "std::vector<%s>", base);
    const char *written = strstr(item, "!)");
    const char *type = written ? arena_printf(arena, "%.*s!)", (int)(written - item), item) : NULL;
    for (size_t i = 0; type && i < declaration->count; i++)
        if (strcmp(declaration->parameters[i].type, type) == 0)
            return signature->parameters[i];
    return written ? "?" : base;
}

static const char *result_of(const char *results, const struct declaration *declaration,
                             const struct signature *signature, struct arena *arena)
{
    const char *items = "";
    size_t count = 0;
    for (results += *results == '('; *results && *results != ')'; count++) {
        if (count == MAX_PARAMETERS)
            return "?";
        size_t length = strcspn(results, ",");
        const char *item = arena_printf(arena, "%.*s", (int)length, results);
        if (ends_with(item, ")") && !strchr(item, '('))
            item = arena_printf(arena, "%.*s", (int)length - 1, results);
        items = arena_printf(arena, "%s%s%s", items, count ? "," : "",
                             result_item(item, declaration, signature, arena));
        results += length + strspn(results + length, ", ");
    }
    return count > 1 ? arena_printf(arena, "std::tuple<%s>", items) : count ? items : "void";
}

static bool declare(struct schema_string schema, const struct signature *signature,
                    struct arena *arena, struct declaration *ret)
{
    const char *start = schema.text + schema.name_length, *arrow = strstr(start, ARROW);
    bool has_keys = ends_with(signature->name, "::redispatch");
    if (!arrow ||
        !split_parameters(arena_printf(arena, "%s%.*s",
                                       has_keys ? "DispatchKeySet dispatchKeySet," : "",
                                       (int)(arrow - start - 1), start + 1),
                          ',', arena, ret) ||
        ret->count != signature->count)
        return false;
    for (size_t i = 0; i < ret->count; i++)
        if (!fits(ret->parameters[i].type, signature->parameters[i], arena))
            return false;
    ret->result = result_of(arrow + strlen(ARROW), ret, signature, arena);
    ret->result_members = NULL;
    return true;
}

static bool say_the_same(const struct declaration *a, const struct declaration *b)
{
    for (size_t i = 0; i < a->count; i++)
        if (strcmp(a->parameters[i].name, b->parameters[i].name) != 0)
            return false;
    return strcmp(a->result, b->result) == 0;
}

bool schemas_declare(const struct array *schemas, const struct signature *signature,
                     struct arena *arena, struct declaration *ret)
{
    if (!starts_with(signature->name, "at::_ops::"))
        return false;
    const char *name = signature->name + strlen("at::_ops::");
    struct candidates found =
        find_candidates(schemas, (struct schema_string){name, strcspn(name, ":")});
    bool is_declared = false;
    for (const struct schema_string *schema = found.first; schema < found.end; schema++) {
        struct declaration candidate;
        if (!declare(*schema, signature, arena, &candidate))
            continue;
        if (is_declared && !say_the_same(ret, &candidate))
            return false;
        *ret = candidate;
        is_declared = true;
    }
    return is_declared;
}

static bool have_same_types(const struct declaration *a, const struct declaration *b)
{
    for (size_t i = 0; i < a->count; i++)
        if (strcmp(a->parameters[i].type, b->parameters[i].type) != 0)
            return false;
    return strcmp(a->result, b->result) == 0;
}

bool schemas_find(const struct array *schemas, const struct signature *signature,
                  struct arena *arena, struct declaration *ret, const char **text)
{
    const char *name = signature->name + strlen("at::_ops::");
    size_t length = strcspn(name, ":");
    struct candidates found = find_candidates(schemas, (struct schema_string){name, length});
    *text = NULL;
    for (const struct schema_string *schema = found.first; schema < found.end; schema++) {
        struct declaration candidate;
        if (!declare(*schema, signature, arena, &candidate))
            continue;
        /* One with the very name comes first, and is the operator's own. */
        if (!*text) {
            *ret = candidate;
            *text = schema->text + schema->name_length - length;
            if (schema->name_length == length)
                break;
        } else if (!have_same_types(ret, &candidate)) {
            return false;
        }
        for (size_t i = 0; i < ret->count; i++)
            if (strcmp(ret->parameters[i].name, candidate.parameters[i].name) != 0)
                ret->parameters[i].name = arena_printf(arena, "argument%zu", i + 1);
    }
    return *text != NULL;
}
