/* The neutral description of an array: what a decoder produces and everything else consumes. */
#pragma once

#include "base/text.h"
#include "target/target.h"
#include "tensor/dtype.h"

enum {
    MAX_RANK = 4096,
    NO_SHAPE = -1,
    NO_AXIS = -1,
    UNKNOWN_SIZE = -1,
    /* Two more address spaces, beside TPK_SPACE_HOST and TPK_SPACE_CUDA: our own memory, and a
     * file. Only a walk over blocks (scan/walk.h) can read a file. */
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

/* An attribute is shown in the style named here, and in every more detailed one. */
enum prominence {
    IN_BRIEF,
    IN_SUMMARY,
    IN_TREE, /* as a child, in an IDE */
    IN_INFO,
};

/* A named fact about a tensor, such as its device or its grad_fn. */
struct attribute {
    struct attribute *next;
    const char *name, *text, *json;
    enum prominence prominence;
    bool quoted;          /* the summary puts its text in quotes */
    bool leads_to_tensor; /* the text is the address of another tensor, such as the gradient */
    bool lasting;         /* the tensor's slices inherit it */
};

/* Stored integers stand for (stored - zero_point) * scale, rounded to float32. */
struct quantization {
    const double *scales, *zero_points;
    int axis;     /* the axis along which those two vary, or NO_AXIS */
    int64_t step; /* how far to move in those arrays from one index of the axis to the next */
};

static inline double dequantized(const struct quantization *map, int64_t channel, double stored)
{
    float centred = (float)stored - (float)map->zero_points[channel * map->step];
    return (float)(centred * map->scales[channel * map->step]);
}

/* The part of a distributed tensor that this process has. */
#define LOCAL_PART "local"

/* Another tensor that this one is made of, or carries. */
struct part {
    struct part *next;
    const char *name;
    const tpk_tensor *tensor;
};

/* A shape in which some sizes may be expressions. Those are given as UNKNOWN_SIZE. */
struct symbolic_shape {
    int rank;
    const int64_t *sizes;
};

struct tpk_tensor {
    struct arena *arena; /* holds the tensor, its parts, and the struct arena itself */
    struct target *target;
    const struct family *family;
    /* The framework's own struct for this tensor, or for the one that it was sliced from. */
    const void *native;
    bool is_slice;

    const struct dtype *dtype; /* NULL if the tensor is undefined */
    int rank;                  /* NO_SHAPE if why_no_shape is set */
    const int64_t *shape;
    int64_t numel;
    const char *why_no_shape;
    const struct symbolic_shape *symbolic_shape; /* what is known if it has no shape; may be NULL */

    enum values values;
    const char *why_no_values;
    bool lacks_attributes; /* some attributes are missing too, for the reason in why_no_values */
    /* The next members say where the values are, for VALUES_IN_MEMORY. They must be such that
     * tensor_extent succeeds. */
    int space;
    int descriptor; /* for SPACE_FILE */
    bool byte_swapped;
    uint64_t data;
    /* This and `data` are also set if the values' place is known but cannot be read. */
    const int64_t *byte_strides;
    /* Says where the values or those of a part come from, if they may not be what the process had,
     * as with a mapped file that a core leaves out. */
    const char *values_from;
    bool on_device;           /* the values, or those of a part, are read from a device */
    bool is_borrowed;         /* nothing keeps the memory that holds them alive */
    bool conjugated, negated; /* to be applied to what memory holds */
    const struct quantization *quantization;
    /* A composite tensor has no values of its own, because its parts make them up. A sparse one has
     * `sparsity`, and a wrapper has `unwrapped`. A nested one has neither. */
    bool is_composite;
    const struct sparsity *sparsity;
    const tpk_tensor *unwrapped;

    struct attribute *attributes;
    struct part *parts, *last_part;
    int64_t part_count;
};

/* Makes an arena that lives in its own memory, so that tpk_tensor_close can free it through the
 * tensor. Returns NULL if memory is short. */
struct arena *tensor_arena_create(void);

/* Checks the sizes and counts the elements. `shape` is not copied, so it must live as long as the
 * tensor. */
tpk_error *tensor_set_shape(tpk_tensor *tensor, int rank, const int64_t *shape);
/* Marks the values as unknown. The cause is shown in their place. */
void tensor_lacks_values(tpk_tensor *tensor, const char *cause);

/* Picks the size or stride of one dimension. A negative `dim` counts from the last. */
tpk_error *value_for_dimension(const int64_t *values, int rank, int64_t dim, uint64_t *ret);

/* Returns the tensor whose values a wrapper stands for. Any other tensor is returned as it is. */
static inline const tpk_tensor *tensor_unwrap(const tpk_tensor *tensor)
{
    while (tensor->unwrapped)
        tensor = tensor->unwrapped;
    return tensor;
}

/* Whether the tensor is just a collection of its parts, as a nested one is. */
static inline bool tensor_is_several(const tpk_tensor *tensor)
{
    return tensor_unwrap(tensor)->is_composite && !tensor_unwrap(tensor)->sparsity;
}

/* The bytes that a tensor with elements touches, relative to its data: [low, high). */
struct extent {
    int64_t low, high;
};
/* Widens an extent by one more dimension. Returns false on overflow. */
bool extent_widen(struct extent *extent, int64_t size, int64_t byte_stride);
/* Gives the extent of the whole tensor. Returns false on overflow. */
bool tensor_extent(const tpk_tensor *tensor, struct extent *ret);

/* These add an attribute or a part. They do not copy their strings, and they leave lack of memory
 * for arena_check to report. */
struct attribute *tensor_add_text(tpk_tensor *tensor, enum prominence prominence, const char *name,
                                  const char *text);
void tensor_add_integer(tpk_tensor *tensor, enum prominence prominence, const char *name,
                        int64_t value);
void tensor_add_integers(tpk_tensor *tensor, enum prominence prominence, const char *name,
                         const int64_t *values, int count);
void tensor_add_bool(tpk_tensor *tensor, enum prominence prominence, const char *name, bool value);
struct attribute *tensor_add_address(tpk_tensor *tensor, const char *name, uint64_t address);
void tensor_add_part(tpk_tensor *tensor, const char *name, const tpk_tensor *part);

/* These find an attribute's text or a part by its name, and return NULL if there is none. */
const char *tensor_attribute(const tpk_tensor *tensor, const char *name);
const tpk_tensor *tensor_part(const tpk_tensor *tensor, const char *name);
