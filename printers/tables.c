/* Prints the library's tables of commands and frameworks as Python, at build time. gdb registers
 * them at its start, when the library itself is not loaded yet. JSON's strings and lists are
 * Python's too. */
#include <stdio.h>
#include <stdlib.h>

#include "commands/command.h"

static void add_strings(struct json *json, const char *const *strings)
{
    for (; strings && *strings; strings++)
        json_put_string(json, NULL, *strings);
}

static void add_help(struct text *out, const char *variable, bool of_functions)
{
    struct json json = {.out = out};
    text_printf(out, "%s = ", variable);
    json_begin_object(&json, NULL);
    for (const struct command *const *command = command_table; *command; command++) {
        AUTO_TEXT help = {0};
        add_command_help(&help, *command, true);
        if (command_is_function(*command) == of_functions)
            json_put_string(&json, (*command)->gdb_name, text_string(&help));
        out->failed |= help.failed;
    }
    json_end_object(&json);
    text_add(out, "\n");
}

static void add_frameworks(struct text *out)
{
    struct json prefixes = {.out = out}, printers = {.out = out};
    text_add(out, "TYPE_PREFIXES = ");
    json_begin_array(&prefixes, NULL);
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        add_strings(&prefixes, frameworks[i]->type_prefixes);
    json_end_array(&prefixes);
    text_add(out, "\nSUBPRINTERS = ");
    json_begin_array(&printers, NULL);
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        add_strings(&printers, frameworks[i]->printers
                                   ? frameworks[i]->printers
                                   : (const char *const[]){frameworks[i]->name, NULL});
    json_end_array(&printers);
}

int main(void)
{
    AUTO_TEXT out = {0};
    add_help(&out, "COMMANDS", false);
    add_help(&out, "FUNCTIONS", true);
    add_frameworks(&out);
    return !out.failed && puts(text_string(&out)) >= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
