/* The table of commands, and the help and the completions that come from it. */
#include <string.h>

#include "commands/command.h"

#define COMMAND(name) extern const struct command name;
#include "commands/commands.def"

/* These two run the tensorpeek program, which the library may not do. */
const struct command doctor_in_gdb_command = {
    .gdb_name = "tensor doctor",
    .summary = "Check the printers, ptrace, cores and PyTorch's layout.",
    .options = WITH(JSON),
};

const struct command probe_command = {
    .gdb_name = "tensor probe",
    .summary = "Work out the struct layouts of the loaded libraries from their headers.",
    .help = "\nThis is for a build that has neither debug info nor a shipped layout. It runs"
            "\nthe C++ compiler ($CXX) here, for a minute or so, and caches the result.",
    .options = WITH(TYPES),
};

const struct command *const command_table[] = {
#define COMMAND(name) &(name),
#include "commands/commands.def"
    NULL,
};

static const char exp_in_gdb[] =
    "\nEXP is any expression that gives a tensor, a reference or pointer to one, or an"
    "\naddress or register that holds a Tensor*, a TensorImpl* or a PyObject*. Or it is"
    "\na Python variable such as self.fc.weight or batch['x'], or a name from"
    "\n\"tensor list\"; double quotes keep gdb from evaluating those first."
    "\nIt may end in Python's slices: x[i, 2:5, ::-1, ...].";
static const char exp_in_program[] =
    "\nEXP is a Python variable such as loss or \"batch['x']\", an address or a name from"
    "\n`tensorpeek list`, or the address of a Tensor or a PyObject. It may end in"
    "\nPython's slices: 'fc.weight[0, :4]'.";
static const char argument_of_function[] =
    "\nX is a tensor, a module or a list of tensors; or, in quotes, an EXP or a name"
    "\nfrom \"tensor list\": \"x[0, 2:]\", \"fc.weight\".";

const struct command *command_named(const char *name, bool in_gdb)
{
    for (const struct command *const *command = command_table; *command; command++) {
        const char *own = in_gdb ? (*command)->gdb_name : (*command)->program_name;
        if (own && strcmp(own, name) == 0)
            return *command;
    }
    return NULL;
}

bool command_is_function(const struct command *command)
{
    return command->pattern == FUNCTION_OF_TENSOR ||
           command->pattern == FUNCTION_OF_TENSOR_AND_INTEGER ||
           command->pattern == FUNCTION_OF_TENSOR_AND_SLICE;
}

static bool takes_tensor(const struct command *command)
{
    return command->pattern == ONE_TENSOR || command->pattern == TWO_TENSORS ||
           command->pattern == TENSOR_AND_WORD || command->pattern == TENSOR_AND_PICTURE ||
           command->pattern == TENSOR_AND_DRAWING;
}

unsigned command_options(const struct command *command, bool in_gdb)
{
    return command->options | (takes_tensor(command) ? WITH_SCOPE : 0) |
           (in_gdb ? 0 : WITH_DEBUGGEE);
}

void add_command_help(struct text *out, const struct command *command, bool in_gdb)
{
    if (command_is_function(command)) {
        text_printf(out, "%s(%s) - %s%s", command->gdb_name, command->operands, command->summary,
                    command->help ? command->help : argument_of_function);
        return;
    }
    unsigned options = command_options(command, in_gdb);
    if (in_gdb)
        text_printf(out, "%s\nUsage: %s", command->summary, command->gdb_name);
    else
        text_printf(out, "usage: tensorpeek %s (--pid N | --core FILE)", command->program_name);
    text_add(out, options ? " [OPTIONS]" : "");
    if (command->operands)
        text_printf(out, " %s", command->operands);
    if (!in_gdb)
        text_printf(out, "\n\n%s", command->summary);
    text_add(out, command->help ? command->help : "");
    if (takes_tensor(command))
        text_add(out, in_gdb ? exp_in_gdb : exp_in_program);
    if (in_gdb && options & WITH(BITS))
        text_add(out, "\nAs in gdb's print, /x, /z, /o, /t, /d or /u first shows the raw bits.");
    text_add(out, options ? "\n" : "");
    add_options_help(out, options, in_gdb ? "-" : "--");
}

tpk_error *tpk_private_complete(const char *name, const char *word, char **ret)
{
    const struct command *command = command_named(name, true);
    AUTO_TEXT out = {0};
    add_option_completions(&out, command ? command->options : 0, word);
    return text_take(&out, ret);
}
