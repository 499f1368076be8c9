/* The neutral description of an array: what a decoder produces and everything else consumes. */
#pragma once

#include "base/text.h"
#include "target/target.h"
#include "tensor/dtype.h"

enum {
    MAX_RANK = 4096,
    NO_SHAPE = -1,
    NO_AXIS = -1,
    /* Beside the debuggee's address spaces; only a walk over blocks can read these. */
    SPACE_OWN = -1,
    SPACE_FILE = -2,
};

/* A C++ or Python class of arrays, such as Tensor or Eigen::Map. */
struct family {
    const char *name;
    /* Adds the text that the library itself would print; if NULL, ours stands in. */
    tpk_error *(*repr)(const tpk_tensor *tensor, const struct tpk_print_options *options,
                       struct text *out);
    /* The framework that answers for its methods and its gradient; NULL if it has neither. */
    const struct framework *framework;
};

enum values {
    VALUES_UNKNOWN, /* why_no_values says why */
    VALUES_IN_MEMORY,
    VALUES_ALL_ZERO,
};

/* The least detailed style that shows an attribute. */
enum prominence {
    IN_BRIEF,
    IN_SUMMARY,
    IN_TREE, /* as a child, in an IDE */
    IN_INFO,
};

struct attribute {
    struct attribute *next;
    const char *name, *text, *json;
    enum prominence prominence;
    bool quoted;          /* in the summary */
    bool leads_to_tensor; /* the text is the address of one */
    bool lasting;         /* it holds for any slice too */
};

/* Stored integers stand for (stored - zero_point) * scale, rounded to float32. */
struct quantization {
    const double *scales, *zero_points;
    int axis;     /* along which they vary, or NO_AXIS */
    int64_t step; /* in those arrays, from one index of the axis to the next */
};

static inline double dequantized(const struct quantization *map, int64_t channel, double stored)
{
    float centred = (float)stored - (float)map->zero_points[channel * map->step];
    return (float)(centred * map->scales[channel * map->step]);
}

/* Another tensor that this one is made of, or carries. */
struct part {
    struct part *next;
    const char *name;
    const tpk_tensor *tensor;
};

struct tpk_tensor {
    struct arena *arena; /* holds the tensor and its parts, and itself */
    struct target *target;
    const struct family *family;
    const void *native; /* what the family itself knows of it, or of what it was sliced from */
    bool is_slice;

    const struct dtype *dtype; /* NULL if the tensor is undefined */
    int rank;                  /* NO_SHAPE if why_no_shape is set */
    const int64_t *shape;
    int64_t numel;
    const char *why_no_shape;

    enum values values;
    const char *why_no_values;
    bool lacks_attributes; /* for the same cause */
    /* For VALUES_IN_MEMORY; tensor_extent must succeed on them. */
    int space;
    int descriptor; /* for SPACE_FILE */
    bool byte_swapped;
    uint64_t data;
    const int64_t *byte_strides; /* with `data`, also set if the place is known but out of reach */
    const char *values_from;  /* set if they, or a part's, may not be those that the process had */
    bool on_device;           /* they, or a part's, are read from one */
    bool is_borrowed;         /* nothing keeps the memory that holds them alive */
    bool conjugated, negated; /* to be applied to what memory holds */
    const struct quantization *quantization;
    /* Its values are unknown because its parts make them up; either pointer may say how. */
    bool is_composite;
    const struct sparsity *sparsity;
    const tpk_tensor *unwrapped;

    struct attribute *attributes;
    struct part *parts, *last_part;
    int64_t part_count;
};

/* An arena that tpk_tensor_close can free through the tensor; NULL if memory is short. */
struct arena *tensor_arena_create(void);

/* Checks the sizes and counts the elements. The tensor keeps the array. */
tpk_error *tensor_set_shape(tpk_tensor *tensor, int rank, const int64_t *shape);
void tensor_lacks_values(tpk_tensor *tensor, const char *cause);

/* Picks the size or stride of one dimension. A negative `dim` counts from the last. */
tpk_error *value_for_dimension(const int64_t *values, int rank, int64_t dim, uint64_t *ret);

/* The tensor whose values a wrapper stands for; any other tensor itself. */
static inline const tpk_tensor *tensor_unwrap(const tpk_tensor *tensor)
{
    while (tensor->unwrapped)
        tensor = tensor->unwrapped;
    return tensor;
}

/* Whether its values are those of all its parts, side by side. */
static inline bool tensor_is_several(const tpk_tensor *tensor)
{
    return tensor_unwrap(tensor)->is_composite && !tensor_unwrap(tensor)->sparsity;
}

/* The bytes that a tensor with elements touches, relative to its data: [low, high). */
struct extent {
    int64_t low, high;
};
/* False on overflow. */
bool extent_widen(struct extent *extent, int64_t size, int64_t byte_stride);
bool tensor_extent(const tpk_tensor *tensor, struct extent *ret);

/* These keep their strings, and leave lack of memory for arena_check to report. */
struct attribute *tensor_add_text(tpk_tensor *tensor, enum prominence prominence, const char *name,
                                  const char *text);
void tensor_add_integer(tpk_tensor *tensor, enum prominence prominence, const char *name,
                        int64_t value);
void tensor_add_integers(tpk_tensor *tensor, enum prominence prominence, const char *name,
                         const int64_t *values, int count);
void tensor_add_bool(tpk_tensor *tensor, enum prominence prominence, const char *name, bool value);
struct attribute *tensor_add_address(tpk_tensor *tensor, const char *name, uint64_t address);
void tensor_add_part(tpk_tensor *tensor, const char *name, const tpk_tensor *part);

/* NULL if there is none. */
const char *tensor_attribute(const tpk_tensor *tensor, const char *name);
const tpk_tensor *tensor_part(const tpk_tensor *tensor, const char *name);
