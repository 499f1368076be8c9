/* Element types, and what their bits mean. Every array library uses the same names. */
#pragma once

#include "base/text.h"

enum dtype_kind {
    DTYPE_OPAQUE, /* known by name only */
    DTYPE_BOOL,
    DTYPE_SIGNED,
    DTYPE_UNSIGNED,
    DTYPE_FLOAT,
};

enum float_specials {
    SPECIALS_IEEE,          /* the top exponent holds infinities and NaNs */
    SPECIALS_ALL_ONES,      /* no infinities; a magnitude of all ones is NaN */
    SPECIALS_NEGATIVE_ZERO, /* no infinities; what would be -0 is NaN */
};

struct dtype {
    const char *name;
    enum dtype_kind kind;
    unsigned size; /* of an element, in bytes */
    bool complex;  /* an element is two floats */
    unsigned exponent_bits, mantissa_bits;
    int bias;
    enum float_specials specials;
};

/* Returns the dtype with a name such as "float32", or NULL for a name that we do not know. */
const struct dtype *dtype_named(const char *name);

/* Returns the dtype with this name if we can read its values as numbers. For any other name, makes
 * a dtype of size 0, whose values are not read. */
const struct dtype *dtype_or_undecoded(const char *name, struct arena *arena);
/* Returns the dtype of a C++ type such as "unsigned char", or NULL if that is not an element
 * type. */
const struct dtype *dtype_of_c_type(const char *name, struct arena *arena);

static inline unsigned dtype_components(const struct dtype *dtype)
{
    return dtype->complex ? 2 : 1;
}

static inline unsigned dtype_component_size(const struct dtype *dtype)
{
    return dtype->size / dtype_components(dtype);
}

/* These take the bits of one component, in the low end of a word. A component is a whole element,
 * or the real or imaginary half of a complex one. */
double dtype_to_double(const struct dtype *dtype, uint64_t bits);
int64_t dtype_to_signed(const struct dtype *dtype, uint64_t bits);
bool dtype_can_negate(const struct dtype *dtype);
uint64_t dtype_negate(const struct dtype *dtype, uint64_t bits);

static inline uint64_t swap_bytes(uint64_t bits, size_t size)
{
    return __builtin_bswap64(bits) >> (64 - 8 * size);
}

/* Returns the magnitude of a complex number, or NaN if either part is NaN. */
double dtype_magnitude(const double parts[2]);
