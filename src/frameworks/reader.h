/* What a folder needs to add an array library; docs/adding-a-library.md is the guide. */
#pragma once

#include "cpython/python.h"
#include "object/object.h"
#include "target/lent.h"
#include "tensor/view.h"

/* What a library has learnt of this debuggee; it lasts until the session is refreshed. */
struct library_state {
    struct layout layout;
    tpk_error *problem;
};

struct reader {
    struct target *target;
    struct arena *arena; /* of the request */
    struct python *python;
    struct library_state *states; /* one per library */
    struct library_state *own;    /* that of the one being called */
};

struct array_library {
    /* A value of a type that the debugger has resolved. Both may be NULL. */
    bool (*knows)(const char *type_name);
    tpk_error *(*read)(const struct reader *reader, struct lent value, struct object *ret);

    /* An object that only its address gives; TPK_NOT_FOUND for one of another library. May be NULL.
     */
    tpk_error *(*read_at)(const struct reader *reader, uint64_t address, struct object *ret);

    /* For `tensorpeek layout --library`, if it has shipped layouts. */
    const struct library *layouts;
};

/* The Makefile collects these lines. `id` names the subprinter, and gdb offers the library the
 * types whose names start with one of the prefixes. */
#define ARRAY_LIBRARY(id, ...) const struct array_library id##_arrays

/* `path` is as for lent_find. */
tpk_error *reader_find(const struct reader *reader, struct lent owner, const char *path,
                       struct lent *ret);
/* What a member points to. */
tpk_error *reader_follow(const struct reader *reader, struct lent owner, const char *path,
                         struct lent *ret);
tpk_error *reader_unsigned(const struct reader *reader, struct lent owner, const char *path,
                           uint64_t *ret);
tpk_error *reader_signed(const struct reader *reader, struct lent owner, const char *path,
                         int64_t *ret);

/* Sizes or strides: `rank` signed integers of `size` bytes, with room for one more. */
tpk_error *reader_dims(const struct reader *reader, uint64_t address, int64_t rank, size_t size,
                       int64_t **ret);

/* reader->own->layout, for the module's release; a failure is remembered. */
tpk_error *reader_need_layout(const struct reader *reader, const struct library *library,
                              const struct module *module, const char *release);

/* `like` gives the family, dtype, data and byte order. `tensor` may be NULL. */
tpk_error *reader_make(const struct reader *reader, tpk_tensor like, const struct strided *layout,
                       struct object *ret, tpk_tensor **tensor);
