/* The commands, once for both front ends.
 *
 * What the user typed is parsed into an invocation. Running that computes a typed result, and the
 * text or the JSON is rendered from the result. A caveat, such as that a variable may be stale,
 * belongs to the run, so that no form of output can leave it out. */
#pragma once

#include "base/json.h"
#include "census/census.h"
#include "commands/operand.h"
#include "commands/options.h"
#include "holders/holders.h"
#include "request.h"
#include "scan/stats.h"
#include "scope/scope.h"
#include "scope/source.h"

enum operand_pattern {
    NO_OPERANDS,
    ONE_TENSOR,
    TWO_TENSORS,
    TENSOR_AND_WORD,    /* a file's name or a snapshot's */
    TENSOR_AND_PICTURE, /* the second is a .png file, and may be left out */
    TENSOR_AND_DRAWING, /* the same for a .dot or .gv file */
    ONE_POINTER,
    ONE_FILE,
    FUNCTION_OF_TENSOR,
    FUNCTION_OF_TENSOR_AND_INTEGER,
    FUNCTION_OF_TENSOR_AND_SLICE, /* the slice becomes the invocation's word */
};

struct tpk_invocation {
    const struct command *command;
    const struct tpk_front_end
        *front_end; /* NULL in the program; it evaluates only while parsing */
    struct arena arena;

    const char *options[OPTION_COUNT]; /* the value of each; "" for a flag; NULL if not given */
    char bits_format;                  /* the letter of print/x, or 0 */
    struct operand tensors[2];
    size_t tensor_count;
    const char *word; /* the operand that is a file's or a snapshot's name; or NULL */
    uint64_t pointer;
    int64_t integer;           /* a function's second argument */
    struct scope_choice scope; /* from -frame and -thread */

    /* The second process or core of a command that compares two; NULL if it reads one. */
    const char *other_pid, *other_core;
    tpk_session *other_session; /* which the program opens */

    void *details; /* what the command's own `parse` made of the above */
};

struct caveat {
    struct caveat *next;
    const char *text;
    bool opens_the_text;  /* it is put before the text, since that does not say it by itself */
    bool forbids_numbers; /* a convenience function, which cannot show it, refuses instead */
};

/* One run of a command. */
struct run {
    tpk_session *session;
    struct request *request;
    struct arena *arena; /* the request's */
    const tpk_invocation *invocation;
    struct tpk_settings settings;
    struct scan_options scan;

    struct caveat *caveats;
    struct tpk_outcome outcome; /* a command sets is_partial, and a function its value */

    struct census census;
    bool took_census;
    struct python_threads threads; /* once run_read_threads has succeeded */
    bool read_threads;
    /* Those in which variables are looked up. They have only the frames that a search came to, so
     * that a thread which is running elsewhere does not spoil the answer. */
    struct python_threads searched_threads;
    bool searched_python;
    struct sources sources;
    struct holders holders; /* once run_find_holders has been called */
    int files[2];           /* descriptors of the files that the operands are in */
    struct run *other;      /* on the process or core of the second operand, if that has its own */
};

/* The run that reads the nth operand. */
static inline struct run *run_for(struct run *run, size_t nth)
{
    return nth == 1 && run->other ? run->other : run;
}

struct command {
    const char *gdb_name;     /* such as "tensor print" or "$tensor_max" */
    const char *program_name; /* such as "print"; NULL if it needs a debugger */
    const char *summary;      /* one sentence */
    const char *operands;     /* for its line of usage */
    const char *help;         /* further lines, each after a newline; may be NULL */
    uint64_t options;
    enum operand_pattern pattern;
    bool searches_heap;

    /* Checks and converts the options, and asks the debugger for what else is needed. May be NULL.
     */
    tpk_error *(*parse)(tpk_invocation *invocation);

    /* `result` starts as this many zeros. A command without `compute` is run by the debugger
     * itself. */
    size_t result_size;
    tpk_error *(*compute)(struct run *run, void *result);
    tpk_error *(*add_text)(struct run *run, const void *result, struct text *out);
    /* Adds the members of the one object that is printed. */
    tpk_error *(*add_json)(struct run *run, const void *result, struct json *json);
    /* Frees what the result holds outside the arena, even after a failure. May be NULL. */
    void (*release)(void *result);
};

static inline bool has_option(const tpk_invocation *invocation, enum option_id id)
{
    return invocation->options[id] != NULL;
}

/* ---- table.c ---- */

/* Every command and function; the list ends in NULL. */
extern const struct command *const command_table[];

/* By its name in gdb, or in the program. NULL if there is none. */
const struct command *command_named(const char *name, bool in_gdb);
bool command_is_function(const struct command *command);
uint64_t command_options(const struct command *command, bool in_gdb);
/* Adds the whole of its help, without a final newline. */
void add_command_help(struct text *out, const struct command *command, bool in_gdb);

/* ---- parse.c ---- */

/* Parses the words that follow the command's name on the program's command line. */
tpk_error *invocation_from_words(const struct command *command, struct pieces words,
                                 tpk_invocation **ret);
/* An error that shows how the command is used. */
tpk_error *usage_mistake(const tpk_invocation *invocation, const char *what);

/* ---- run.c ---- */

/* Does what needs no stopped process, so that the program's stop of one is short. */
tpk_error *invocation_prepare(const tpk_invocation *invocation, tpk_session *session);

void run_add_caveat(struct run *run, struct caveat caveat);
/* Adds the caveats that a tensor's values have. `is_in_text` says that the command's text shows the
 * tensor's summary line, which has most of them already. */
void run_add_caveats_of(struct run *run, const tpk_tensor *tensor, bool is_in_text);
/* Fails if there is neither a process nor a core. */
tpk_error *run_need_debuggee(const struct run *run);
/* Searches the heap, unless that has been done in this run. */
tpk_error *run_take_census(struct run *run, bool all_frameworks);
/* Reads Python's threads, unless that has been done in this run. */
tpk_error *run_read_threads(struct run *run);
/* After a census, gives its entries their holders. `watched` is as in struct holders. If Python's
 * variables cannot be read, no entry gets one, and the cause is in run->holders.problem. A program
 * without Python has no such problem. */
tpk_error *run_find_holders(struct run *run, const struct entry *watched);

/* ---- resolve.c ---- */

/* Read what the nth operand names, and add its caveat to the run. */
tpk_error *run_object(struct run *run, size_t nth, struct object *ret);
/* Fails if that is not one tensor. */
tpk_error *run_tensor(struct run *run, size_t nth, const tpk_tensor **ret);
/* Goes from an object to its child or its slice, for each subscript in turn. */
tpk_error *apply_subscripts(struct run *run, const struct subscript *subscript,
                            struct object *object);
