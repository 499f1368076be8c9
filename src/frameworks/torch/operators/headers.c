#include "frameworks/torch/operators/headers.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum {
    MAX_HEADER_SIZE = 1 << 24,
    /* These texts are copied for each line that follows. */
    MAX_NAME_LENGTH = 256,
    MAX_MEMBERS_LENGTH = 1024,
};

struct header_function {
    const char *name; /* qualified */
    const char *result, *result_members, *parameters;
};

/* One kind of header. */
static const struct header_kind {
    const char *folder, *suffix, *namespace;
    const char *const methods[2]; /* the members of its structs that are wanted */
    bool has_free_functions;
} kinds[] = {
    {"ATen/ops", "_ops.h", "at::_ops", {"call", "redispatch"}, false},
    {"ATen/ops", "_native.h", "at::native", {"impl"}, true},
    {"ATen/ops", "_meta.h", "at::meta", {"meta"}, false},
    {"torch/csrc/autograd/functions", ".h", "torch::autograd", {"apply"}, false},
    {"torch/csrc/autograd/generated",
     "Functions.h",
     "torch::autograd::generated",
     {"apply"},
     false},
};

/* Where the reading of one file has got to. */
struct reading {
    const struct header_kind *kind;
    struct headers *headers;
    struct arena *arena;
    const char *struct_name;
    /* The lines since the last closing brace that declare a variable. Before `meta_return_ty`, they
     * are its members. */
    const char *members, *result_members;
};

/* Skips a macro such as TORCH_API, and `static`. */
static const char *after_specifier(const char *text)
{
    size_t length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    if (length > strlen("_API") && starts_with(text + length - strlen("_API"), "_API "))
        return text + length + 1;
    return starts_with(text, "static ") ? text + strlen("static ") : text;
}

static tpk_error *read_schema(struct reading *reading, char *line)
{
    char *first = strchr(line, '"'), *last = strrchr(line, '"'), *out = line;
    for (const char *at = first + 1; at < last; at++) {
        at += *at == '\\';
        *out++ = *at;
    }
    *out = 0;
    return ARRAY_PUSH(&reading->headers->schemas, const char *, arena_copy(reading->arena, line));
}

static bool is_wanted_method(const struct header_kind *kind, const char *name)
{
    for (size_t i = 0; i < COUNT(kind->methods) && kind->methods[i]; i++)
        if (strcmp(name, kind->methods[i]) == 0)
            return true;
    return false;
}

/* `line` is such as `TORCH_API at::Tensor neg(const at::Tensor & self);`, and is cut up in place.
 */
static tpk_error *read_function(struct reading *reading, char *line)
{
    struct arena *arena = reading->arena;
    char *open = strchr(line, '('), *close = strrchr(line, ')');
    bool is_free = reading->kind->has_free_functions && after_specifier(line) != line;
    *open = 0;
    char *space = strrchr(line, ' ');
    if (!space || !close || close < open ||
        !(is_free || (reading->struct_name && is_wanted_method(reading->kind, space + 1))))
        return NULL;
    *space = *close = 0;
    const char *result = after_specifier(line);
    return ARRAY_PUSH(&reading->headers->functions, struct header_function,
                      arena_printf(arena, "%s::%s%s%s", reading->kind->namespace,
                                   is_free ? "" : reading->struct_name,
                                   is_free ? "" : "::", space + 1),
                      arena_copy(arena, result),
                      strcmp(result, "meta_return_ty") == 0 ? reading->result_members : NULL,
                      arena_copy(arena, open + 1));
}

static tpk_error *read_line(struct reading *reading, char *line)
{
    if (starts_with(line, "struct ") || starts_with(line, "class ")) {
        const char *name = after_specifier(strchr(line, ' ') + 1);
        int length = (int)strcspn(name, " :{;");
        reading->struct_name =
            length > MAX_NAME_LENGTH ? NULL : arena_printf(reading->arena, "%.*s", length, name);
        return NULL;
    }
    line += strspn(line, " ");
    if (starts_with(line, "//"))
        return NULL;
    if (strstr(line, "schema_str") && strchr(line, '"'))
        return read_schema(reading, line);
    if (strchr(line, '('))
        return ends_with(line, ";") || ends_with(line, "override {") ? read_function(reading, line)
                                                                     : NULL;
    if (*line == '}') {
        reading->result_members = reading->members;
        reading->members = NULL;
    } else if (ends_with(line, ";") && strcmp(reading->kind->methods[0], "meta") == 0) {
        reading->members =
            arena_printf(reading->arena, "%s%s", reading->members ? reading->members : "", line);
        if (strlen(reading->members) > MAX_MEMBERS_LENGTH)
            return error_new(TPK_CORRUPT, "a struct has too many members");
    }
    return NULL;
}

static tpk_error *read_file(struct reading reading, const char *path)
{
    AUTO_TEXT contents = {0};
    TRY(file_read(path, MAX_HEADER_SIZE, &contents));
    for (char *rest = contents.data, *line; (line = strsep(&rest, "\r\n"));)
        TRY(read_line(&reading, line));
    return NULL;
}

static tpk_error *read_kind(struct reading reading, const char *include_folder)
{
    const char *path = arena_printf(reading.arena, "%s/%s", include_folder, reading.kind->folder);
    DIR *folder = opendir(path);
    tpk_error *error = NULL;
    for (const struct dirent *entry; folder && !error && (entry = readdir(folder));)
        if (ends_with(entry->d_name, reading.kind->suffix))
            error = read_file(reading, arena_printf(reading.arena, "%s/%s", path, entry->d_name));
    if (folder)
        closedir(folder);
    return error;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct header_function *)a)->name,
                  ((const struct header_function *)b)->name);
}

tpk_error *headers_read(const char *folder, struct arena *arena, struct headers *headers)
{
    for (size_t i = 0; i < COUNT(kinds); i++)
        TRY(read_kind((struct reading){&kinds[i], headers, .arena = arena}, folder));
    if (headers->functions.count)
        qsort(headers->functions.items, headers->functions.count, sizeof(struct header_function),
              compare_names);
    return arena_check(arena);
}

void headers_free(struct headers *headers)
{
    array_free(&headers->functions);
    array_free(&headers->schemas);
}

/* The first of the overloads with a name, or NULL. */
static const struct header_function *first_named(const struct headers *headers, const char *name)
{
    const struct header_function *items = headers->functions.items, *found = NULL;
    if (items)
        found = bsearch(&(struct header_function){.name = name}, items, headers->functions.count,
                        sizeof(*items), compare_names);
    while (found && found > items && strcmp(found[-1].name, name) == 0)
        found--;
    return found;
}

bool headers_name(const struct headers *headers, const char *name)
{
    return first_named(headers, name) != NULL;
}

static bool declares(const struct header_function *function, const struct signature *signature,
                     struct arena *arena, struct declaration *ret)
{
    if (!split_parameters(function->parameters, ',', arena, ret) || ret->count != signature->count)
        return false;
    for (size_t i = 0; i < ret->count; i++)
        if (!is_same_type(ret->parameters[i].type, signature->parameters[i]))
            return false;
    ret->result = function->result;
    ret->result_members = function->result_members;
    return true;
}

bool headers_declare(const struct headers *headers, const struct signature *signature,
                     struct arena *arena, struct declaration *ret)
{
    const struct header_function *function = first_named(headers, signature->name);
    const struct header_function *items = headers->functions.items;
    for (; function && function < items + headers->functions.count &&
           strcmp(function->name, signature->name) == 0;
         function++)
        if (declares(function, signature, arena, ret))
            return true;
    return false;
}
