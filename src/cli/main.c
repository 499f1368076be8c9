/* The tensorpeek program: finds the command, and turns its outcome into an exit status. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/process.h"
#include "commands/command.h"

static tpk_error *complete(int argc, char **argv, struct arena *arena);

static const struct subcommand complete_command = {
    "complete",
    "Complete a command line, for bash.",
    "usage: complete -o default -C 'tensorpeek complete' tensorpeek\n\n"
    "Put that line in ~/.bashrc, and Tab completes commands and their options.\n",
    complete,
};

static const struct subcommand *const subcommands[] = {
    &catch_command,  &job_command,    &gdb_command,        &setup_command,
    &doctor_command, &layout_command, &debug_info_command, &complete_command};

static enum exit_status answer_status;

tpk_error *end_with(enum exit_status status)
{
    answer_status = status;
    return NULL;
}

static void print_usage(FILE *stream)
{
    fputs("usage: tensorpeek COMMAND [ARGUMENTS]\n\nShows the tensors of a process or a core, in "
          "gdb or without it.\n\n",
          stream);
    for (const struct command *const *command = command_table; *command; command++)
        if ((*command)->program_name)
            fprintf(stream, "  %-10s %s\n", (*command)->program_name, (*command)->summary);
    fputs("\n", stream);
    for (size_t i = 0; i < COUNT(subcommands); i++)
        fprintf(stream, "  %-10s %s\n", subcommands[i]->name, subcommands[i]->summary);
    fputs("\n`tensorpeek help COMMAND` tells more; `tensorpeek --version` gives the release.\n",
          stream);
}

static const struct subcommand *subcommand_named(const char *name)
{
    for (size_t i = 0; i < COUNT(subcommands); i++)
        if (strcmp(subcommands[i]->name, name) == 0)
            return subcommands[i];
    return NULL;
}

/* bash gives the program's name, the word to complete and the one before it as arguments, and the
 * whole line in $COMP_LINE. */
static tpk_error *complete(int argc, char **argv, struct arena *arena)
{
    if (argc != 4 || !setting("COMP_LINE"))
        return usage_error("only bash runs this; see `tensorpeek help complete`");
    const char *word = argv[2];
    struct pieces line = split_words(arena, setting("COMP_LINE"));
    AUTO_TEXT out = {0};
    if (strcmp(argv[3], argv[1]) == 0 || strcmp(argv[3], "help") == 0) {
        for (const struct command *const *command = command_table; *command; command++)
            if ((*command)->program_name && starts_with((*command)->program_name, word))
                text_printf(&out, "%s\n", (*command)->program_name);
        for (size_t i = 0; i < COUNT(subcommands); i++)
            if (starts_with(subcommands[i]->name, word))
                text_printf(&out, "%s\n", subcommands[i]->name);
    } else if (line.count > 1 && command_named(line.items[1], false)) {
        add_option_completions(&out, command_options(command_named(line.items[1], false), false),
                               strcmp(word, "-") == 0 ? "--" : word);
    }
    fputs(text_string(&out), stdout);
    return text_check(&out);
}

static tpk_error *print_help(const struct command *command)
{
    AUTO_TEXT help = {0};
    add_command_help(&help, command, false);
    puts(text_string(&help));
    return text_check(&help);
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-help") == 0 || strcmp(word, "-h") == 0;
}

static tpk_error *dispatch(int argc, char **argv)
{
    if (strcmp(argv[0], "--version") == 0 || strcmp(argv[0], "-version") == 0) {
        printf("tensorpeek %s\n", tpk_version());
        return NULL;
    }
    bool help = strcmp(argv[0], "help") == 0 || asks_for_help(argv[0]);
    if (help && argc == 1) {
        print_usage(stdout);
        return NULL;
    }
    const char *name = argv[help ? 1 : 0];
    const struct command *command = command_named(name, false);
    const struct subcommand *subcommand = subcommand_named(name);
    AUTO_ARENA arena = {0};
    if (!command && !subcommand && command_named(arena_printf(&arena, "tensor %s", name), true))
        return usage_error("%s needs a debugger: it is `tensor %s` in `tensorpeek gdb`", name,
                           name);
    if (!command && !subcommand)
        return usage_error("no command '%s'; try `tensorpeek help`", name);
    /* These pass their arguments on, or get them from bash. */
    bool has_own_options = subcommand != &gdb_command && subcommand != &complete_command &&
                           subcommand != &catch_command;
    help |= asks_for_help(argv[argc - 1]) && (argc == 2 || has_own_options);
    if (command)
        return help ? print_help(command) : examine(command, argc, argv);
    if (help) {
        fputs(subcommand->help, stdout);
        return NULL;
    }
    return subcommand->run(argc, argv, &arena);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_USAGE;
    }
    tpk_error *error = dispatch(argc - 1, argv + 1);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        error = error_from_errno("cannot write the output");
    if (!error)
        return (int)answer_status;
    fprintf(stderr, "tensorpeek: %s\n", tpk_error_message(error));
    enum tpk_code code = tpk_error_code(error);
    tpk_error_free(error);
    if (code == TPK_CANCELLED)
        return STATUS_INTERRUPTED;
    return code == TPK_INVALID ? STATUS_USAGE : STATUS_FAILED;
}
