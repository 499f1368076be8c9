/* What a front end needs beyond tensorpeek.h. The front ends are the gdb layer in printers/ and the
 * tensorpeek program. All of this may change in any release; printers/tensorpeek_gdb/binding.py
 * repeats the structs, and a test compares the two. */
#pragma once

#include <stdbool.h>

#include "tensorpeek.h"

/* What only the debugger knows about the debuggee at this moment. */
struct tpk_state {
    int pid;           /* of a process on this machine, which the library then reads itself; or 0 */
    bool is_absent;    /* there is neither a process nor a core, but only an executable */
    bool is_distant;   /* every read costs a round trip, so that few large ones are best */
    bool is_replaying; /* the user sees a moment of a recording */
    bool threads_are_running; /* so that memory can change during a read */
};

/* Call whenever the debuggee has run, or the state has changed. */
tpk_error *tpk_private_set_state(tpk_session *session, const struct tpk_state *state);

/* Gives the name of number `index` among the frameworks that can be probed, or NULL after the last.
 * Also gives its title, and whether `tensorpeek layout --types` works for it. */
const char *tpk_private_probed_framework(size_t index, const char **title, bool *makes_types);

/* Gives the path of the file that `tensorpeek layout --library FRAMEWORK` must probe for this
 * debuggee, which the caller frees; or NULL if the debuggee has not loaded that framework. */
tpk_error *tpk_private_loaded_library(tpk_session *session, const char *framework, char **ret);

/* Fails if the file at a library's path is known not to be the one that the debuggee has loaded. */
tpk_error *tpk_private_check_library(tpk_session *session, const char *path);

/* Gives the name of number `index` among the parts to probe without being asked, and that of its
 * framework; or NULL after the last. These are the quick parts that a request has needed and not
 * found since the session was last refreshed. The names are static. */
const char *tpk_private_missed_part(const tpk_session *session, size_t index,
                                    const char **framework);

/* The subprinter that shows a type, or NULL. */
const char *tpk_private_printer_of(const char *type_name);

/* The same for a Python object. */
tpk_error *tpk_private_printer_at(tpk_session *session, uint64_t address, const char **ret);

enum tpk_root {
    TPK_ROOT_ADDRESS, /* a bare address, as for tpk_tensor_open */
    /* A value whose type the debugger has resolved. `detail` is its handle for that type, as in
     * tpk_callbacks.member. */
    TPK_ROOT_TYPED,
    /* An object of the class named by `class_name`, which is read with no help from the debugger.
     * `detail` is the address of the variable that points to it, if a running thread could assign
     * to that; else 0. */
    TPK_ROOT_OF_CLASS,
    TPK_ROOT_INTEGERS, /* an array of `detail` longs */
    /* A value of the type `class_name` in the debug info that we have written, which does not give
     * its real members. */
    TPK_ROOT_PARAMETER,
};

/* Something to show: a root, and the way down from it. Nothing is kept between calls, so each reads
 * it anew. */
struct tpk_node {
    int64_t root; /* an enum tpk_root */
    uint64_t address, detail;
    const int64_t *steps; /* which child to take at each level; see tree_step */
    size_t depth;
    int64_t range_first, range_count; /* if the count is not 0, it stands for these children only */
    const char *class_name;
    const char *slice; /* to apply after the steps, as tensor_slice takes it; or NULL */
};

/* Two more styles, for tpk_private_show. They are TPK_STYLE_SUMMARY with the short text of an IDE's
 * value column. The second is for a row that is listed under its tensor. */
enum {
    TPK_STYLE_COLUMN = 100,
    TPK_STYLE_ROW,
};

struct tpk_shown {
    char *text;
    char *first_child;      /* for an IDE, as gdb asks for it next; else NULL */
    int64_t children;       /* in a tree */
    int64_t foreign_items;  /* if not 0, the text is only a heading, and gdb must show these */
    uint64_t type, address; /* if the type is not 0, gdb must show this value instead */
};

/* Gives the text of a node for a pretty-printer. The caller frees both strings of *ret. */
tpk_error *tpk_private_show(tpk_session *session, const struct tpk_node *node, int style,
                            const struct tpk_print_options *options, struct tpk_shown *ret);

/* Gives a line for each of `count` children, in the format that object/tree.h describes. With
 * `flat` they are the items alone, without metadata or ranges. `scan_budget` is as in struct
 * tpk_print_options. */
tpk_error *tpk_private_children(tpk_session *session, const struct tpk_node *node, int64_t first,
                                int64_t count, int flat, int64_t *scan_budget, char **ret);

/* Gives node[index], as one such line. A negative index counts from the end. */
tpk_error *tpk_private_index(tpk_session *session, const struct tpk_node *node, int64_t index,
                             char **ret);

/* Evaluates a method such as size(1) from memory; see frameworks_call_method. */
tpk_error *tpk_private_method(tpk_session *session, const struct tpk_node *node, const char *method,
                              const int64_t *argument, uint64_t result[2]);

/* Gives the place in the debugger's own executable from which it has called Python, and Python us.
 * Gives 0 if that cannot be told, as when `python_function` is in that executable too. */
uintptr_t tpk_private_call_site(const void *python_function);

/* ---- Python's frames in a backtrace ---- */

struct tpk_outline_frame {
    uint64_t sp;          /* 0 if unknown */
    const char *function; /* as `bt` names it; empty if unknown */
};

/* A stopped thread's C frames from the innermost on, with just enough to tell which run Python. */
struct tpk_outline {
    uint64_t thread;         /* its LWP */
    uint64_t thread_pointer; /* its pthread_t; 0 if unknown */
    const struct tpk_outline_frame *frames;
    size_t frame_count;
    bool is_whole; /* the debugger knows of no frames further out */
};

/* Gives a JSON object. "thread" is the thread's number in `stack`, or 0 if it runs no Python code.
 * "settled" and "problem" are as in struct placing. Each of the "frames" has its "number", the
 * "level" of the C frame that runs it, and its "function", "file", "line" and "address". Those
 * whose level is unknown are listed only if the outline is whole. */
tpk_error *tpk_private_python_frames(tpk_session *session, const struct tpk_outline *outline,
                                     char **ret);

/* Gives the arguments of the Python frame at an address, or else its other variables, as a JSON
 * array. Each has a "name", an "address" and a "text". If some are missing, the last says why. */
tpk_error *tpk_private_python_variables(tpk_session *session, uint64_t address, int arguments,
                                        const struct tpk_print_options *options, char **ret);

/* ---- Commands ----
 *
 * A command is first parsed, which asks the front end for all that only it knows. Then it is run,
 * which asks the front end nothing. The two are apart because evaluating an expression can itself
 * call the library or run the debuggee, and because a run is repeated after a probe. */

enum tpk_value_kind {
    TPK_VALUE_OTHER,
    TPK_VALUE_SIGNED,
    TPK_VALUE_UNSIGNED,
    TPK_VALUE_REAL,
    TPK_VALUE_POINTER, /* or an array that is in memory */
};

/* The value of an expression. Any pointer may be NULL. */
struct tpk_value {
    const char *error;  /* set if it could not be evaluated; nothing else is then */
    bool may_be_a_name; /* that error may only mean that the debugger has no such variable */
    int64_t kind;       /* an enum tpk_value_kind */
    uint64_t word;      /* an integer's value, or a pointer's */
    double real;
    const char *type;         /* as the user would write it */
    const char *element_type; /* what a pointer points to */
    bool is_known_type;       /* it, or what it points to, is of a type that we read */
    bool indexes_as_in_c;     /* brackets after it are the debugger's to evaluate */

    const struct tpk_node *node; /* set if it may be an array or hold some */
    const char *why_no_node;
    const char *caveat; /* such as "may not be initialized yet: line 12" */
};

struct tpk_variable {
    const char *name, *type;
    const char *text;            /* as the debugger prints it */
    const struct tpk_node *node; /* if it may hold arrays; else NULL */
    const char *caveat;          /* or NULL */
    bool is_pointer;
    bool is_unread;        /* the text is only the reason why it has no value */
    bool is_optimized_out; /* and that is the reason, for all or part of it */
};

/* Strings may be empty, but not NULL. */
struct tpk_frame {
    int64_t level, line;
    const char *function; /* as `bt` names it */
    const char *symbol;   /* the demangled name of the symbol that holds pc */
    const char *library;  /* the path of the file that holds pc */
    const char *source;   /* the path of the source file */
    const char *architecture;
    /* A library whose symbols the debugger has not read, and which holds pc or may do so. Without
     * them it cannot find the frames further out. */
    const char *unread_library;
    bool has_debug_info, source_is_newer;
    /* Its debug info is what we have written for an operator. Then every argument but `this` has a
     * node, and the function's result has this type, as the demangler spells it, and this size. */
    bool is_operator;
    const char *result_type;
    uint64_t result_size;
    uint64_t entry, pc, sp;
    uint64_t end;              /* the caller's sp; 0 if unknown */
    const uint64_t *registers; /* those that the query names; 0 for one that is not known */
    const struct tpk_variable *variables;
    size_t variable_count;
};

struct tpk_frame_query {
    int64_t most_callees; /* how many frames to list inwards of the selected one */
    int64_t most_frames, most_variables;
    /* Only the selected frame's arguments, printed in full; or else the arguments and locals, in
     * brief, with those members of structs that may hold arrays. */
    bool arguments_only;
    bool selected_only; /* the other frames need no variables, unless they are operators' */
    const char *const *register_names;
    size_t register_count;
};

/* The selected thread's stack, innermost frame first. */
struct tpk_stop {
    const char *program;
    const char *reason; /* a sentence; empty for a query of arguments */
    const struct tpk_frame *frames;
    size_t frame_count, selected;
    const struct tpk_outline *outline; /* NULL unless Python's frames are to be shown too */
    int64_t selected_python_frame;     /* its number, if the notebook has selected one; else -1 */
};

/* What a debugger does for a command. Each callback answers as those of tensorpeek.h do. What it
 * gives must stay valid until the command is freed. */
struct tpk_front_end {
    void *context;
    void (*evaluate)(void *context, const char *expression, struct tpk_value *value,
                     enum tpk_answer *answer);
    void (*list_frames)(void *context, const struct tpk_frame_query *query, struct tpk_stop *stop,
                        enum tpk_answer *answer);
    /* Gives a private folder that lasts as long as the debugger does. */
    void (*temporary_folder)(void *context, const char **path, enum tpk_answer *answer);
    /* Whether a running thread has made an expression lead elsewhere since it was evaluated. It is
     * called during the run, and must not call the library. May be NULL. */
    void (*has_moved)(void *context, enum tpk_answer *answer);
};

typedef struct tpk_invocation tpk_invocation;

/* Parses what follows a command's name in a debugger. For a function such as "$tensor_size", `line`
 * is an expression for its first argument and `second` one for its second; else `second` is NULL.
 */
tpk_error *tpk_private_parse(const struct tpk_front_end *front_end, const char *name,
                             const char *line, const char *second, tpk_invocation **ret);
/* For a command that the front end runs itself: whether an option such as "json" was given. */
bool tpk_private_has_option(const tpk_invocation *invocation, const char *name);
void tpk_private_free_invocation(tpk_invocation *invocation);

/* Gives a line for each option of a debugger's command that begins with `word`. */
tpk_error *tpk_private_complete(const char *name, const char *word, char **ret);

/* ---- tensor catch ----
 *
 * The debugger stops at the addresses that it is given, and tells of each stop; see catch/judge.h.
 */

typedef struct tpk_catcher tpk_catcher;

/* `invocation` is that of "tensor catch". */
tpk_error *tpk_private_catcher_create(const tpk_invocation *invocation, tpk_catcher **ret);
void tpk_private_catcher_free(tpk_catcher *catcher);
/* Begins anew, for a process that has loaded its operators. Gives the addresses to stop at, in
 * decimal and a line each. */
tpk_error *tpk_private_catcher_arm(tpk_catcher *catcher, tpk_session *session, char **ret);

/* A thread before the instruction at `pc`, and the registers that carry arguments. */
struct tpk_trap {
    uint64_t thread, pc, sp;
    uint64_t integers[6], floats[8];
};

enum tpk_interest {
    TPK_NO_INTEREST,
    TPK_WANTS_INTEGERS,
    TPK_WANTS_FLOATS, /* too */
};

/* Needs only the first three members of the trap. Returns an enum tpk_interest. */
int tpk_private_catcher_interest(tpk_catcher *catcher, const struct tpk_trap *trap);

struct tpk_catch {
    uint64_t awaited; /* one more address to stop at; or 0 */
    /* Either may be NULL, and the caller frees both. The first is for the user. The second is set
     * if the thread is to stay stopped, and is as add_argument_addresses writes it. */
    char *text, *arguments;
};

tpk_error *tpk_private_catcher_stop(tpk_catcher *catcher, tpk_session *session,
                                    const struct tpk_trap *trap, struct tpk_catch *ret);
tpk_error *tpk_private_catcher_summary(const tpk_catcher *catcher, char **ret);

struct tpk_settings {
    struct tpk_print_options print, repr,
        page;        /* for most commands, for repr(), and for a report */
    int64_t threads; /* 0 for one per processor */
    int64_t width;   /* of the terminal */
    bool colour;
    /* The debugger's selection, as in struct scope_choice: the thread's LWP, and the stack pointer
     * of the frame unless that is the innermost. Each is 0 if there is none. */
    uint64_t selected_thread, selected_sp;
};

struct tpk_outcome {
    char *text;      /* which the caller frees; NULL for a function that gives a number */
    bool is_partial; /* the text says that something is missing */
    int64_t kind;    /* a function's value, as in struct tpk_value */
    uint64_t word;
    double real;
};

tpk_error *tpk_private_run(tpk_session *session, const tpk_invocation *invocation,
                           const struct tpk_settings *settings, struct tpk_outcome *ret);
