/* Each is or derives from a Matx, whose one member is its elements in row-major order. So they are
 * read from the type's name alone, even where Clang only declares the class. */
#include "frameworks/opencv/matx.h"

#include <stdlib.h>

#include "target/type_name.h"

enum {
    SCALAR_LENGTH = 4,
};

static const struct form {
    const char *pattern;
    struct family family;
    int sizes; /* how many template arguments give sizes, after the element's type */
} forms[] = {
    {"cv::Matx<", {.name = "cv::Matx"}, 2},
    {"cv::Vec<", {.name = "cv::Vec"}, 1},
    {"cv::Scalar_<", {.name = "cv::Scalar"}, 0},
};

static const struct form *form_of(const char *type_name)
{
    for (size_t i = 0; i < COUNT(forms); i++)
        if (type_matches(type_name, forms[i].pattern))
            return &forms[i];
    return NULL;
}

static const struct dtype *element_of(const char *type_name, struct arena *arena)
{
    return dtype_of_c_type(template_argument(type_name, 0, arena), arena);
}

bool matx_knows(const char *type_name)
{
    AUTO_ARENA arena = {0};
    return form_of(type_name) && element_of(type_name, &arena);
}

tpk_error *matx_read(const struct reader *reader, struct lent value, struct object *ret)
{
    const struct form *form = form_of(value.name);
    tpk_tensor like = {.family = &form->family,
                       .dtype = element_of(value.name, reader->arena),
                       .data = value.address},
               *tensor = NULL;
    int64_t *shape = ARENA_NEW(reader->arena, int64_t, 2);
    TRY(arena_check(reader->arena));
    shape[0] = SCALAR_LENGTH;
    for (int dim = 0; dim < form->sizes; dim++)
        shape[dim] = strtoll(template_argument(value.name, 1 + dim, reader->arena), NULL, 10);
    TRY(reader_make(reader, like,
                    &(struct strided){.rank = form->sizes ? form->sizes : 1, .shape = shape}, ret,
                    &tensor));
    /* A class that is only declared has no size. */
    if (value.size && value.size != (uint64_t)tensor->numel * like.dtype->size)
        return error_new(TPK_NO_LAYOUT, "its size does not suit its type");
    return NULL;
}
