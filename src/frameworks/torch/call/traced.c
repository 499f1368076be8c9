#include "frameworks/torch/call/traced.h"

#include <string.h>

#include "arch/x86_64.h"
#include "frameworks/torch/call/parameter_types.h"
#include "frameworks/torch/call/schemas.h"
#include "frameworks/torch/tensor/storage.h"
#include "target/type_name.h"

#define LIBRARY "libtorch_cpu"
#define OPS_PREFIX "_ZN2at4_ops"
/* Its arguments are `this`, the graph's task, and the node. */
#define NODE_RUNNER "_ZN5torch8autograd6Engine17evaluate_functionE"
enum {
    NODE_ARGUMENT = 2,
};

struct lister {
    struct type_dialect dialect;
    struct array schemas;
    struct array *operators;
};

static void lister_free(struct lister *lister)
{
    array_free(&lister->schemas);
}

/* Gives NULL parameters if the place of one is unknown. */
static tpk_error *describe_parameters(const struct lister *lister,
                                      const struct signature *signature,
                                      const struct declaration *declaration, const char *results,
                                      struct operator_parameter **ret)
{
    struct arena *arena = lister->dialect.arena;
    if (!(*ret = ARENA_NEW(arena, struct operator_parameter, signature->count)))
        return error_no_memory();
    for (size_t i = 0; i < signature->count && *ret; i++) {
        const char *declared = declaration->parameters[i].type;
        const struct parameter_type *type;
        bool is_written = strchr(declared, '!');
        TRY(parameter_type_named(lister->dialect, arena_copy(arena, signature->parameters[i]),
                                 &type));
        (*ret)[i] = (struct operator_parameter){
            .name = arena_copy(arena, declaration->parameters[i].name),
            .has_arrays = starts_with(declared, "Tensor"),
            .has_reals = starts_with(declared, "float") ||
                         (starts_with(declared, "Scalar") && !starts_with(declared, "ScalarType")),
            .is_written = is_written,
            .is_read = !is_written || !(strchr(results, '!') ||
                                        starts_with(declaration->parameters[i].name, "out")),
            .type = type,
        };
        *ret = shape_is_placeable(type->shape) ? *ret : NULL;
    }
    return NULL;
}

/* A result with an annotation, as in `Tensor(a)`, is a view of a parameter, or that parameter. */
static bool has_new_tensor(const char *results)
{
    for (const char *at = results; (at = strstr(at, "Tensor")); at++)
        if (at[strlen("Tensor")] != '(')
            return true;
    return false;
}

static tpk_error *add_operator(struct lister *lister, const char *symbol, uint64_t address)
{
    AUTO_ARENA scratch = {0};
    struct arena *arena = lister->dialect.arena;
    struct signature signature = {0};
    struct declaration declaration;
    struct operator_parameter *parameters;
    const struct parameter_type *result = NULL;
    const char *demangled = demangle(symbol, &scratch), *schema, *spelling;
    if (demangled)
        TRY(error_drop_unless_fatal(signature_parse(demangled, &scratch, &signature)));
    if (!signature.name || !ends_with(signature.name, "::call") ||
        !schemas_find(&lister->schemas, &signature, &scratch, &declaration, &schema) ||
        !(spelling = demangled_spelling(declaration.result, &scratch)))
        return arena_check(&scratch);
    const char *results = strstr(schema, ") -> ");
    if (!has_new_tensor(results) && !strchr(schema, '!'))
        return NULL;
    if (strcmp(spelling, "void") != 0)
        TRY(parameter_type_named(lister->dialect, arena_copy(arena, spelling), &result));
    TRY(describe_parameters(lister, &signature, &declaration, results, &parameters));
    struct operator_info info = {
        .address = address,
        .name = printable(arena,
                          arena_printf(&scratch, "aten::%.*s", (int)strcspn(schema, "("), schema)),
        .parameters = parameters,
        .count = signature.count,
        .has_return_slot = result && is_returned_in_memory(result->shape),
        .result = has_new_tensor(results) ? result : NULL,
    };
    if (!parameters || (result && !shape_is_placeable(result->shape)) ||
        !torch_add_traits(&info, parameters, &scratch))
        return NULL;
    TRY(arena_check(&scratch));
    return array_append(lister->operators, &info, 1, sizeof(info));
}

static tpk_error *add_exported(struct lister *lister, const struct elf_file *file, uint64_t bias)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *section = elf_file_section(file, ".dynsym", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (!name || symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        if (starts_with(name, NODE_RUNNER))
            TRY(ARRAY_PUSH(lister->operators, struct operator_info, symbol.st_value + bias,
                           "evaluate_function", .kind = OPERATOR_RUNS_NODE));
        else if (starts_with(name, OPS_PREFIX) && strstr(name, "4callE"))
            TRY(add_operator(lister, name, symbol.st_value + bias));
    }
    return NULL;
}

static bool is_operator_with(const char *symbol, const char *infix)
{
    return starts_with(symbol, OPS_PREFIX) && strstr(symbol, infix);
}

static tpk_error *list(const struct reader *reader, struct array *operators)
{
    const struct module *module;
    AUTO_ELF checked = ELF_FILE_CLOSED;
    AUTO_ELF file = ELF_FILE_CLOSED;
    uint64_t bias;
    TRY(target_module_named(reader->target, LIBRARY, &module));
    if (!module)
        return error_mark_missing_object(error_new(TPK_NOT_FOUND, "PyTorch is not loaded"));
    TRY(module_open(reader->target, module, &checked, &bias));
    TRY(elf_file_open(&file, module->file, ELF_C_READ_MMAP));
    if (file.header.e_machine != EM_X86_64)
        return error_new(TPK_INVALID, "operators can be traced only on x86-64");
    if (elf_file_needs(&file, "libc++"))
        return error_new(TPK_INVALID,
                         "this PyTorch is built with libc++, whose types are not known");
    CLEANUP(lister_free)
    struct lister lister = {
        {reader->arena,
         elf_file_match_symbol(&file, is_operator_with, "St8optional", &(struct tpk_symbol){0})},
        .operators = operators};
    TRY(schemas_read(&file, &lister.schemas));
    TRY(add_exported(&lister, &file, bias));
    if (operators->count < 2)
        return error_new(TPK_NOT_FOUND, "%s exports no operators", module->path);
    return arena_check(reader->arena);
}

static tpk_error *read_argument(const struct reader *reader, const struct operator_info *info,
                                struct argument_cursor cursor, size_t index, struct object *ret)
{
    struct decoder *decoder;
    struct passed_value value;
    const struct parameter_type *type = info->parameters[index].type;
    TRY(torch_decoder(reader, &decoder));
    cursor.integers_used = info->has_return_slot;
    for (size_t i = 0; i < index; i++)
        place_next_argument(&cursor,
                            ((const struct parameter_type *)info->parameters[i].type)->shape);
    TRY(next_argument(&cursor, reader->target, type->shape, &(const char *){NULL}, &value));
    return parameter_read(decoder, type, value, ret);
}

static tpk_error *read_result(const struct reader *reader, const struct operator_info *info,
                              struct argument_cursor cursor, struct object *ret)
{
    struct decoder *decoder;
    TRY(torch_decoder(reader, &decoder));
    return parameter_read(decoder, info->result, value_in_memory(cursor.integers[0]), ret);
}

static uint64_t running_node(struct argument_cursor cursor)
{
    return cursor.integers[NODE_ARGUMENT];
}

static tpk_error *identify(const struct reader *reader, const tpk_tensor *tensor,
                           struct array_identity *ret)
{
    const struct torch_tensor *torch = as_torch(tensor);
    struct decoder *decoder;
    struct record storage;
    bool has_no_data = (torch->device && starts_with(torch->device, "meta")) ||
                       (torch->kind && strcmp(torch->kind, "fake") == 0),
         is_elsewhere = !has_no_data && torch->device && !starts_with(torch->device, "cpu");
    *ret = (struct array_identity){.address = torch->impl,
                                   .base = torch->view_base,
                                   .requires_grad = torch->requires_grad,
                                   .device = is_elsewhere ? torch->device : NULL,
                                   .has_no_data = has_no_data};
    if (!torch->storage)
        return NULL;
    TRY(torch_decoder(reader, &decoder));
    TRY(torch_read_storage(decoder, torch->storage, NULL, &storage));
    /* Either address alone is soon used again. */
    ret->storage = (torch->storage << 20 ^ record_unsigned(&storage, STORAGE_DATA)) | 1;
    ret->storage_bytes = record_unsigned(&storage, STORAGE_BYTES);
    return NULL;
}

const struct operator_source torch_operators = {
    .library = LIBRARY,
    .python_package = "torch",
    .list = list,
    .read_argument = read_argument,
    .read_result = read_result,
    .running_node = running_node,
    .is_masked = torch_is_masked,
    .identify = identify,
};
