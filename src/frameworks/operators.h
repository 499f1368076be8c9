/* A framework's operators, as `catch` traces them. */
#pragma once

#include "arch/convention.h"
#include "frameworks/reader.h"

struct operator_parameter {
    const char *name;
    bool has_arrays, has_reals; /* whether it can hold any array, or any floating-point number */
    bool is_written;
    bool is_read;     /* false for one that is only written, such as `out` */
    const void *type; /* the framework's own description */
};

enum operator_kind {
    OPERATOR_COMPUTES,
    OPERATOR_ALLOCATES, /* its result is not initialised */
    OPERATOR_RUNS_NODE, /* no operator, but the function that runs a node of the graph of gradients
                         */
};

/* Which elements of its inputs an element of its result comes from. */
enum operator_reach {
    REACH_UNKNOWN,
    REACH_ELEMENT,
    REACH_ROW, /* along the parameter `dim` */
};

struct operator_info {
    uint64_t address;
    const char *name; /* such as "aten::softmax.int" */
    enum operator_kind kind;
    enum operator_reach reach;
    bool looks_for_nan; /* a NaN is no surprise to it, as to isnan */
    bool pairs_lists;   /* item i of its result comes from item i of each list alone */
    const struct operator_parameter *parameters;
    size_t count;
    bool has_return_slot;
    const void *result; /* the framework's description of its type, if it has new arrays; or NULL */
};

/* What stays the same about an array from one operator to the next. */
struct array_identity {
    uint64_t address, base; /* as a census has them; `base` may be 0 */
    uint64_t storage;       /* a number that its views share; 0 if it has no storage */
    uint64_t storage_bytes;
    bool requires_grad;
    const char *device; /* NULL for the CPU, and for one that has no data by design */
    bool has_no_data;
};

/* A call that a node of the backward pass has made, and that has made a NaN or an infinity. */
struct step_of_node {
    const char *node, *operator_name;
    bool made_nan, had_infinity;
    /* The operator that made the infinity in its inputs, if that ran in such a node too; or NULL.
     */
    const char *infinity_maker;
};

struct operator_source {
    const char *library; /* how the name of the file with the operators begins */
    const char *python_package;

    /* Appends a struct operator_info for each that can make or pass on a value. It needs only the
     * library to be mapped. What it gives lives in the reader's arena, and outlasts a refresh. */
    tpk_error *(*list)(const struct reader *reader, struct array *operators);
    /* `cursor` is as at the operator's entry. It may be used until the caller goes on. */
    tpk_error *(*read_argument)(const struct reader *reader, const struct operator_info *info,
                                struct argument_cursor cursor, size_t index, struct object *ret);
    /* To be called just after the return. */
    tpk_error *(*read_result)(const struct reader *reader, const struct operator_info *info,
                              struct argument_cursor cursor, struct object *ret);
    /* Gives the node that a call of the OPERATOR_RUNS_NODE function runs. */
    uint64_t (*running_node)(struct argument_cursor cursor);
    /* Whether the node goes on to replace those elements, so that they do no harm. */
    bool (*is_masked)(const struct step_of_node *step);
    tpk_error *(*identify)(const struct reader *reader, const tpk_tensor *tensor,
                           struct array_identity *ret);
};
