/* Eigen's dense matrices and arrays, and maps and references of them. What is fixed at compile time
 * is in a type's name, and the rest in its members. */
#include <stdlib.h>

#include "frameworks/framework.h"
#include "target/type_name.h"

enum {
    DYNAMIC = -1,
    ROW_MAJOR = 1,
    /* Of Matrix<Scalar, Rows, Cols, Options, MaxRows, MaxCols>. */
    ROWS_ARGUMENT = 1,
    OPTIONS_ARGUMENT = 3,
    MAX_ROWS_ARGUMENT = 4,
};

enum form {
    MATRIX,
    ARRAY,
    MAP,
    REF,
    FORMS
};

static const char *const patterns[FORMS] = {"Eigen::Matrix<", "Eigen::Array<", "Eigen::Map<",
                                            "Eigen::Ref<"};
static const struct family families[FORMS] = {{.name = "Eigen::Matrix"},
                                              {.name = "Eigen::Array"},
                                              {.name = "Eigen::Map"},
                                              {.name = "Eigen::Ref"}};

static enum form form_of(const char *type_name)
{
    enum form form = MATRIX;
    while (form < FORMS && !type_matches(type_name, patterns[form]))
        form++;
    return form;
}

/* The Matrix or Array that the type is, or views. */
static const char *plain_type(const char *type_name, struct arena *arena)
{
    const char *plain =
        form_of(type_name) >= MAP ? template_argument(type_name, 0, arena) : type_name;
    return form_of(type_name) < FORMS && form_of(plain) <= ARRAY ? plain : "";
}

static const struct dtype *scalar_of(const char *plain, struct arena *arena)
{
    return dtype_of_c_type(template_argument(plain, 0, arena), arena);
}

static bool knows(const char *type_name)
{
    AUTO_ARENA arena = {0};
    return scalar_of(plain_type(type_name, &arena), &arena) != NULL;
}

static tpk_error *number_in(const char *type_name, int nth, struct arena *arena, int64_t *ret)
{
    char *end;
    const char *argument = template_argument(type_name, nth, arena);
    *ret = strtoll(argument, &end, 10);
    return end > argument ? NULL : error_new(TPK_NO_LAYOUT, "its type does not give its sizes");
}

/* A variable_if_dynamic<Index, Value>. */
static tpk_error *read_variable(const struct reader *reader, struct lent owner, const char *path,
                                int64_t *fixed, int64_t *ret)
{
    TRY(reader_find(reader, owner, path, &owner));
    TRY(number_in(owner.name, 1, reader->arena, fixed));
    *ret = *fixed;
    return *fixed == DYNAMIC ? reader_signed(reader, owner, "m_value", ret) : NULL;
}

static tpk_error *read_owned(const struct reader *reader, struct lent value, int64_t shape[2],
                             uint64_t *data)
{
    static const char *const members[2] = {"m_storage.m_rows", "m_storage.m_cols"};
    int64_t most[2];
    for (int dim = 0; dim < 2; dim++) {
        TRY(number_in(value.name, ROWS_ARGUMENT + dim, reader->arena, &shape[dim]));
        TRY(number_in(value.name, MAX_ROWS_ARGUMENT + dim, reader->arena, &most[dim]));
    }
    for (int dim = 0; dim < 2; dim++) {
        /* A matrix with no room for an element has no members at all. */
        if (shape[dim] == DYNAMIC && (most[0] == 0 || most[1] == 0))
            return error_new(TPK_NO_LAYOUT, "its type leaves no room for elements");
        if (shape[dim] == DYNAMIC)
            TRY(reader_signed(reader, value, members[dim], &shape[dim]));
    }
    if (shape[0] == 0 || shape[1] == 0)
        return NULL;
    if (most[0] == DYNAMIC || most[1] == DYNAMIC)
        return reader_unsigned(reader, value, "m_storage.m_data", data);
    if (shape[0] > most[0] || shape[1] > most[1])
        return error_new(TPK_CORRUPT, "its sizes are over their maximum: not constructed yet?");
    TRY(reader_find(reader, value, "m_storage.m_data.array", &value));
    *data = value.address;
    return NULL;
}

struct steps {
    int64_t inner, outer;
};

/* A stride that is fixed at 0 is the natural one. */
static tpk_error *read_view(const struct reader *reader, struct lent value, int inner_dim,
                            int64_t shape[2], uint64_t *data, struct steps *steps)
{
    int64_t fixed;
    TRY(reader_unsigned(reader, value, "m_data", data));
    TRY(read_variable(reader, value, "m_rows", &fixed, &shape[0]));
    TRY(read_variable(reader, value, "m_cols", &fixed, &shape[1]));
    TRY(read_variable(reader, value, "m_stride.m_inner", &fixed, &steps->inner));
    steps->inner = fixed ? steps->inner : 1;
    TRY(read_variable(reader, value, "m_stride.m_outer", &fixed, &steps->outer));
    /* In that, a Map counts the inner stride and a Ref does not. */
    if (!fixed &&
        __builtin_mul_overflow(shape[inner_dim], form_of(value.name) == MAP ? steps->inner : 1,
                               &steps->outer))
        return error_new(TPK_CORRUPT, "its strides overflow");
    return NULL;
}

static tpk_error *read(const struct reader *reader, struct lent value, struct object *ret)
{
    enum form form = form_of(value.name);
    const char *plain = plain_type(value.name, reader->arena);
    tpk_tensor like = {.family = &families[form], .dtype = scalar_of(plain, reader->arena)};
    int64_t options, strides[2], *shape = ARENA_NEW(reader->arena, int64_t, 2);
    TRY(arena_check(reader->arena));
    TRY(number_in(plain, OPTIONS_ARGUMENT, reader->arena, &options));
    int inner_dim = options & ROW_MAJOR ? 1 : 0;
    struct steps steps = {.inner = 1};
    if (form >= MAP) {
        TRY(read_view(reader, value, inner_dim, shape, &like.data, &steps));
    } else {
        TRY(read_owned(reader, value, shape, &like.data));
        steps.outer = shape[inner_dim];
    }
    strides[inner_dim] = steps.inner;
    strides[!inner_dim] = steps.outer;
    return reader_make(reader, like, &(struct strided){2, shape, .strides = strides}, ret, NULL);
}

const struct framework eigen_framework = {
    .name = "eigen",
    .title = "Eigen",
    .type_prefixes = (const char *const[]){"Eigen::", NULL},
    .knows = knows,
    .read = read,
};
