/* What `catch` reports, and its text and JSON. */
#pragma once

#include "base/json.h"
#include "scan/stats.h"

struct code_line {
    const char *function, *file;
    int line;          /* 0 if unknown */
    const char *text;  /* or NULL */
    bool is_framework; /* it is in the framework's own code, which the user did not write */
};

/* A call stack, the innermost first. It may be empty. */
struct place {
    const struct code_line *lines;
    size_t count;
};

/* One call of an operator. */
struct culprit {
    const char *name;
    const struct place *place;
    /* In the backward pass: the node that made the call, and the place that made the node. The
     * second is NULL if that was not seen. */
    const char *node;
    const struct place *forward;
};

/* Where an infinity came from. */
struct infinity_origin {
    struct culprit culprit;
    bool was_asked_for; /* it was an argument, as in a mask */
};

/* An argument, an item of one, or a result. */
struct exhibit {
    const char *name;
    const char *text; /* a tensor's dtype and shape, or any other value */
    const char *note; /* what is wrong with a tensor; may be empty */
    bool is_output;
    const tpk_tensor *tensor; /* NULL for any other value; for an input, as it was before */
    bool was_overwritten;     /* so that `tensor` has only the shape of the input */
    uint64_t address;         /* of the tensor in the debuggee */
    int64_t nans, infinities;
    const struct infinity_origin *origin; /* of its infinities, if they matter and it is known */
};

enum finding_kind {
    NAN_MADE,
    NAN_ASKED_FOR, /* it is an argument, as in fill_(nan) */
    NAN_RECEIVED,  /* from something that is not traced */
    NAN_UNCLEAR,   /* an input cannot be read */
    INFINITY_MADE,
};

struct finding {
    enum finding_kind kind;
    struct culprit culprit;
    uint64_t thread;
    const struct exhibit *exhibits; /* the inputs in order, and then the outputs */
    size_t count;
};

/* The innermost line that is not the framework's; or else the innermost; or NULL. */
const struct code_line *users_line(const struct place *place);

/* Adds a text such as "aten::softmax.int, at train.py:11 in pool()". */
void add_culprit(struct text *out, const struct culprit *culprit);
/* Adds the whole report, without a final newline. `is_first` says how to begin it. */
void add_finding(struct text *out, const struct finding *finding, bool is_first);
/* Adds the members of its object. */
void add_finding_json(struct json *json, const struct finding *finding);

/* Adds "self=0x1234 result=0x5678", for each tensor. The items of a list all have its name. */
void add_argument_addresses(struct text *out, const struct finding *finding);

/* Writes each input that is a tensor to FOLDER/NAME.npy, and adds a line on what it did. */
tpk_error *save_inputs(const struct finding *finding, const char *folder, struct text *out);
