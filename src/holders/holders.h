/* What keeps each array alive: a search from Python's variables, through objects, arrays and the
 * graph of gradients, that gives everything it reaches the first way to it that it finds.
 *
 * The search is breadth first, so that way is the shortest. It goes in stages, and a later stage
 * takes only what the earlier ones have left. */
#pragma once

#include "cpython/threads.h"
#include "scope/roles.h"

enum stage {
    STAGE_VARIABLES, /* from the frames and the globals of __main__ */
    STAGE_MODULES,   /* from the other modules' globals, and through functions and classes */
    STAGE_BULK,      /* through long containers that do not begin with arrays */
    STAGE_GRAPH,     /* through the graph of gradients */
};

/* How a holder is held, beyond the kinds of Python's own references. */
enum {
    AS_ROOT = UNNAMED + 1, /* the key is its index in `roots` */
    AS_GRADIENT,
    AS_PART, /* the key is the part's name, as a `const char *` */
    AS_BASE,
    AS_NODE,  /* by an array or by another node */
    AS_SAVED, /* the key is its name, as a `const char *` */
    AS_LEAF,
    AS_CONTEXT,
};

enum holder_sort {
    HOLDER_OBJECT,
    HOLDER_ARRAY,
    HOLDER_NODE,
};

/* Something that was reached. Holders refer to each other by index, and 0 means none. */
struct holder {
    union {
        uint64_t address;
        struct entry *entry; /* of an array */
    };
    uint64_t key; /* as `link` says; for a node, its size */
    uint32_t parent;
    /* The first container, module or array on the way to it, which may be itself. This is what a
     * user would call the owner, as in "self.history". */
    uint32_t group;
    uint32_t anchor; /* the array whose graph it is in, or behind */
    uint8_t link, sort;
    bool is_expanded : 1, is_module : 1;
    bool holds_attributes : 1; /* it is a dict whose items count as attributes of its parent */
};

enum root_kind {
    ROOT_GLOBAL, /* of __main__ */
    ROOT_LOCAL,
    ROOT_MODULE,  /* the globals of another module */
    ROOT_OUTSIDE, /* an object to which something that we cannot see refers, such as C code */
    ROOT_GARBAGE, /* an object to which only garbage refers */
};

struct root {
    enum root_kind kind;
    uint64_t name; /* a str, for the first three kinds */
    const struct python_thread *thread;
    size_t frame;
    uint64_t value; /* of a global; or the module itself */

    /* These are unset until paths.c needs them. */
    const char *name_text;
    const char *text;   /* the name, or a longer way to say it if something hides that */
    const char *suffix; /* such as " in Trainer.fit" */
    bool is_expression;
};

struct holders {
    /* Set by the caller; the rest starts as zero. */
    const struct reader *reader;
    const struct python_threads *threads;
    /* Each entry that is reached gets its holder. If NULL, the search only takes a look around the
     * variables, and ends after some thousands of objects. */
    struct inventory *inventory;
    /* If set, every reference to this array is kept in `sightings`, and nothing is left out.
     * Otherwise the search ends once all the arrays that Python refers to are reached. */
    const struct entry *watched;

    struct array all;       /* of struct holder */
    struct array roots;     /* of struct root */
    struct array sightings; /* of uint32_t */
    size_t missing;         /* arrays that Python refers to, and that have not been reached */
    const char *problem;    /* why some may not have been */

    enum stage stage;
    size_t next;        /* the first holder that this stage has not looked at */
    struct map reached; /* from addresses to indices, for objects and nodes */
    struct map entries; /* from the addresses of arrays, and of their Python objects */
    /* Of struct holder: ways to arrays as keys, or in sets. They cannot be typed, so they wait for
     * the end of the stage. */
    struct array members;
    uint64_t main_globals;
    struct map meanings; /* from the hash of a name to an object; empty until it is needed */
};

tpk_error *holders_search(struct holders *holders);
void holders_free(struct holders *holders);
#define AUTO_HOLDERS CLEANUP(holders_free) struct holders

static inline struct holder *holder_at(const struct holders *holders, size_t index)
{
    return (struct holder *)holders->all.items + index;
}

/* The root from which a holder was reached. */
struct root *root_of(const struct holders *holders, uint32_t index);

/* After holders_search: goes on from the objects that no variable leads to, and tells those that C
 * code holds from garbage. */
tpk_error *holders_search_unreached(struct holders *holders);

/* ---- For the files of this folder ---- */

bool holders_have_reached(const struct holders *holders, uint64_t object);
tpk_error *holders_add_root(struct holders *holders, struct root root, uint64_t object);
/* Follows all that this stage may, from the holders that it has not looked at. */
tpk_error *holders_go_on(struct holders *holders);
/* Adds the roots of the first stage, and those of the second. */
tpk_error *add_variable_roots(struct holders *holders);
tpk_error *add_module_roots(struct holders *holders);
/* Keeps the search out of an object, whose contents are roots already. */
tpk_error *holders_exclude(struct holders *holders, uint64_t object);
/* Whether a name, given as an EXP, could mean something other than this object. */
tpk_error *name_is_hidden(struct holders *holders, const char *name, uint64_t object, bool *ret);
/* The same for a module and its key in sys.modules, which may have dots. */
tpk_error *module_is_hidden(struct holders *holders, const char *name, uint64_t module, bool *ret);
/* Keeps the first cause of a gap, and returns only fatal errors. */
tpk_error *holders_note(struct holders *holders, tpk_error *error);
/* The same for a step that may rightly refuse an object, so that only a failed read is a gap. */
tpk_error *holders_note_unreadable(struct holders *holders, tpk_error *error);
