/* Eigen: which of its types are ours, and which file reads each. What is fixed at compile time is
 * in a type's name, and the rest in its members. */
#include "frameworks/eigen/sparse.h"
#include "frameworks/eigen/tensors.h"
#include "frameworks/eigen/types.h"
#include "frameworks/eigen/views.h"
#include "frameworks/framework.h"

/* Types that cannot be read are claimed too. Otherwise the debugger would show their members, and
 * the only matrix among those is an operand, which looks like their value. */
static bool knows(const char *type_name)
{
    AUTO_ARENA arena = {0};
    switch (eigen_form_of(eigen_root_type(type_name, &arena), &arena)) {
    case EIGEN_EXPRESSION:
    case EIGEN_UNDECODED_VIEW:
        return true;
    case EIGEN_MATRIX:
    case EIGEN_SPARSE:
    case EIGEN_TENSOR:
    case EIGEN_FIXED_TENSOR:
        return eigen_scalar_of(type_name, &arena) != NULL;
    default:
        return false;
    }
}

static tpk_error *read(const struct reader *reader, struct lent value, struct object *ret)
{
    struct arena *arena = reader->arena;
    enum eigen_form root = eigen_form_of(eigen_root_type(value.name, arena), arena);
    TRY(arena_check(arena));
    if (root == EIGEN_EXPRESSION)
        return error_new(TPK_INVALID, "an unevaluated expression: its values are not in memory");
    if (root == EIGEN_MATRIX)
        return eigen_read_matrix(reader, value, ret);
    if (root == EIGEN_UNDECODED_VIEW || eigen_is_view(eigen_form_of(value.name, arena)))
        return error_new(TPK_INVALID, "this kind of view is not decoded");
    return root == EIGEN_SPARSE ? eigen_read_sparse(reader, value, ret)
                                : eigen_read_tensor(reader, value, ret);
}

const struct framework eigen_framework = {
    .name = "eigen",
    .title = "Eigen",
    .type_prefixes = (const char *const[]){"Eigen::", NULL},
    .knows = knows,
    .read = read,
};
