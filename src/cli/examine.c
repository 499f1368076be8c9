/* tensorpeek list, which, print, stats and save */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/debuggee.h"
#include "cli/process.h"
#include "private.h"

struct invocation {
    struct debuggee debuggee;
    struct tpk_filter filter;
    struct tpk_scan scan;
    struct tpk_print_options print;
    char **operands;
    struct tpk_node node;
    int is_partial;
    char *answer;
};

static void invocation_end(struct invocation *invocation)
{
    debuggee_close(&invocation->debuggee);
    tpk_text_free(invocation->answer);
}

static tpk_error *take_option(struct invocation *invocation, int option)
{
    uint64_t number = 0;
    if (strchr("plP", option))
        TRY(parse_number(optarg, INT_MAX, "a number in range", &number));
    switch (option) {
    case 'p':
        invocation->debuggee.pid = (int)number;
        break;
    case 'c':
        invocation->debuggee.core = optarg;
        break;
    case 's':
        invocation->debuggee.sysroot = optarg;
        break;
    case 'j':
        invocation->scan.json = true;
        break;
    case 'm':
        invocation->filter.min_size = optarg;
        break;
    case 'M':
        invocation->filter.max_size = optarg;
        break;
    case 't':
        invocation->filter.dtype = optarg;
        break;
    case 'd':
        invocation->filter.device = optarg;
        break;
    case 'n':
        invocation->filter.nan = true;
        break;
    case 'l':
        invocation->filter.limit = (int64_t)number;
        break;
    case 'f':
        invocation->print.threshold = INT64_MAX;
        break;
    case 'P':
        invocation->print.precision = (int64_t)number;
        break;
    }
    return NULL;
}

/* `own` are the letters of the options that this command has beside the common ones. */
static tpk_error *parse(int argc, char **argv, const char *own, int operands,
                        struct invocation *invocation)
{
    static const struct option options[] = {
        {"pid", required_argument, NULL, 'p'},
        {"core", required_argument, NULL, 'c'},
        {"sysroot", required_argument, NULL, 's'},
        {"json", no_argument, NULL, 'j'},
        {"min-size", required_argument, NULL, 'm'},
        {"max-size", required_argument, NULL, 'M'},
        {"dtype", required_argument, NULL, 't'},
        {"device", required_argument, NULL, 'd'},
        {"nan", no_argument, NULL, 'n'},
        {"limit", required_argument, NULL, 'l'},
        {"full", no_argument, NULL, 'f'},
        {"precision", required_argument, NULL, 'P'},
        {0},
    };
    *invocation = (struct invocation){.filter.limit = -1, .print = TPK_PRINT_DEFAULTS};
    for (int option, index = 0; (option = next_option(argc, argv, options, &index)) != -1;) {
        if (option == ':' || option == '?')
            return bad_option(option, argv);
        if (!strchr("pcsj", option) && !strchr(own, option))
            return usage_error("bad option '--%s'; see `tensorpeek help %s`", options[index].name,
                               argv[0]);
        TRY(take_option(invocation, option));
    }
    if (!invocation->debuggee.pid == !invocation->debuggee.core)
        return usage_error("give either --pid N or --core FILE");
    if (argc - optind != operands)
        return usage_error("too %s arguments; see `tensorpeek help %s`",
                           argc - optind < operands ? "few" : "many", argv[0]);
    invocation->operands = argv + optind;
    return NULL;
}

static tpk_error *begin(struct invocation *invocation, bool for_census)
{
    catch_interruptions();
    TRY(debuggee_open(&invocation->debuggee));
    TRY(tpk_private_prepare(invocation->debuggee.session, for_census));
    return debuggee_stop(&invocation->debuggee);
}

/* "[0, 2:5][1]" as tensor_slice takes it. */
static tpk_error *parse_slices(const char *text, struct arena *arena, const char **ret)
{
    AUTO_TEXT slices = {0};
    if (!*text)
        return NULL;
    for (text++; text[1]; text++) {
        bool between = starts_with(text, "][");
        if (*text == ' ' && !strchr("[,: ", text[-1]) && !strchr("],:", text[strspn(text, " ")]))
            return usage_error("a comma is missing before '%s'", text + 1);
        text_add_bytes(&slices, between ? ";" : text, *text != ' ');
        text += between;
        if (!text[1])
            break;
    }
    *ret = text_move(&slices, arena);
    return arena_check(arena);
}

/* Finds the tensor that the first operand names, in the stopped process. */
static tpk_error *begin_with_tensor(struct invocation *invocation, struct arena *arena)
{
    const char *operand = invocation->operands[0];
    size_t length = strlen(operand);
    /* A name may have brackets of its own, but does not end in one. */
    for (const char *open;
         length && operand[length - 1] == ']' && (open = memrchr(operand, '[', length));)
        length = (size_t)(open - operand);
    const char *name = arena_printf(arena, "%.*s", (int)length, operand);
    struct tpk_node *node = &invocation->node;
    TRY(parse_slices(operand + length, arena, &node->slice));
    bool is_name = name[strspn(name, "0123456789")] && !starts_with(lower_case(arena, name), "0x");
    node->root = TPK_ROOT_ADDRESS;
    if (!is_name)
        TRY(parse_number(name, UINT64_MAX, "an address", &node->address));
    TRY(begin(invocation, is_name));
    return is_name ? tpk_private_named(invocation->debuggee.session, name, &node->address) : NULL;
}

/* The process goes on first: our output may be a pipe that nobody reads. */
static tpk_error *finish(struct invocation *invocation)
{
    debuggee_close(&invocation->debuggee);
    if (was_interrupted())
        return error_cancelled();
    release_interruptions();
    puts(invocation->answer);
    return end_with(invocation->is_partial ? STATUS_PARTIAL : STATUS_OK);
}

#define INVOCATION(own, operands)                               \
    CLEANUP(invocation_end) struct invocation invocation = {0}; \
    TRY(parse(argc, argv, own, operands, &invocation))

static tpk_error *list(int argc, char **argv, struct arena *arena)
{
    (void)arena;
    INVOCATION("mMtdnl", 0);
    TRY(begin(&invocation, true));
    TRY(tpk_private_list(invocation.debuggee.session, &invocation.filter, &invocation.scan,
                         &invocation.is_partial, &invocation.answer));
    return finish(&invocation);
}

static tpk_error *which(int argc, char **argv, struct arena *arena)
{
    (void)arena;
    INVOCATION("", 1);
    uint64_t address;
    TRY(parse_number(invocation.operands[0], UINT64_MAX, "an address", &address));
    TRY(begin(&invocation, true));
    TRY(tpk_private_which(invocation.debuggee.session, address, &invocation.scan,
                          &invocation.is_partial, &invocation.answer));
    return finish(&invocation);
}

static tpk_error *print(int argc, char **argv, struct arena *arena)
{
    INVOCATION("fP", 1);
    TRY(begin_with_tensor(&invocation, arena));
    tpk_session *session = invocation.debuggee.session;
    if (invocation.scan.json) {
        TRY(tpk_private_values(session, &invocation.node, &invocation.is_partial,
                               &invocation.answer));
        return finish(&invocation);
    }
    int64_t budget = 16 << 20;
    struct tpk_shown shown;
    invocation.print.scan_budget = &budget;
    TRY(tpk_private_show(session, &invocation.node, TPK_STYLE_FULL, &invocation.print, true,
                         &shown));
    invocation.answer = shown.text;
    invocation.is_partial = shown.lacks_values;
    return finish(&invocation);
}

static tpk_error *stats(int argc, char **argv, struct arena *arena)
{
    INVOCATION("", 1);
    TRY(begin_with_tensor(&invocation, arena));
    TRY(tpk_private_stats(invocation.debuggee.session, &invocation.node, &invocation.scan,
                          &invocation.answer));
    return finish(&invocation);
}

static tpk_error *save(int argc, char **argv, struct arena *arena)
{
    INVOCATION("", 2);
    TRY(begin_with_tensor(&invocation, arena));
    TRY(tpk_private_save(invocation.debuggee.session, &invocation.node, invocation.operands[1],
                         invocation.scan.json ? TPK_SAVED_JSON : TPK_SAVED_SENTENCE,
                         &invocation.answer));
    return finish(&invocation);
}

#define SOURCE "(--pid N | --core FILE)"
#define COMMON_HELP                                                          \
    "  --pid N          a live process, which is stopped while it is read\n" \
    "  --core FILE      a core from the kernel or from gcore\n"              \
    "  --sysroot DIR    look for its libraries and mapped files under DIR\n" \
    "  --json           print one JSON value\n"
#define TENSOR_HELP                                                                            \
    "TENSOR is an address or a name from `tensorpeek list`, or the address of a Tensor or a\n" \
    "PyObject. It may end in slices: 'fc.weight[0, :4]'.\n\n"

const struct command list_command = {
    "list",
    "list the live tensors of a process or a core",
    "usage: tensorpeek list " SOURCE " [OPTIONS]\n\n"
    "Lists every live tensor, largest first, with its name in a module where it has "
    "one.\n\n" COMMON_HELP
    "  --min-size SIZE  only those of at least SIZE bytes, such as 4096 or 1.5M\n"
    "  --max-size SIZE  only those of at most SIZE bytes\n"
    "  --dtype NAME     only those of this dtype, such as float32\n"
    "  --device NAME    only those on this device, such as cpu, cuda or cuda:1\n"
    "  --nan            only those that hold a NaN\n"
    "  --limit N        show the first N; the totals count all\n",
    list,
};

const struct command which_command = {
    "which",
    "find the tensors that a pointer points into",
    "usage: tensorpeek which " SOURCE " [OPTIONS] ADDRESS\n\n"
    "Shows the tensors whose storage holds ADDRESS, with the element's index; or else the "
    "nearest.\n\n" COMMON_HELP,
    which,
};

const struct command print_command = {
    "print",
    "print a tensor",
    "usage: tensorpeek print " SOURCE " [OPTIONS] TENSOR\n\n" TENSOR_HELP COMMON_HELP
    "  --full           elide nothing\n"
    "  --precision N    digits after the point; the default is 4\n",
    print,
};

const struct command stats_command = {
    "stats",
    "count a tensor's NaNs, and give its min, max, mean and std",
    "usage: tensorpeek stats " SOURCE " [OPTIONS] TENSOR\n\n" TENSOR_HELP COMMON_HELP,
    stats,
};

const struct command save_command = {
    "save",
    "write a tensor to a .npy or .safetensors file",
    "usage: tensorpeek save " SOURCE " [OPTIONS] TENSOR FILE\n\n" TENSOR_HELP COMMON_HELP,
    save,
};
