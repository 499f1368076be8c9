#include "frameworks/eigen/dense.h"

/* Of Matrix<Scalar, Rows, Cols, Options, MaxRows, MaxCols>. */
enum {
    ROWS_ARGUMENT = 1,
    OPTIONS_ARGUMENT = 3,
    MAX_ROWS_ARGUMENT = 4,
};

static tpk_error *read_owned(const struct reader *reader, struct lent value, struct dense *dense)
{
    static const char *const members[2] = {"m_storage.m_rows", "m_storage.m_cols"};
    int64_t most[2], *shape = dense->shape;
    for (int dim = 0; dim < 2; dim++) {
        TRY(eigen_number_in(value.name, ROWS_ARGUMENT + dim, reader->arena, &shape[dim]));
        TRY(eigen_number_in(value.name, MAX_ROWS_ARGUMENT + dim, reader->arena, &most[dim]));
    }
    for (int dim = 0; dim < 2; dim++) {
        /* A matrix with no room for an element has no members at all. */
        if (shape[dim] == DYNAMIC && (most[0] == 0 || most[1] == 0))
            return error_new(TPK_NO_LAYOUT, "its type leaves no room for elements");
        if (shape[dim] == DYNAMIC)
            TRY(reader_signed(reader, value, members[dim], &shape[dim]));
    }
    dense->strides[dense->inner_dim] = 1;
    dense->strides[!dense->inner_dim] = shape[dense->inner_dim];
    if (shape[0] == 0 || shape[1] == 0)
        return NULL;
    if (most[0] == DYNAMIC || most[1] == DYNAMIC)
        return reader_unsigned(reader, value, "m_storage.m_data", &dense->data);
    if (shape[0] > most[0] || shape[1] > most[1])
        return error_new(TPK_CORRUPT, "its sizes are over their maximum: not constructed yet?");
    TRY(reader_find(reader, value, "m_storage.m_data.array", &value));
    dense->data = value.address;
    return NULL;
}

/* A stride that is fixed at 0 is the natural one. */
static tpk_error *read_mapped(const struct reader *reader, struct lent value, struct dense *dense)
{
    int64_t *inner = &dense->strides[dense->inner_dim], *outer = &dense->strides[!dense->inner_dim];
    bool is_fixed = false;
    TRY(reader_unsigned(reader, value, "m_data", &dense->data));
    TRY(eigen_read_variable(reader, value, "m_rows", &dense->shape[0], NULL));
    TRY(eigen_read_variable(reader, value, "m_cols", &dense->shape[1], NULL));
    TRY(eigen_read_variable(reader, value, "m_stride.m_inner", inner, &is_fixed));
    if (is_fixed && *inner == 0)
        *inner = 1;
    TRY(eigen_read_variable(reader, value, "m_stride.m_outer", outer, &is_fixed));
    /* In the natural outer stride, a Map counts the inner stride and a Ref does not. */
    int64_t step = eigen_form_of(value.name, reader->arena) == EIGEN_MAP ? *inner : 1;
    if (is_fixed && *outer == 0 &&
        __builtin_mul_overflow(dense->shape[dense->inner_dim], step, outer))
        return error_new(TPK_CORRUPT, "its strides overflow");
    return NULL;
}

tpk_error *eigen_read_dense(const struct reader *reader, struct lent value, struct dense *ret)
{
    int64_t options;
    TRY(eigen_number_in(eigen_plain_type(value.name, reader->arena), OPTIONS_ARGUMENT,
                        reader->arena, &options));
    *ret = (struct dense){.inner_dim = options & ROW_MAJOR ? 1 : 0};
    return eigen_form_of(value.name, reader->arena) == EIGEN_MATRIX
               ? read_owned(reader, value, ret)
               : read_mapped(reader, value, ret);
}
