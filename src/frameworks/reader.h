/* What a framework reads with: the debuggee, and helpers for the members of C++ values. */
#pragma once

#include "cpython/python.h"
#include "object/object.h"
#include "target/lent.h"
#include "tensor/view.h"

/* What a framework has learnt of this debuggee. It lasts until the session is refreshed. */
struct framework_state {
    struct layout layout; /* filled in by reader_need_layout */
    tpk_error *problem;   /* why that failed */
    /* Parts that a request needed, that no layout had, and that a probe may still supply. */
    unsigned missed_parts;
    void *details; /* anything else, which the framework allocates itself */
};

struct reader {
    struct target *target;
    struct arena *arena; /* of the request */
    struct python *python;
    const struct search_paths *paths;
    struct framework_state *states; /* one per framework */
    struct framework_state *own;    /* that of the framework being called */
    /* Only what a row of `list` says is wanted of a tensor, so that its attributes may be missing
     * and its values unknown. */
    bool wants_outline;
};

/* Reads a value of any type, through the framework that knows it. This is how a container reads its
 * items. A type that none knows gives a foreign object. */
tpk_error *reader_read_any(const struct reader *reader, struct lent value, struct object *ret);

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

/* Makes sure that reader->own->layout is the library's layout, as library_layout finds it. The
 * caller describes the instance but for its target, paths and probeable. A failure is remembered
 * until the session is refreshed, and noted in missed_parts if a probe could mend it. */
tpk_error *reader_need_layout(const struct reader *reader, const struct library *library,
                              struct library_instance instance);

/* `like` gives the family, dtype, data and byte order. `tensor` may be NULL. */
tpk_error *reader_make(const struct reader *reader, tpk_tensor like, const struct strided *layout,
                       struct object *ret, tpk_tensor **tensor);
