/* What the subcommands' parsers share. */
#include <errno.h>
#include <stdlib.h>

#include "cli/cli.h"

int next_option(int argc, char **argv, const struct option *options, int *index)
{
    return getopt_long_only(argc, argv, ":", options, index);
}

tpk_error *bad_option(int option, char **argv)
{
    return usage_error(option == ':' ? "%s needs a value; see `tensorpeek help %s`"
                                     : "bad option '%s'; see `tensorpeek help %s`",
                       argv[optind - 1], argv[0]);
}

tpk_error *parse_number(const char *text, uint64_t most, const char *what, uint64_t *ret)
{
    char *end;
    errno = 0;
    *ret = strtoull(text, &end, starts_with(text, "0x") || starts_with(text, "0X") ? 16 : 10);
    if (text[0] < '0' || text[0] > '9' || *end || errno || *ret > most)
        return usage_error("'%s' is not %s", text, what);
    return NULL;
}
