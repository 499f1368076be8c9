/* The live arrays of a process, as each framework reports them.
 *
 * src/census/ searches the heap once for all frameworks. A framework names the words to search for,
 * such as the addresses of its vtables, and then judges each place where one was found. */
#pragma once

#include "frameworks/reader.h"
#include "target/search.h"

/* An array that is tied, or whose layer is in several containers, has more than one name. */
struct name {
    struct name *next;
    const char *text;
    int module;       /* which tree of modules it is in, from 1 */
    bool is_scripted; /* a compiled module gives it, so it yields to an equal name that is not */
};

/* The little that is kept of each array, since there may be millions. Any string may be NULL. */
struct entry {
    uint64_t address; /* first, as the key by which entries are sorted */
    const struct framework *framework;
    const char *problem;        /* set if it is alive but cannot be decoded */
    const char *shape;          /* such as "[2, 3]" */
    const char *symbolic_shape; /* as JSON, such as "[null, 3]" */
    const char *dtype, *device, *kind, *subclass, *grad_fn, *values_from;
    int64_t numel; /* -1 if it has no plain shape */
    int64_t bytes; /* of its elements */
    bool requires_grad, knows_autograd;
    bool has_no_data;      /* it is only a shape by design, so that there is nothing to scan */
    bool lacks_storage;    /* it has elements, but `memory` does not say where */
    bool is_made_of_parts; /* which are entries too, and have its memory */

    uint64_t storage;            /* the object that owns its memory, if the framework has one */
    struct address_range memory; /* all of that memory; empty if there is none */
    const char *memory_device;

    uint64_t base;          /* the array that it is a view of and keeps alive; or 0 */
    uint64_t python;        /* its Python object; or 0 */
    bool is_held_by_python; /* something other than the array itself refers to that object */
    uint32_t holder;        /* its index in a struct holders that has reached it; or 0 */

    struct name *names; /* those in the largest tree come first */
    uint64_t grad_of, part_of;
    const char *part_name;
};

/* `target` is the gradient of `owner`; or, if `part` is set, that part of it. */
struct link {
    uint64_t owner, target;
    const char *part;
};

struct inventory {
    struct arena *arena;       /* holds the strings */
    struct array entries;      /* sorted by address once the search is over */
    struct array links;        /* sorted by owner, likewise */
    struct map kept;           /* from a hash to a string that inventory_keep has copied */
    struct array *skipped;     /* address ranges of bare data, which the search need not read */
    int modules;               /* how many trees of modules have given names */
    int eager_modules;         /* how many of those have given names that are not scripted */
    const char *incomplete;    /* why arrays may be missing, or NULL */
    const char *names_problem; /* why names may be missing, or NULL */
};

struct array_source {
    const char *noun;       /* for messages, such as "NumPy's arrays" */
    bool listed_by_default; /* without `list -all` */

    /* Appends the words to search for. An error that is marked by error_mark_missing_object means
     * that the process does not use this framework. */
    tpk_error *(*add_words)(const struct reader *reader, struct inventory *inventory,
                            struct array *words);
    /* Gives the address of the live array that a found word belongs to, or 0. */
    tpk_error *(*recognise)(const struct reader *reader, struct hit hit, uint64_t *ret);
    /* Decodes an array that was recognised. */
    tpk_error *(*open)(const struct reader *reader, uint64_t address, const tpk_tensor **ret);
    /* Fills in what an entry needs beyond its shape, dtype and size. `tensor` and the reader's
     * arena are freed afterwards, so strings must be copied to the inventory's. */
    tpk_error *(*describe)(const struct reader *reader, const tpk_tensor *tensor,
                           struct inventory *inventory, struct entry *entry);

    /* Gives names to the entries, after the search. `hits` is sorted. May be NULL. */
    tpk_error *(*add_names)(const struct reader *reader, struct inventory *inventory,
                            const struct array *hits);
    /* Its classes in Python, by their full names; each list ends in NULL, or is NULL itself. A
     * module keeps members in the dicts that the last list names, and gives them as attributes. */
    const char *const *array_classes, *const *module_classes, *const *module_tables;
    /* The modules whose subscripts give their members, by position or by name. */
    const char *const *module_containers;

    /* Gives the Python object whose memory the Python object of an array views, or 0. May be NULL.
     */
    tpk_error *(*lender_of)(const struct reader *reader, uint64_t object, uint64_t *ret);

    /* Whether there is a type of device with this name, such as "cuda". May be NULL. */
    tpk_error *(*has_device_type)(const struct reader *reader, const char *name, bool *ret);
};

/* Copies a string, which may be NULL, to the inventory's arena. Most are the same few, such as the
 * name of a dtype, and those share one copy. */
const char *inventory_keep(struct inventory *inventory, const char *string);
/* Appends a name, whose `next` is ignored. Lack of memory is left for arena_check to report. */
void inventory_add_name(struct inventory *inventory, struct entry *entry, struct name name);
