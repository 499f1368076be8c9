/* PyTorch as a framework. Its work is done in the subfolders:
 *
 *   build/      which build of PyTorch the debuggee has, and the layouts of its structs
 *   tensor/     from the address of a TensorImpl to a tensor
 *   types/      the C++ types that travel with tensors, such as IValue and torch::nn::Module
 *   autograd/   the nodes of the autograd graph, and the tensors that they have saved
 *   call/       the arguments of a function that has no debug info
 *   operators/  the names and types of its operators' parameters, for the debug info that we write
 *   heap/       finding every live tensor, and the modules that name them */
#include <inttypes.h>
#include <stdlib.h>

#include "frameworks/framework.h"
#include "frameworks/torch/autograd/nodes.h"
#include "frameworks/torch/call/arguments.h"
#include "frameworks/torch/call/parameter_types.h"
#include "frameworks/torch/call/traced.h"
#include "frameworks/torch/heap/tensors.h"
#include "frameworks/torch/tensor/methods.h"
#include "frameworks/torch/tensor/open.h"
#include "frameworks/torch/types/handles.h"

tpk_error *torch_decoder(const struct reader *reader, struct decoder **ret)
{
    struct torch_build *build = reader->own->details;
    if (!build) {
        build = reader->own->details = malloc(sizeof(*build));
        if (!build)
            return error_no_memory();
        *build = (struct torch_build){.target = reader->target, .paths = reader->paths};
    }
    struct {
        struct decoder decoder;
        struct reader reader;
    } *kept = arena_array(reader->arena, 1, sizeof(*kept));
    if (!kept)
        return error_no_memory();
    kept->reader = *reader;
    kept->decoder = (struct decoder){build, reader->target, &build->layout, reader->arena,
                                     .reader = &kept->reader};
    *ret = &kept->decoder;
    return NULL;
}

/* Declares a decoder for the function's reader. */
#define DECODER(name)       \
    struct decoder *(name); \
    TRY(torch_decoder(reader, &(name)))

static void free_build(void *details)
{
    torch_build_reset(details);
    free(details);
}

static bool build_has_gaps(const void *details)
{
    const struct torch_build *build = details;
    return build->arena.failed || build->layout.arena.failed;
}

static tpk_error *prepare(const struct reader *reader)
{
    DECODER(decoder);
    TRY(torch_need(decoder->build, PART_AUTOGRAD));
    return torch_need(decoder->build, PART_PYTHON);
}

static tpk_error *loaded_library(const struct reader *reader, const char **ret)
{
    DECODER(decoder);
    tpk_error *error = torch_identify(decoder->build);
    *ret = error ? NULL : decoder->build->install.library;
    return error && error_is_missing_object(error) ? error_drop_unless_fatal(error) : error;
}

static unsigned missed_parts(const void *details)
{
    const struct torch_build *build = details;
    return build->worth_probing;
}

static tpk_error *read_value(const struct reader *reader, struct lent value, struct object *ret)
{
    DECODER(decoder);
    return (is_tensor_handle(value.name) ? read_tensor_handle : companion_read)(decoder, value,
                                                                                ret);
}

static bool knows(const char *type_name)
{
    return is_tensor_handle(type_name) || companion_is_known(type_name);
}

static const char *printer_of(const char *type_name)
{
    if (!is_tensor_handle(type_name))
        return companion_printer(type_name);
    /* A Tensor's one member is an intrusive_ptr, so that must be raw when the Tensor is. */
    return starts_with(type_name, "c10::intrusive_ptr<") ? "at::Tensor" : "wrappers";
}

/* A Tensor* or a TensorImpl* is known by its RTTI alone, with no layout. */
static tpk_error *read_at(const struct reader *reader, uint64_t address, struct object *ret)
{
    uint64_t impl = 0;
    TRY(error_drop_unless_fatal(torch_find_cxx_impl(reader->target, address, &impl)));
    if (!impl)
        return error_new(TPK_NOT_FOUND, "no C++ tensor at 0x%" PRIx64, address);
    DECODER(decoder);
    return read_impl(decoder, impl, ret);
}

/* In a live process without PyTorch, names the class of a Python object. Otherwise the cause would
 * be the missing PyTorch, which a user of NumPy does not miss. */
static tpk_error *refuse_if_not_loaded(const struct reader *reader, uint64_t address)
{
    const struct module *c10 = NULL;
    const struct python_types *types = &reader->python->types;
    const char *name = NULL;
    uint64_t type = 0;
    TRY(target_module_named(reader->target, "libc10", &c10));
    if (c10 || reader->target->core)
        return NULL;
    tpk_error *error = python_need(reader->python);
    error = error ? error : python_type_of(types, address, &type);
    TRY(error_drop_unless_fatal(error ? error
                                      : python_type_name(types, type, reader->arena, &name)));
    return name ? error_new(TPK_INVALID, "the Python object at 0x%" PRIx64 " is a %s, not an array",
                            address, name)
                : NULL;
}

static tpk_error *read_at_last(const struct reader *reader, uint64_t address, struct object *ret)
{
    uint64_t impl = 0;
    DECODER(decoder);
    TRY(refuse_if_not_loaded(reader, address));
    TRY(torch_find_impl(decoder, address, &impl));
    return read_impl(decoder, impl, ret);
}

static tpk_error *gradient(const struct reader *reader, const tpk_tensor *tensor,
                           const tpk_tensor **ret)
{
    const struct torch_tensor *torch = as_torch(tensor);
    if (torch->autograd_problem)
        return error_new(TPK_INVALID, "%s", torch->autograd_problem);
    if (!torch->grad || tensor->is_slice)
        return NULL;
    struct torch_tensor *grad;
    DECODER(decoder);
    TRY(torch_decode(decoder, torch->grad, &grad));
    *ret = &grad->base;
    return NULL;
}

static tpk_error *call_method(const struct reader *reader, const tpk_tensor *tensor,
                              const char *method, const int64_t *argument, uint64_t result[2])
{
    DECODER(decoder);
    return torch_call_method(decoder, tensor, method, argument, result);
}

static tpk_error *read_arguments(const struct reader *reader, const struct call *call,
                                 struct call_readings *ret)
{
    DECODER(decoder);
    return torch_read_arguments(decoder, call, ret);
}

static tpk_error *read_parameter(const struct reader *reader, const char *type_name,
                                 uint64_t address, struct object *ret)
{
    const struct parameter_type *type;
    DECODER(decoder);
    TRY(torch_need(decoder->build, PART_CORE));
    TRY(parameter_type_named(dialect_of(decoder), arena_copy(reader->arena, type_name), &type));
    return parameter_read(decoder, type, value_in_memory(address), ret);
}

static tpk_error *array_behind(const struct reader *reader, uint64_t word, uint64_t *ret)
{
    uint64_t impl = 0;
    TRY(error_drop_unless_fatal(torch_find_cxx_impl(reader->target, word, &impl)));
    if (!impl)
        return NULL;
    DECODER(decoder);
    /* This also fails for the undefined tensor, which has no references. */
    tpk_error *error = torch_read_impl(decoder, impl, &(struct record){0});
    if (error && tpk_error_code(error) == TPK_NO_LAYOUT)
        return error;
    *ret = error ? 0 : impl;
    return error_drop_unless_fatal(error);
}

const struct framework torch_framework = {
    .name = "torch",
    .title = "PyTorch",
    .printers = (const char *const[]){"at::Tensor", "wrappers", "lists", "values", "accessors",
                                      "iterators", "autograd", "modules", NULL},
    .type_prefixes = (const char *const[]){"at::", "c10::", "torch::", "caffe2::", NULL},
    .library_prefixes = (const char *const[]){"libtorch", "libc10", NULL},
    .tensor_type = "at::Tensor",
    .knows = knows,
    .printer_of = printer_of,
    .read = read_value,
    .read_at = read_at,
    .read_at_last = read_at_last,
    .gradient = gradient,
    .call_method = call_method,
    .read_arguments = read_arguments,
    .read_parameter = read_parameter,
    .array_behind = array_behind,
    .arrays = &torch_tensors,
    .operators = &torch_operators,
    .graph = &torch_graph,
    .probe = &torch_recipe,
    .loaded_library = loaded_library,
    .missed_parts = missed_parts,
    .prepare = prepare,
    .free_details = free_build,
    .details_have_gaps = build_has_gaps,
};
