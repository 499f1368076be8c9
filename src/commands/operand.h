/* An operand that names a tensor, or a module or list of them: what the help calls EXP.
 *
 * Parsing settles everything that needs the debugger. Resolving then only reads the debuggee. */
#pragma once

#include "commands/syntax.h"
#include "private.h"
#include "tensor/view.h"

/* One pair of brackets after an operand: a child's name, or else a slice. */
struct subscript {
    struct subscript *next;
    const char *text;  /* as it was typed */
    const char *name;  /* such as "fc.weight" */
    const char *slice; /* as tensor_slice takes it */
};

enum operand_source {
    FROM_NODE, /* a value in the debugger, or a bare address */
    FROM_NAME, /* a name that `list` prints, a Python variable, or a glob */
    FROM_RAW,  /* bare memory, viewed with -shape */
    FROM_FILE,
};

struct operand {
    const char *text; /* as it was typed */
    enum operand_source source;
    const char *caveat; /* why its value may be wrong; or NULL */
    struct subscript *subscripts;

    struct tpk_node node;

    /* A name may end in brackets of its own. So it is tried whole first, and then as `name` with
     * these subscripts. `bad_subscripts` is set if those could not be parsed. */
    const char *whole_name, *name, *bad_subscripts;
    struct subscript *name_subscripts;
    const char *not_evaluated; /* why it is tried as a name, if the user did not ask for that */
    /* To the debugger it is nothing of a tensor's type. So if the node is no tensor, or if
     * `not_evaluated` says why there is no node, it may still mean a Python variable. */
    bool may_be_variable;

    const struct dtype *dtype; /* of bare memory, which starts at node.address */
    struct strided layout;

    const char *path, *key; /* of a file; the key may be NULL */
};

/* How to parse an operand. Strings that stand for options are NULL if those were not given. */
struct operand_rules {
    const struct tpk_front_end *front_end; /* NULL in the program */
    struct arena *arena;
    const char *shape, *strides, *dtype;
    bool is_one_of_two;  /* it may be a file or a snapshot, and -shape may be meant for the other */
    bool is_likely_name; /* whatever the debugger cannot evaluate is tried as a name */
    bool has_scope;      /* a Python frame or thread is chosen, so that a name is Python's */
};

tpk_error *operand_parse(const struct operand_rules *rules, const char *text, struct operand *ret);

/* Expands a leading ~, as a shell would have, and takes off quotes. */
const char *path_from_user(struct arena *arena, const char *text);

/* The file that holds the snapshot with this name, which may begin with @. Its caveat, if it has
 * one, is in a file of the same name with SNAPSHOT_CAVEAT appended. */
tpk_error *snapshot_path(const struct tpk_front_end *front_end, struct arena *arena,
                         const char *name, const char **ret);
#define SNAPSHOT_CAVEAT ".caveat"
