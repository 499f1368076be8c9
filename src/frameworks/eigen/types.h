/* What the name of one of Eigen's types says: its form, its scalar, and what is fixed at compile
 * time. */
#pragma once

#include "frameworks/reader.h"

enum {
    DYNAMIC = -1,             /* Eigen::Dynamic */
    DYNAMIC_INDEX = 0xffffff, /* Eigen::DynamicIndex */
    ROW_MAJOR = 1,            /* a bit of the Options argument */
    MAX_NESTING = 32,         /* of views within views */
};

enum eigen_form {
    EIGEN_OTHER,
    EIGEN_MATRIX, /* or Array */
    EIGEN_MAP,
    EIGEN_REF,
    EIGEN_SPARSE,
    EIGEN_TENSOR,
    EIGEN_FIXED_TENSOR,
    EIGEN_TENSOR_MAP,
    /* These have no values in memory, or none that strides can describe. */
    EIGEN_EXPRESSION,
    EIGEN_UNDECODED_VIEW,
    /* The rest are views. Each holds its parent, whose type is its first argument. */
    EIGEN_BLOCK,
    EIGEN_DIAGONAL,
    EIGEN_TRANSPOSE,
    EIGEN_REVERSE,
    EIGEN_WRAPPER, /* from array() or matrix() */
};

static inline bool eigen_is_view(enum eigen_form form)
{
    return form >= EIGEN_BLOCK;
}

enum eigen_form eigen_form_of(const char *type_name, struct arena *arena);

/* The type that a Map, Ref or TensorMap stands for. Any other type is returned as it is. */
const char *eigen_plain_type(const char *type_name, struct arena *arena);

/* The plain type at the bottom of any nest of views; "" if they are nested too deeply. */
const char *eigen_root_type(const char *type_name, struct arena *arena);

/* The dtype of the root type's elements, or NULL if it has none that can be read. */
const struct dtype *eigen_scalar_of(const char *type_name, struct arena *arena);

/* The family and dtype of a type, as reader_make takes them. */
tpk_tensor eigen_like(const char *type_name, struct arena *arena);

/* The nth template argument, which must be a number. */
tpk_error *eigen_number_in(const char *type_name, int nth, struct arena *arena, int64_t *ret);

/* Reads a variable_if_dynamic<Index, Value>, which holds its number only if its type does not.
 * `is_fixed` may be NULL. */
tpk_error *eigen_read_variable(const struct reader *reader, struct lent owner, const char *path,
                               int64_t *ret, bool *is_fixed);
