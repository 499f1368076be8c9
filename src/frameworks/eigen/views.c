/* A view is read by reading its parent, and then doing to that what the view does. */
#include "frameworks/eigen/views.h"

#include "frameworks/eigen/dense.h"

/* The second argument of Reverse<Parent, Direction>. Below this, it is a dimension. */
enum {
    BOTH_DIRECTIONS = 2,
};

static tpk_error *refuse_outside(void)
{
    return error_new(TPK_CORRUPT, "it is outside its parent: not constructed yet, or the parent "
                                  "was resized");
}

static tpk_error *has_member(const struct reader *reader, struct lent owner, const char *path,
                             bool *ret)
{
    tpk_error *error = reader_find(reader, owner, path, &owner);
    *ret = !error;
    return error_drop_unless_fatal(error);
}

/* Moves the first element along a dimension, by an index that is at most the dimension's size. */
static tpk_error *advance(struct dense *dense, int dim, int64_t index, int64_t element_size)
{
    int64_t bytes;
    if (__builtin_mul_overflow(index, dense->strides[dim], &bytes) ||
        __builtin_mul_overflow(bytes, element_size, &bytes))
        return error_new(TPK_CORRUPT, "its strides overflow");
    dense->data += (uint64_t)bytes;
    return NULL;
}

/* A block with direct access keeps its own pointer, and Eigen reads through that one. */
static tpk_error *check_own_pointer(const struct reader *reader, struct lent block,
                                    const struct dense *dense)
{
    uint64_t pointer;
    TRY(reader_unsigned(reader, block, "m_data", &pointer));
    if (dense->shape[0] == 0 || dense->shape[1] == 0)
        return NULL;
    if (dense->misreports_stride)
        return error_new(TPK_INVALID, "Eigen misplaces a block of the diagonal of a matrix that "
                                      "has an inner stride");
    if (pointer != dense->data)
        return error_new(TPK_CORRUPT, "it does not point into its parent: the parent was resized, "
                                      "moved or destroyed");
    return NULL;
}

static tpk_error *take_block(const struct reader *reader, struct lent block, int64_t element_size,
                             struct dense *dense)
{
    static const char *const starts[2] = {"m_startRow", "m_startCol"};
    static const char *const direct_sizes[2] = {"m_rows", "m_cols"};
    static const char *const indirect_sizes[2] = {"m_blockRows", "m_blockCols"};
    bool is_direct = false;
    TRY(has_member(reader, block, "m_data", &is_direct));
    for (int dim = 0; dim < 2; dim++) {
        int64_t start = 0, size = 0;
        TRY(eigen_read_variable(reader, block, starts[dim], &start, NULL));
        TRY(eigen_read_variable(reader, block, (is_direct ? direct_sizes : indirect_sizes)[dim],
                                &size, NULL));
        if (start < 0 || size < 0 || start > dense->shape[dim] - size)
            return refuse_outside();
        TRY(advance(dense, dim, start, element_size));
        dense->shape[dim] = size;
    }
    return is_direct ? check_own_pointer(reader, block, dense) : NULL;
}

/* A diagonal is a column. A positive index is above the main one. */
static tpk_error *take_diagonal(const struct reader *reader, struct lent diagonal,
                                int64_t element_size, struct dense *dense)
{
    int64_t index = 0, stride;
    TRY(eigen_read_variable(reader, diagonal, "m_index", &index, NULL));
    if (index > dense->shape[1] || index < -dense->shape[0])
        return refuse_outside();
    int dim = index > 0;
    int64_t skipped = index > 0 ? index : -index;
    TRY(advance(dense, dim, skipped, element_size));
    dense->shape[dim] -= skipped;
    if (__builtin_add_overflow(dense->strides[0], dense->strides[1], &stride))
        return error_new(TPK_CORRUPT, "its strides overflow");
    int64_t length = dense->shape[0] < dense->shape[1] ? dense->shape[0] : dense->shape[1];
    /* Eigen takes a diagonal's stride to be its parent's outer stride plus one. */
    *dense =
        (struct dense){.data = dense->data,
                       .shape = {length, 1},
                       .strides = {stride, 1},
                       .misreports_stride = length > 1 && dense->strides[dense->inner_dim] != 1};
    return NULL;
}

static void transpose(struct dense *dense)
{
    struct dense parent = *dense;
    for (int dim = 0; dim < 2; dim++) {
        dense->shape[dim] = parent.shape[!dim];
        dense->strides[dim] = parent.strides[!dim];
    }
    dense->inner_dim = !parent.inner_dim;
}

static tpk_error *reverse(const struct reader *reader, struct lent view, int64_t element_size,
                          struct dense *dense)
{
    int64_t direction;
    TRY(eigen_number_in(view.name, 1, reader->arena, &direction));
    for (int dim = 0; dim < 2; dim++) {
        if ((direction != dim && direction != BOTH_DIRECTIONS) || dense->shape[dim] < 2)
            continue;
        TRY(advance(dense, dim, dense->shape[dim] - 1, element_size));
        if (__builtin_sub_overflow(0, dense->strides[dim], &dense->strides[dim]))
            return error_new(TPK_CORRUPT, "its strides overflow");
    }
    return NULL;
}

/* A view holds a Matrix or a Ref by reference, and a Map or another view by value. */
static tpk_error *find_parent(const struct reader *reader, struct lent view, enum eigen_form form,
                              struct lent *ret)
{
    const char *member = form == EIGEN_BLOCK     ? "m_xpr"
                         : form == EIGEN_WRAPPER ? "m_expression"
                                                 : "m_matrix";
    TRY(reader_find(reader, view, member, ret));
    bool is_reference = false;
    TRY(has_member(reader, *ret, "*", &is_reference));
    return is_reference ? reader_follow(reader, view, member, ret) : NULL;
}

static tpk_error *locate(const struct reader *reader, struct lent value, int64_t element_size,
                         int depth, struct dense *ret)
{
    enum eigen_form form = eigen_form_of(value.name, reader->arena);
    if (!eigen_is_view(form))
        return eigen_read_dense(reader, value, ret);
    if (depth == MAX_NESTING)
        return error_new(TPK_INVALID, "its views are nested too deeply");
    struct lent parent;
    TRY(find_parent(reader, value, form, &parent));
    TRY(locate(reader, parent, element_size, depth + 1, ret));
    if (ret->shape[0] < 0 || ret->shape[1] < 0)
        return error_new(TPK_CORRUPT, "its parent has a negative size: not constructed yet, or "
                                      "destroyed");
    if (!ret->data && ret->shape[0] && ret->shape[1])
        return error_new(TPK_CORRUPT, "its parent's data pointer is null");
    switch (form) {
    case EIGEN_BLOCK:
        return take_block(reader, value, element_size, ret);
    case EIGEN_DIAGONAL:
        return take_diagonal(reader, value, element_size, ret);
    case EIGEN_REVERSE:
        return reverse(reader, value, element_size, ret);
    case EIGEN_TRANSPOSE:
        transpose(ret);
        return NULL;
    default:
        return NULL;
    }
}

tpk_error *eigen_read_matrix(const struct reader *reader, struct lent value, struct object *ret)
{
    tpk_tensor like = eigen_like(value.name, reader->arena);
    struct dense *dense = ARENA_NEW(reader->arena, struct dense, 1);
    TRY(arena_check(reader->arena));
    TRY(locate(reader, value, like.dtype->size, 0, dense));
    like.data = dense->data;
    return reader_make(reader, like, &(struct strided){2, dense->shape, .strides = dense->strides},
                       ret, NULL);
}
