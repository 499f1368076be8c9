#include "frameworks/eigen/tensors.h"

#include "frameworks/eigen/types.h"
#include "target/type_name.h"

/* Of Tensor<Scalar, Rank, Options, Index> and TensorFixedSize<Scalar, Sizes, Options, Index>. */
enum {
    SHAPE_ARGUMENT = 1,
    OPTIONS_ARGUMENT = 2,
    INDEX_ARGUMENT = 3,
};

enum {
    MAX_FIXED_RANK = 256, /* Eigen supports 250 */
};

/* The shape is the arguments of a Sizes<...>. */
static tpk_error *read_fixed_shape(const char *plain, struct arena *arena, struct strided *layout)
{
    const char *sizes = template_argument(plain, SHAPE_ARGUMENT, arena);
    int64_t *shape = ARENA_NEW(arena, int64_t, MAX_FIXED_RANK);
    TRY(arena_check(arena));
    if (!type_matches(sizes, "Eigen::Sizes<"))
        return error_new(TPK_NO_LAYOUT, "its type does not give its sizes");
    for (layout->rank = 0; *template_argument(sizes, layout->rank, arena); layout->rank++) {
        if (layout->rank == MAX_FIXED_RANK)
            return error_new(TPK_INVALID, "too many dimensions");
        TRY(eigen_number_in(sizes, layout->rank, arena, &shape[layout->rank]));
    }
    layout->shape = shape;
    return NULL;
}

/* The shape is in `holder`, as a DSizes, which is nothing but an array of indices. */
static tpk_error *read_dynamic_shape(const struct reader *reader, struct lent holder,
                                     const char *plain, struct strided *layout)
{
    const struct dtype *index =
        dtype_of_c_type(template_argument(plain, INDEX_ARGUMENT, reader->arena), reader->arena);
    int64_t rank, *shape = NULL;
    struct lent sizes;
    TRY(eigen_number_in(plain, SHAPE_ARGUMENT, reader->arena, &rank));
    TRY(reader_find(reader, holder, "m_dimensions", &sizes));
    if (!index || index->size > sizeof(*shape) ||
        (rank && sizes.size != (uint64_t)rank * index->size))
        return error_new(TPK_NO_LAYOUT, "its sizes are not an array of integers");
    TRY(reader_dims(reader, sizes.address, rank, index->size, &shape));
    layout->rank = (int)rank;
    layout->shape = shape;
    return NULL;
}

static tpk_error *set_column_major(struct arena *arena, struct strided *layout)
{
    int64_t *strides = ARENA_NEW(arena, int64_t, (size_t)layout->rank + 1);
    TRY(arena_check(arena));
    strides[0] = 1;
    /* If this overflows, reader_make refuses the shape or finds that it has no elements. */
    for (int dim = 0; dim < layout->rank; dim++)
        (void)__builtin_mul_overflow(strides[dim], layout->shape[dim], &strides[dim + 1]);
    layout->strides = strides;
    return NULL;
}

tpk_error *eigen_read_tensor(const struct reader *reader, struct lent value, struct object *ret)
{
    struct arena *arena = reader->arena;
    enum eigen_form form = eigen_form_of(value.name, arena);
    const char *plain = eigen_plain_type(value.name, arena);
    tpk_tensor like = eigen_like(value.name, arena);
    struct lent holder = value;
    if (form != EIGEN_TENSOR_MAP)
        TRY(reader_find(reader, value, "m_storage", &holder));
    struct strided layout = {0};
    TRY(eigen_form_of(plain, arena) == EIGEN_FIXED_TENSOR
            ? read_fixed_shape(plain, arena, &layout)
            : read_dynamic_shape(reader, holder, plain, &layout));
    int64_t options;
    TRY(eigen_number_in(plain, OPTIONS_ARGUMENT, arena, &options));
    if (!(options & ROW_MAJOR))
        TRY(set_column_major(arena, &layout));
    if (form == EIGEN_FIXED_TENSOR) {
        TRY(reader_find(reader, holder, "m_data", &holder));
        like.data = holder.address;
    } else {
        TRY(reader_unsigned(reader, holder, "m_data", &like.data));
    }
    return reader_make(reader, like, &layout, ret, NULL);
}
