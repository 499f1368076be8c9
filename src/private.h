/* For the gdb printers and the program alone. These may change in any release. */
#pragma once

#include <stdbool.h>

#include "tensorpeek.h"

/* What only the debugger knows about the debuggee at this moment. */
struct tpk_state {
    int pid;           /* of a process on this machine, which the library then reads itself; or 0 */
    bool is_distant;   /* every read costs a round trip, so that few large ones are best */
    bool is_replaying; /* the user sees a moment of a recording */
    bool threads_are_running; /* so that memory can change during a read */
};

/* Call whenever the debuggee has run, or the state has changed. */
tpk_error *tpk_private_set_state(tpk_session *session, const struct tpk_state *state);

/* The path of the debuggee's libc10, which lives until the session is refreshed. */
tpk_error *tpk_private_torch_library(tpk_session *session, const char **ret);

/* Name number `index` among the parts that were missed and are quick to probe; else NULL. */
const char *tpk_private_missed_part(const tpk_session *session, size_t index);

/* The subprinter that shows a type, or NULL. */
const char *tpk_private_printer_of(const char *type_name);

/* The same for a Python object. */
tpk_error *tpk_private_printer_at(tpk_session *session, uint64_t address, const char **ret);

enum tpk_root {
    TPK_ROOT_IMPL,     /* a TensorImpl; `detail` is the address of the handle to it, or 0 */
    TPK_ROOT_ADDRESS,  /* as for tpk_tensor_open */
    TPK_ROOT_TYPED,    /* a value whose lent type is `detail` */
    TPK_ROOT_INTEGERS, /* an array of `detail` longs */
    TPK_ROOT_MODULE,   /* a torch::nn::Module, or an object derived from one */
    TPK_ROOT_RAW, /* bare memory; `text` is "DTYPE or C TYPE;SHAPE;STRIDES", such as "float;2,3;" */
    TPK_ROOT_NPY, /* the file named by `text` */
};

/* Something to show. Nothing is kept between calls: each reads it anew, from the root down. */
struct tpk_node {
    int64_t root;
    uint64_t address, detail;
    const int64_t *steps; /* as for tree_step */
    size_t depth;
    int64_t range_first, range_count; /* as in struct tree_range */
    const char *text;
    const char *slice; /* as for tensor_slice; may be NULL */
};

struct tpk_shown {
    char *text;
    char *first_child;      /* for TPK_STYLE_SUMMARY, as gdb asks for it next; else NULL */
    int64_t children;       /* in a tree */
    int64_t foreign_items;  /* if not 0, the text is only a heading, and gdb must show these */
    uint64_t type, address; /* if the type is not 0, gdb must show this value instead */
    bool lacks_values;      /* a cause stands in the place of some */
};

/* With `tensor_only`, anything but a tensor is an error. */
tpk_error *tpk_private_show(tpk_session *session, const struct tpk_node *node, enum tpk_style style,
                            const struct tpk_print_options *options, int tensor_only,
                            struct tpk_shown *ret);

/* As tree_list_children, or with `flat` as tree_list_items. */
tpk_error *tpk_private_children(tpk_session *session, const struct tpk_node *node, int64_t first,
                                int64_t count, int flat, char **ret);

/* node[index], as one line of tpk_private_children. */
tpk_error *tpk_private_index(tpk_session *session, const struct tpk_node *node, int64_t index,
                             char **ret);

/* As torch_call_method. */
tpk_error *tpk_private_method(tpk_session *session, const struct tpk_node *node, const char *method,
                              const int64_t *argument, uint64_t result[2]);

/* The live, defined TensorImpl that a word points to, directly or through a handle; or 0. */
tpk_error *tpk_private_candidate(tpk_session *session, uint64_t word, uint64_t *ret);

enum {
    TPK_ARGUMENT_REGISTERS = 6,
    TPK_FLOAT_REGISTERS = 8,
};

/* The innermost frame, on x86-64. */
struct tpk_call {
    const char *signature; /* demangled */
    uint64_t entry, pc, sp;
    uint64_t registers[TPK_ARGUMENT_REGISTERS], floats[TPK_FLOAT_REGISTERS];
};

/* As torch_show_arguments. */
tpk_error *tpk_private_arguments(tpk_session *session, const struct tpk_call *call,
                                 enum tpk_style style, const struct tpk_print_options *options,
                                 char **ret);

struct tpk_scan {
    int64_t threads, portable, json;
};

/* Of a tensor, or of each tensor in a module or list. */
tpk_error *tpk_private_stats(tpk_session *session, const struct tpk_node *node,
                             const struct tpk_scan *scan, char **ret);
tpk_error *tpk_private_diff(tpk_session *session, const struct tpk_node *a,
                            const struct tpk_node *b, double rtol, double atol, int json,
                            char **ret);

enum tpk_saved {
    TPK_SAVED_SUMMARY,  /* the tensor's brief summary */
    TPK_SAVED_SENTENCE, /* with a line for each change that the format forced */
    TPK_SAVED_JSON,
};

tpk_error *tpk_private_save(tpk_session *session, const struct tpk_node *node, const char *path,
                            enum tpk_saved wording, char **ret);
/* As text, or if `path` is not NULL, as a PNG file. */
tpk_error *tpk_private_plot(tpk_session *session, const struct tpk_node *node,
                            const struct tpk_scan *scan, const char *path, int64_t width,
                            int colour, char **ret);

/* The description of TPK_STYLE_JSON, with the values as nested lists, or else null. */
tpk_error *tpk_private_values(tpk_session *session, const struct tpk_node *node, int *is_partial,
                              char **ret);

/* Any string may be NULL. */
struct tpk_filter {
    const char *min_size, *max_size, *dtype, *device;
    int64_t nan;
    int64_t limit; /* negative for none */
};

/* `is_partial` is set if the text says that tensors may be missing. */
tpk_error *tpk_private_list(tpk_session *session, const struct tpk_filter *filter,
                            const struct tpk_scan *scan, int *is_partial, char **ret);
tpk_error *tpk_private_which(tpk_session *session, uint64_t address, const struct tpk_scan *scan,
                             int *is_partial, char **ret);
/* The TensorImpl that the list gives this name. */
tpk_error *tpk_private_named(tpk_session *session, const char *name, uint64_t *ret);

/* Does what needs no stopped process, so that a stop is short. */
tpk_error *tpk_private_prepare(tpk_session *session, int for_census);

struct tpk_variable {
    const char *name;
    const char *text;            /* as the debugger shows it in brief */
    const struct tpk_node *node; /* if it may hold tensors; else NULL */
};

/* Strings may be empty, but not NULL. */
struct tpk_frame {
    int64_t level, line;
    const char *function, *place; /* such as "model.cpp:12", or its library */
    const char *source;           /* the path of the file */
    const char *remark;           /* about its variables */
    const struct tpk_variable *variables;
    size_t variable_count;
};

struct tpk_stop {
    const char *title, *reason, *remark; /* the last is about the stack */
    const struct tpk_frame *frames;
    size_t frame_count, selected;
    int64_t selected_only; /* the other frames are only named */
};

/* Writes the stop as one HTML page. */
tpk_error *tpk_private_report(tpk_session *session, const struct tpk_stop *stop,
                              const struct tpk_print_options *options, const struct tpk_scan *scan,
                              const char *path);
