/* One call of an operator, from its entry to its return, and the arrays that it has. */
#pragma once

#include "catch/judge.h"
#include "catch/ledger.h"

enum {
    RESULT = -1,  /* the parameter of an array that is in the result */
    NO_ITEM = -1, /* the item of an array that is in no list */
};

struct operand_array {
    int parameter;
    int64_t item;
    struct array_identity identity;
    const tpk_tensor *tensor; /* in the debuggee */
    /* What has its values: the tensor, or a copy that was taken at the entry. NULL if they have
     * been overwritten, and only the tally is known. */
    const tpk_tensor *values;
    bool is_tallied;
    struct tally tally;
    const char *problem; /* why there is no tally */
};

struct traced_call {
    const struct operator_info *info;
    struct tpk_trap entry;
    uint64_t node; /* of the graph, if that has made the call; or 0 */

    struct arena arena;
    struct array overwritten;   /* of struct operand_array: the inputs that it writes to */
    struct array earlier_nodes; /* the addresses of the nodes that those had */
    /* Has the copies. It is kept from call to call, since fresh pages cost more than copying does.
     */
    struct array buffer;
};

/* What the functions of this folder work with, during one stop. */
struct hearing {
    const struct judge *judge;
    struct ledger *ledger;
    const struct framework *framework;
    struct reader reader; /* the framework's */
    struct traced_call *call;
    struct verdict *verdict;
};

/* ---- operands.c ---- */

tpk_error *read_operator_argument(const struct hearing *hearing, size_t index, struct object *ret);
/* At the entry: keeps the inputs that the call will overwrite. */
tpk_error *keep_overwritten(struct hearing *hearing);
/* At the return: both append a struct operand_array for each array. The inputs that were
 * overwritten are as they were. */
tpk_error *read_outputs(struct hearing *hearing, struct array *outputs);
tpk_error *read_inputs(struct hearing *hearing, struct array *inputs);
/* Whether it can hold a NaN. */
bool is_real(const struct operand_array *array);
/* Sets its tally or its problem, unless that has been done. */
tpk_error *tally_operand(const struct hearing *hearing, struct operand_array *array);
/* Gives the user a notice, unless that has been given. */
void give_notice(const struct hearing *hearing, const char *text);

/* ---- nodes.c ---- */

/* Appends the nodes that an array and its base have. */
tpk_error *add_nodes_of(const struct hearing *hearing, const struct operand_array *array,
                        struct array *nodes);
/* Notes the place of the call for each node of the graph that it has made. */
tpk_error *note_new_nodes(struct hearing *hearing, const struct array *outputs);
tpk_error *identify_culprit(const struct hearing *hearing, struct culprit *ret);

/* ---- blame.c ---- */

/* At the return: checks the outputs, and sets the verdict. */
tpk_error *judge_return(struct hearing *hearing);

/* ---- evidence.c ---- */

/* Whether an input bears on an output. */
bool bears_on(const struct hearing *hearing, const struct operand_array *input,
              const struct operand_array *output);
/* Gives a finding its exhibits. `output` is the one that it is about. */
tpk_error *gather_evidence(struct hearing *hearing, struct array *inputs,
                           const struct operand_array *output, struct finding *finding);
