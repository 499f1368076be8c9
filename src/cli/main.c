#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

static const struct command *const commands[] = {&gdb_command,   &setup_command, &doctor_command,
                                                 &list_command,  &which_command, &print_command,
                                                 &stats_command, &save_command,  &layout_command};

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
    for (size_t i = 0; i < COUNT(commands); i++)
        fprintf(stream, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`tensorpeek help COMMAND` tells more; `tensorpeek --version` gives the release.\n",
          stream);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static tpk_error *dispatch(int argc, char **argv)
{
    if (strcmp(argv[0], "--version") == 0) {
        printf("tensorpeek %s\n", tpk_version());
        return NULL;
    }
    bool help = strcmp(argv[0], "help") == 0 || asks_for_help(argv[0]);
    if (help && argc == 1) {
        print_usage(stdout);
        return NULL;
    }
    const struct command *command = find_command(argv[help]);
    if (!command)
        return usage_error("no command '%s'; try `tensorpeek help`", argv[help]);
    if (help || (asks_for_help(argv[argc - 1]) && (argc == 2 || command != &gdb_command))) {
        fputs(command->help, stdout);
        return NULL;
    }
    AUTO_ARENA arena = {0};
    return command->run(argc, argv, &arena);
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
