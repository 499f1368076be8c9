/* The options of all commands, in one table for both front ends. */
#pragma once

#include "base/text.h"

enum option_id {
    OPTION_PID,
    OPTION_CORE,
    OPTION_SYSROOT,
    OPTION_JSON,
    OPTION_FULL,
    OPTION_PRECISION,
    OPTION_BITS,
    OPTION_RTOL,
    OPTION_ATOL,
    OPTION_SHAPE,
    OPTION_STRIDES,
    OPTION_ELEMENT_DTYPE,
    OPTION_NAN,
    OPTION_INF,
    OPTION_ALL,
    OPTION_MIN_SIZE,
    OPTION_MAX_SIZE,
    OPTION_DTYPE,
    OPTION_DEVICE,
    OPTION_LIMIT,
    OPTION_FRAME,
    OPTION_TYPES,
    OPTION_LOCALS,
    OPTION_ALL_FRAMES,
    OPTION_ALL_ROWS,
    OPTION_PYTHON_FRAME,
    OPTION_THREAD,
    OPTION_OVER,
    OPTION_SINCE,
    OPTION_OVERFLOW,
    OPTION_SKIP,
    OPTION_KEEP_GOING,
    OPTION_OFF,
    OPTION_COUNT,
};

/* A set of options. */
#define WITH(name) (UINT64_C(1) << OPTION_##name)
/* Those that view bare memory as a tensor. */
#define WITH_RAW_VIEW (WITH(SHAPE) | WITH(STRIDES) | WITH(ELEMENT_DTYPE))
/* Those that say where to look for a Python variable. Every command that takes an EXP has them. */
#define WITH_SCOPE (WITH(PYTHON_FRAME) | WITH(THREAD))
/* Those by which the program is told what to read. */
#define WITH_DEBUGGEE (WITH(PID) | WITH(CORE) | WITH(SYSROOT))

struct option_info {
    const char *name;
    const char *value; /* what its value is called in the help; NULL if it takes none */
    const char *help;
    char letter; /* stands for it even where other options begin with that letter; or 0 */
};

extern const struct option_info option_table[OPTION_COUNT];

/* Finds the option in the set that a word such as "-json" or "--pid=7" names. Unless `whole_name`
 * is set, a beginning that only one option has will do. Returns OPTION_COUNT if there is none. */
enum option_id option_named(const char *word, uint64_t set, bool whole_name);

/* Adds a line of help for each option in the set, each after a newline. */
void add_options_help(struct text *out, uint64_t set, const char *dashes);
/* Adds a line for each option in the set that begins with the word, with as many dashes as that. */
void add_option_completions(struct text *out, uint64_t set, const char *word);
