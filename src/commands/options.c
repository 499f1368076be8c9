#include "commands/options.h"

#include <string.h>

enum {
    HELP_COLUMN = 19,
};

const struct option_info option_table[OPTION_COUNT] = {
    [OPTION_PID] = {"pid", "N", "a live process, which is stopped while it is read", 'p'},
    [OPTION_CORE] = {"core", "FILE", "a core from the kernel or from gcore", 'c'},
    [OPTION_SYSROOT] = {"sysroot", "DIR", "look for its libraries and mapped files under DIR", 's'},
    [OPTION_JSON] = {"json", NULL, "print one JSON value", 0},
    [OPTION_FULL] = {"full", NULL, "leave out no values", 'f'},
    [OPTION_PRECISION] = {"precision", "N", "digits after the point", 0},
    [OPTION_BITS] = {"bits", NULL, "show each element's raw bits, in hexadecimal", 0},
    [OPTION_RTOL] = {"rtol", "R", "the relative tolerance; the default is 1e-5", 0},
    [OPTION_ATOL] = {"atol", "A", "the absolute tolerance; the default is 1e-8", 0},
    [OPTION_SHAPE] = {"shape", "2,3", "view the pointer EXP as a tensor of this shape", 0},
    [OPTION_STRIDES] = {"strides", "3,1", "with these strides, which count elements", 0},
    [OPTION_ELEMENT_DTYPE] = {"dtype", "NAME", "and of this dtype, if it is not the pointer's", 0},
    [OPTION_NAN] = {"nan", NULL, "only those that hold a NaN", 0},
    [OPTION_INF] = {"inf", NULL, "only those that hold an infinity; with -nan, either", 0},
    [OPTION_ALL] = {"all", NULL, "also other libraries' arrays, such as NumPy's", 0},
    [OPTION_MIN_SIZE] = {"min-size", "SIZE", "only those of at least SIZE bytes, such as 1.5M", 0},
    [OPTION_MAX_SIZE] = {"max-size", "SIZE", "only those of at most SIZE bytes", 0},
    [OPTION_DTYPE] = {"dtype", "NAME", "only those of this dtype, such as float32 or bf16", 0},
    [OPTION_DEVICE] = {"device", "NAME", "only those on this device, such as cpu or cuda:1", 0},
    [OPTION_LIMIT] = {"limit", "N", "show the first N; the totals count all", 0},
    [OPTION_FRAME] = {"frame", NULL, "only name the frames other than the selected one", 0},
    [OPTION_TYPES] = {"types", NULL, "give gdb all of PyTorch's types instead", 0},
    [OPTION_LOCALS] = {"locals", NULL, "also show each frame's arguments and variables", 0},
    [OPTION_ALL_FRAMES] = {"full", NULL, "leave out no frames of a deep recursion", 0},
    [OPTION_ALL_ROWS] = {"full", NULL, "leave out no rows", 0},
    [OPTION_PYTHON_FRAME] = {"frame", "F", "the Python frame of this number or function", 0},
    [OPTION_THREAD] = {"thread", "T", "the Python thread of this number or name", 0},
    [OPTION_OVER] = {"over", "SECONDS", "show what grows in this time; only with --pid", 0},
    [OPTION_SINCE] = {"since", "FILE", "show what has grown since this answer from -json", 0},
    [OPTION_OVERFLOW] = {"inf", NULL, "also stop at an overflow or a division by zero", 0},
    [OPTION_SKIP] = {"skip", "LIST", "pass over these operators, nodes or FILE:LINE, with commas",
                     0},
    [OPTION_KEEP_GOING] = {"keep-going", NULL,
                           "do not stop; report each once, and sum up at the end", 0},
    [OPTION_OFF] = {"off", NULL, "end the tracing, and sum up", 0},
};

static size_t count_dashes(const char *word)
{
    return word[0] != '-' ? 0 : word[1] != '-' ? 1 : 2;
}

enum option_id option_named(const char *word, uint64_t set, bool whole_name)
{
    const char *name = word + count_dashes(word);
    size_t length = strcspn(name, "="), matches = 0;
    enum option_id found = OPTION_COUNT;
    for (enum option_id id = 0; id < OPTION_COUNT && name > word && length > 0; id++) {
        const struct option_info *option = &option_table[id];
        if (!(set & UINT64_C(1) << id) || strncmp(option->name, name, length) != 0)
            continue;
        if (option->name[length] == '\0' || (!whole_name && length == 1 && option->letter))
            return id;
        found = id;
        matches++;
    }
    return matches == 1 && !whole_name ? found : OPTION_COUNT;
}

void add_options_help(struct text *out, uint64_t set, const char *dashes)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_info *option = &option_table[id];
        if (!(set & UINT64_C(1) << id))
            continue;
        size_t start = out->length;
        text_printf(out, "\n  %s%s %s", dashes, option->name, option->value ? option->value : "");
        text_printf(out, "%*s%s", HELP_COLUMN + 1 - (int)(out->length - start), "", option->help);
    }
}

void add_option_completions(struct text *out, uint64_t set, const char *word)
{
    size_t dashes = count_dashes(word);
    for (enum option_id id = 0; id < OPTION_COUNT && dashes; id++)
        if (set & UINT64_C(1) << id && starts_with(option_table[id].name, word + dashes))
            text_printf(out, "%.*s%s\n", (int)dashes, word, option_table[id].name);
}
