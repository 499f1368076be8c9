/* The three commands of PyTorch's own pytorch-gdb.py, with their names and their output. */
#include <string.h>

#include "commands/command.h"
#include "format/describe.h"
#include "object/show.h"

static tpk_error *compute_tensor(struct run *run, void *result)
{
    struct object *object = result;
    *object = tensor_object(NULL);
    TRY(run_tensor(run, 0, &object->tensor));
    run_add_caveats_of(run, object->tensor, false);
    return NULL;
}

static tpk_error *add_tensor_repr(struct run *run, const void *result, struct text *out)
{
    struct tpk_print_options options;
    TRY(print_options_settle(&run->settings.repr, &options));
    text_printf(out, "Python-level repr of %s:\n", run->invocation->tensors[0].text);
    return describe_tensor(((const struct object *)result)->tensor, TPK_STYLE_REPR, &options, out);
}

static tpk_error *is_not(const struct run *run, const char *what)
{
    return error_new(TPK_INVALID, "%s is not %s", run->invocation->tensors[0].text, what);
}

static tpk_error *compute_int_array(struct run *run, void *result)
{
    struct object *object = result;
    TRY(run_object(run, 0, object));
    return object->is_plain && strcmp(object->brackets, "[]") == 0 ? NULL
                                                                   : is_not(run, "an IntArrayRef");
}

static tpk_error *compute_key_set(struct run *run, void *result)
{
    struct object *object = result;
    TRY(run_object(run, 0, object));
    return object->type_name && strcmp(object->type_name, "c10::DispatchKeySet") == 0
               ? NULL
               : is_not(run, "a DispatchKeySet");
}

static tpk_error *add_object(struct run *run, const void *result, struct text *out)
{
    (void)run;
    return show_object(result, TPK_STYLE_FULL, &(struct tpk_print_options)TPK_PRINT_DEFAULTS, out,
                       NULL);
}

const struct command tensor_repr_command = {
    .gdb_name = "torch-tensor-repr",
    .summary = "Print a tensor as Python's repr() would.",
    .operands = "EXP",
    .help = "\n\"set tensor\" stands in for torch.set_printoptions.",
    .pattern = ONE_TENSOR,
    .result_size = sizeof(struct object),
    .compute = compute_tensor,
    .add_text = add_tensor_repr,
};

const struct command int_array_repr_command = {
    .gdb_name = "torch-int-array-ref-repr",
    .summary = "Print an IntArrayRef as a Python list.",
    .operands = "EXP",
    .pattern = ONE_TENSOR,
    .result_size = sizeof(struct object),
    .compute = compute_int_array,
    .add_text = add_object,
};

const struct command key_set_repr_command = {
    .gdb_name = "torch-dispatch-keyset-repr",
    .summary = "Print a DispatchKeySet by the names of its keys.",
    .operands = "EXP",
    .pattern = ONE_TENSOR,
    .result_size = sizeof(struct object),
    .compute = compute_key_set,
    .add_text = add_object,
};
