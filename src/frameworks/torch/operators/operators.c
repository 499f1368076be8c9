#include "frameworks/torch/operators/operators.h"

#include <string.h>

#include "frameworks/torch/call/schemas.h"
#include "frameworks/torch/operators/headers.h"
#include "frameworks/torch/operators/types.h"
#include "target/rtti.h"
#include "target/type_name.h"

#define OPS_PREFIX "_ZN2at4_ops"

struct catalogue {
    struct arena *arena;
    struct array schemas;
    struct headers headers;
    struct operator_types types;
};

bool is_operator_symbol(const char *symbol)
{
    bool is_apply =
        (starts_with(symbol, "_ZN5torch8autograd") || starts_with(symbol, "_ZNK5torch8autograd")) &&
        strstr(symbol, "5applyEOSt6vector");
    /* A dot marks a clone, whose parameters the compiler may have changed, or a cold part. */
    return (is_apply || starts_with(symbol, OPS_PREFIX) || starts_with(symbol, "_ZN2at6native") ||
            starts_with(symbol, "_ZN2at4meta")) &&
           !strchr(symbol, '.');
}

static bool has_infix(const char *symbol, const char *infix)
{
    return starts_with(symbol, OPS_PREFIX) && strstr(symbol, infix);
}

/* Gives the signature of a function whose name is plain: no template, no anonymous namespace. */
static bool read_signature(const char *symbol, struct arena *arena, struct signature *ret)
{
    const char *demangled = demangle(symbol, arena);
    if (!demangled || demangled[strcspn(demangled, "(<{ ")] != '(')
        return false;
    tpk_error *error = signature_parse(demangled, arena, ret);
    tpk_error_free(error);
    return !error;
}

/* Parameters that have only changed their names or swapped places leave the mangled name as it was.
 * So the headers count only if they have exactly the library's schemas. */
static const char *why_headers_differ(const struct catalogue *catalogue,
                                      const struct library_code *code)
{
    struct arena *arena = catalogue->arena;
    FOR_EACH (const char *, schema, &catalogue->headers.schemas)
        if (!schemas_include(&catalogue->schemas, *schema))
            return arena_printf(arena, "the library has no such aten::%.*s",
                                (int)strcspn(*schema, "("), *schema);
    FOR_EACH (struct function_symbol, function, &code->functions) {
        struct signature signature;
        if (has_infix(function->name, "4callE") &&
            read_signature(function->name, arena, &signature) &&
            !headers_name(&catalogue->headers, signature.name))
            return arena_printf(arena, "they lack %s", signature.name);
    }
    return NULL;
}

static tpk_error *take_headers(struct catalogue *catalogue, const struct library_code *code,
                               const char *folder, const char **shortfall)
{
    struct arena *arena = catalogue->arena;
    const char *cause = NULL;
    if (folder)
        TRY(arena_keep_cause(arena, headers_read(folder, arena, &catalogue->headers), &cause));
    if (cause)
        *shortfall = arena_printf(arena, "its headers cannot be read (%s)", cause);
    else if (!catalogue->headers.schemas.count)
        *shortfall = "its headers are not installed";
    else if ((cause = why_headers_differ(catalogue, code)))
        *shortfall =
            arena_printf(arena, "the headers in %s are of another build (%s)", folder, cause);
    if (*shortfall)
        headers_free(&catalogue->headers);
    return NULL;
}

/* The result decides whether a return slot comes before the arguments. So if its type is not known,
 * *ret is not placeable. */
static tpk_error *find_result(struct catalogue *catalogue, const struct declaration *declaration,
                              struct operator_type *ret)
{
    if (declaration->result_members)
        return meta_result_type(&catalogue->types, declaration->result_members, ret);
    const char *name = demangled_spelling(declaration->result, catalogue->arena);
    const struct operator_type *type;
    *ret = (struct operator_type){.name = name};
    if (!name || strcmp(name, "void") == 0)
        return NULL;
    TRY(operator_type_named(&catalogue->types, name, &type));
    *ret = *type;
    return NULL;
}

static tpk_error *add_parameters(struct catalogue *catalogue, const struct signature *signature,
                                 const struct declaration *declaration,
                                 struct described_function *function)
{
    struct described_parameter *parameter = function->parameters =
        ARENA_NEW(catalogue->arena, struct described_parameter, signature->count + 1);
    if (!parameter)
        return error_no_memory();
    if (function->has_this) {
        int length = (int)(unqualified(signature->name) - signature->name) - (int)strlen("::");
        *parameter = (struct described_parameter){.name = "this", .shape = INTEGER_SHAPE(8)};
        TRY(this_type_of(&catalogue->types,
                         arena_printf(catalogue->arena, "%.*s", length, signature->name),
                         &parameter++->type));
    }
    for (size_t i = 0; i < signature->count; i++) {
        const struct operator_type *type;
        TRY(operator_type_named(&catalogue->types, signature->parameters[i], &type));
        *parameter++ = (struct described_parameter){
            declaration->parameters[i].name, type->as_parameter, type->shape,
            .is_one_word = strcmp(type->name, "c10::SymInt") == 0};
    }
    function->parameter_count = (size_t)(parameter - function->parameters);
    return NULL;
}

static bool is_method(const char *name)
{
    return ends_with(name, "::impl") || ends_with(name, "::meta") || ends_with(name, "::apply");
}

static tpk_error *add_function(struct catalogue *catalogue, const struct function_symbol *symbol,
                               struct array *functions)
{
    struct arena *arena = catalogue->arena;
    struct signature signature;
    struct declaration declaration;
    struct operator_type result;
    if (!read_signature(symbol->name, arena, &signature) ||
        !(catalogue->headers.schemas.count
              ? headers_declare(&catalogue->headers, &signature, arena, &declaration)
              : schemas_declare(&catalogue->schemas, &signature, arena, &declaration)))
        return NULL;
    TRY(find_result(catalogue, &declaration, &result));
    if (!shape_is_placeable(result.shape) && !(result.name && strcmp(result.name, "void") == 0))
        return NULL;
    struct described_function function = {
        .name = signature.name,
        .symbol = symbol->name,
        .result = result.as_result,
        .has_return_slot = is_returned_in_memory(result.shape),
        .has_this = is_method(signature.name),
        .entry = symbol->entry,
        .stub = symbol->stub,
    };
    TRY(add_parameters(catalogue, &signature, &declaration, &function));
    return array_append(functions, &function, 1, sizeof(function));
}

static void catalogue_free(struct catalogue *catalogue)
{
    array_free(&catalogue->schemas);
    headers_free(&catalogue->headers);
    operator_types_free(&catalogue->types);
}

tpk_error *describe_operators(const struct library_code *code, struct operator_sources sources,
                              struct arena *arena, struct array *functions, const char **shortfall)
{
    /* With libc++ a tuple of references is returned in registers, which moves every argument. */
    if (elf_file_needs(sources.libtorch_cpu, "libc++"))
        return error_new(TPK_NOT_FOUND,
                         "it is built with libc++, and only libstdc++'s types are known");
    bool has_std_optional = elf_file_match_symbol(sources.libtorch_cpu, has_infix, "St8optional",
                                                  &(struct tpk_symbol){0});
    CLEANUP(catalogue_free)
    struct catalogue catalogue = {arena, .types = {.dialect = {arena, has_std_optional}}};
    *shortfall = NULL;
    TRY(schemas_read(sources.libtorch_cpu, &catalogue.schemas));
    TRY(take_headers(&catalogue, code, sources.include_folder, shortfall));
    FOR_EACH (struct function_symbol, symbol, &code->functions)
        TRY(add_function(&catalogue, symbol, functions));
    return arena_check(arena);
}
