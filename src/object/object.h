/* Anything that can be shown: a tensor, a line of text, or a list or record of more objects.
 * Children are read only when they are asked for. */
#pragma once

#include "target/libstdcxx.h"
#include "tensor/tensor.h"

enum object_form {
    OBJECT_TEXT,
    OBJECT_TENSOR,
    OBJECT_LIST,    /* its children are numbered */
    OBJECT_RECORD,  /* its children have names */
    OBJECT_FOREIGN, /* of a type that only the debugger can show */
};

struct object;
/* Reads child number `index` of a list or a record. */
typedef tpk_error *child_reader(const struct object *parent, int64_t index, struct object *ret);

struct object {
    enum object_form form;
    const char *name; /* its name, if it is the child of a record */
    uint64_t key;     /* in a Python dict: the object that is its key, if that is an array */
    const char *text; /* the whole of a text; the heading of a list or record */
    const char *json; /* a text's JSON; if NULL, that is the text in quotes */
    bool is_error;    /* the text says why this child could not be read */
    const tpk_tensor *tensor;
    const char *type_name; /* the C++ type that it was read as, or NULL */

    /* A foreign object has the debugger's handle for its type, and its address. A text that is a
     * plain number in memory has its address, and the name of its C type. */
    uint64_t type, address;
    const char *c_type;
    bool may_change; /* a running thread could assign to that number */

    /* For lists and records. */
    struct arena *arena;
    struct span items;
    child_reader *read_child;
    void *context;
    bool is_outline;      /* its tensors are shown without their values */
    const char *brackets; /* if set, a list of texts goes on one line between these two */
    bool is_plain;        /* all its children are texts, so that one line shows the whole of it */
};

static inline struct object text_object(const char *text)
{
    return (struct object){.form = OBJECT_TEXT, .text = text};
}

static inline struct object tensor_object(const tpk_tensor *tensor)
{
    return (struct object){.form = OBJECT_TENSOR, .tensor = tensor};
}

/* Reads a child of a list or a record. One that cannot be read becomes a text that gives the cause;
 * only fatal errors are returned. */
tpk_error *object_child(const struct object *parent, int64_t index, struct object *ret);

/* Makes a record of children that have been read already. The array is not copied, so it must live
 * as long as the record. */
struct object record_of(struct arena *arena, const char *heading, struct object *children,
                        int64_t count);

/* Joins the names of a parent and its child, to give "net.fc" or "list[0]". */
const char *object_path(struct arena *arena, const char *outer, const char *inner);

/* Numbers and truth values, written as Python writes them. */
struct object integer_object(struct arena *arena, int64_t value);
struct object double_object(struct arena *arena, double value);
struct object bool_object(bool value);
