#include "frameworks/eigen/types.h"

#include <stdlib.h>
#include <string.h>

#include "target/type_name.h"

static const struct class_template {
    struct family family;
    enum eigen_form form;
} templates[] = {
    {{.name = "Eigen::Matrix"}, EIGEN_MATRIX},
    {{.name = "Eigen::Array"}, EIGEN_MATRIX},
    {{.name = "Eigen::Map"}, EIGEN_MAP},
    {{.name = "Eigen::Ref"}, EIGEN_REF},
    {{.name = "Eigen::SparseMatrix"}, EIGEN_SPARSE},
    {{.name = "Eigen::Tensor"}, EIGEN_TENSOR},
    {{.name = "Eigen::TensorFixedSize"}, EIGEN_FIXED_TENSOR},
    {{.name = "Eigen::TensorMap"}, EIGEN_TENSOR_MAP},
    {{.name = "Eigen::Block"}, EIGEN_BLOCK},
    {{.name = "Eigen::VectorBlock"}, EIGEN_BLOCK},
    {{.name = "Eigen::Diagonal"}, EIGEN_DIAGONAL},
    {{.name = "Eigen::Transpose"}, EIGEN_TRANSPOSE},
    {{.name = "Eigen::Reverse"}, EIGEN_REVERSE},
    {{.name = "Eigen::ArrayWrapper"}, EIGEN_WRAPPER},
    {{.name = "Eigen::MatrixWrapper"}, EIGEN_WRAPPER},
    {{.name = "Eigen::CwiseNullaryOp"}, EIGEN_EXPRESSION},
    {{.name = "Eigen::CwiseUnaryOp"}, EIGEN_EXPRESSION},
    {{.name = "Eigen::CwiseBinaryOp"}, EIGEN_EXPRESSION},
    {{.name = "Eigen::CwiseTernaryOp"}, EIGEN_EXPRESSION},
    {{.name = "Eigen::Product"}, EIGEN_EXPRESSION},
    {{.name = "Eigen::Inverse"}, EIGEN_EXPRESSION},
    {{.name = "Eigen::Solve"}, EIGEN_EXPRESSION},
    {{.name = "Eigen::Select"}, EIGEN_EXPRESSION},
    {{.name = "Eigen::PartialReduxExpr"}, EIGEN_EXPRESSION},
    {{.name = "Eigen::Homogeneous"}, EIGEN_EXPRESSION},
    {{.name = "Eigen::CwiseUnaryView"}, EIGEN_UNDECODED_VIEW},
    {{.name = "Eigen::DiagonalWrapper"}, EIGEN_UNDECODED_VIEW},
    {{.name = "Eigen::IndexedView"}, EIGEN_UNDECODED_VIEW},
    {{.name = "Eigen::Replicate"}, EIGEN_UNDECODED_VIEW},
    {{.name = "Eigen::Reshaped"}, EIGEN_UNDECODED_VIEW},
    {{.name = "Eigen::SelfAdjointView"}, EIGEN_UNDECODED_VIEW},
    {{.name = "Eigen::SparseSelfAdjointView"}, EIGEN_UNDECODED_VIEW},
    {{.name = "Eigen::SparseView"}, EIGEN_UNDECODED_VIEW},
    {{.name = "Eigen::TriangularView"}, EIGEN_UNDECODED_VIEW},
};

/* The name of the template that a type is an instance of, such as "Eigen::Block". It is "" for any
 * other type, and for one that is nested in an instance, as an iterator is. */
static const char *template_name(const char *type_name, struct arena *arena)
{
    int length = (int)strcspn(type_name, "<");
    return type_matches(type_name, arena_printf(arena, "%.*s<", length, type_name))
               ? arena_printf(arena, "%.*s", length, type_name)
               : "";
}

static const struct class_template *template_of(const char *type_name, struct arena *arena)
{
    /* The Tensor module has dozens of these, such as TensorCwiseBinaryOp and TensorSlicingOp. */
    static const struct class_template tensor_operation = {.form = EIGEN_EXPRESSION},
                                       other = {.form = EIGEN_OTHER};
    const char *name = template_name(type_name, arena);
    for (size_t i = 0; i < COUNT(templates); i++)
        if (strcmp(name, templates[i].family.name) == 0)
            return &templates[i];
    return starts_with(name, "Eigen::Tensor") && ends_with(name, "Op") ? &tensor_operation : &other;
}

enum eigen_form eigen_form_of(const char *type_name, struct arena *arena)
{
    return template_of(type_name, arena)->form;
}

const char *eigen_plain_type(const char *type_name, struct arena *arena)
{
    enum eigen_form form = eigen_form_of(type_name, arena);
    return form == EIGEN_MAP || form == EIGEN_REF || form == EIGEN_TENSOR_MAP
               ? template_argument(type_name, 0, arena)
               : type_name;
}

const char *eigen_root_type(const char *type_name, struct arena *arena)
{
    for (int depth = 0; depth <= MAX_NESTING; depth++) {
        if (!eigen_is_view(eigen_form_of(type_name, arena)))
            return eigen_plain_type(type_name, arena);
        type_name = template_argument(type_name, 0, arena);
    }
    return "";
}

const struct dtype *eigen_scalar_of(const char *type_name, struct arena *arena)
{
    return dtype_of_c_type(template_argument(eigen_root_type(type_name, arena), 0, arena), arena);
}

tpk_tensor eigen_like(const char *type_name, struct arena *arena)
{
    return (tpk_tensor){.family = &template_of(type_name, arena)->family,
                        .dtype = eigen_scalar_of(type_name, arena)};
}

tpk_error *eigen_number_in(const char *type_name, int nth, struct arena *arena, int64_t *ret)
{
    char *end;
    const char *argument = template_argument(type_name, nth, arena);
    *ret = strtoll(argument, &end, 10);
    return end > argument ? NULL : error_new(TPK_NO_LAYOUT, "its type does not give its sizes");
}

tpk_error *eigen_read_variable(const struct reader *reader, struct lent owner, const char *path,
                               int64_t *ret, bool *is_fixed)
{
    TRY(reader_find(reader, owner, path, &owner));
    TRY(eigen_number_in(owner.name, 1, reader->arena, ret));
    /* A diagonal's index can be -1, so it has another mark. */
    bool is_index = type_matches(owner.name, "Eigen::internal::variable_if_dynamicindex<");
    bool fixed = *ret != (is_index ? DYNAMIC_INDEX : DYNAMIC);
    if (is_fixed)
        *is_fixed = fixed;
    return fixed ? NULL : reader_signed(reader, owner, "m_value", ret);
}
