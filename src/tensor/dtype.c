#include "tensor/dtype.h"

#include <math.h>
#include <string.h>

#define PLAIN(name_, kind_, size_)                        \
    {                                                     \
        .name = (name_), .kind = (kind_), .size = (size_) \
    }

static const struct dtype dtypes[] = {
    {"float32", DTYPE_FLOAT, 4, false, 8, 23, 127, SPECIALS_IEEE},
    {"float64", DTYPE_FLOAT, 8, false, 11, 52, 1023, SPECIALS_IEEE},
    {"float16", DTYPE_FLOAT, 2, false, 5, 10, 15, SPECIALS_IEEE},
    {"bfloat16", DTYPE_FLOAT, 2, false, 8, 7, 127, SPECIALS_IEEE},
    PLAIN("bool", DTYPE_BOOL, 1),
    PLAIN("int8", DTYPE_SIGNED, 1),
    PLAIN("int16", DTYPE_SIGNED, 2),
    PLAIN("int32", DTYPE_SIGNED, 4),
    PLAIN("int64", DTYPE_SIGNED, 8),
    PLAIN("uint8", DTYPE_UNSIGNED, 1),
    PLAIN("uint16", DTYPE_UNSIGNED, 2),
    PLAIN("uint32", DTYPE_UNSIGNED, 4),
    PLAIN("uint64", DTYPE_UNSIGNED, 8),
    {"complex32", DTYPE_FLOAT, 4, true, 5, 10, 15, SPECIALS_IEEE},
    {"bcomplex32", DTYPE_FLOAT, 4, true, 8, 7, 127, SPECIALS_IEEE},
    {"complex64", DTYPE_FLOAT, 8, true, 8, 23, 127, SPECIALS_IEEE},
    {"complex128", DTYPE_FLOAT, 16, true, 11, 52, 1023, SPECIALS_IEEE},
    {"float8_e5m2", DTYPE_FLOAT, 1, false, 5, 2, 15, SPECIALS_IEEE},
    {"float8_e4m3fn", DTYPE_FLOAT, 1, false, 4, 3, 7, SPECIALS_ALL_ONES},
    {"float8_e5m2fnuz", DTYPE_FLOAT, 1, false, 5, 2, 16, SPECIALS_NEGATIVE_ZERO},
    {"float8_e4m3fnuz", DTYPE_FLOAT, 1, false, 4, 3, 8, SPECIALS_NEGATIVE_ZERO},
    {"float8_e8m0fnu", DTYPE_FLOAT, 1, false, 8, 0, 127, SPECIALS_ALL_ONES},
    {"float8_e5m3fnu", DTYPE_FLOAT, 1, false, 5, 3, 15, SPECIALS_ALL_ONES},
    {"float8_e3m4", DTYPE_FLOAT, 1, false, 3, 4, 3, SPECIALS_IEEE},
    {"float8_e4m3", DTYPE_FLOAT, 1, false, 4, 3, 7, SPECIALS_IEEE},
    {"float8_e4m3b11fnuz", DTYPE_FLOAT, 1, false, 4, 3, 11, SPECIALS_NEGATIVE_ZERO},
    PLAIN("qint8", DTYPE_SIGNED, 1),
    PLAIN("quint8", DTYPE_UNSIGNED, 1),
    PLAIN("qint32", DTYPE_SIGNED, 4),
    PLAIN("quint4x2", DTYPE_OPAQUE, 1),
    PLAIN("quint2x4", DTYPE_OPAQUE, 1),
    PLAIN("float4_e2m1fn_x2", DTYPE_OPAQUE, 1),
    PLAIN("bits1x8", DTYPE_OPAQUE, 1),
    PLAIN("bits2x4", DTYPE_OPAQUE, 1),
    PLAIN("bits4x2", DTYPE_OPAQUE, 1),
    PLAIN("bits8", DTYPE_OPAQUE, 1),
    PLAIN("bits16", DTYPE_OPAQUE, 2),
    PLAIN("int1", DTYPE_OPAQUE, 1),
    PLAIN("int2", DTYPE_OPAQUE, 1),
    PLAIN("int3", DTYPE_OPAQUE, 1),
    PLAIN("int4", DTYPE_OPAQUE, 1),
    PLAIN("int5", DTYPE_OPAQUE, 1),
    PLAIN("int6", DTYPE_OPAQUE, 1),
    PLAIN("int7", DTYPE_OPAQUE, 1),
    PLAIN("uint1", DTYPE_OPAQUE, 1),
    PLAIN("uint2", DTYPE_OPAQUE, 1),
    PLAIN("uint3", DTYPE_OPAQUE, 1),
    PLAIN("uint4", DTYPE_OPAQUE, 1),
    PLAIN("uint5", DTYPE_OPAQUE, 1),
    PLAIN("uint6", DTYPE_OPAQUE, 1),
    PLAIN("uint7", DTYPE_OPAQUE, 1),
};

const struct dtype *dtype_named(const char *name)
{
    for (size_t i = 0; i < COUNT(dtypes); i++)
        if (strcmp(dtypes[i].name, name) == 0)
            return &dtypes[i];
    return NULL;
}

static const struct {
    const char *c_type, *dtype;
} c_types[] = {
    {"float", "float32"},
    {"double", "float64"},
    {"bool", "bool"},
    {"char", "int8"},
    {"signed char", "int8"},
    {"unsigned char", "uint8"},
    {"short", "int16"},
    {"unsigned short", "uint16"},
    {"int", "int32"},
    {"unsigned int", "uint32"},
    {"long", "int64"},
    {"unsigned long", "uint64"},
    {"long long", "int64"},
    {"unsigned long long", "uint64"},
    {"_Float16", "float16"},
    {"__half", "float16"},
    {"__nv_bfloat16", "bfloat16"},
    {"Eigen::half", "float16"},
    {"Eigen::bfloat16", "bfloat16"},
    {"c10::Half", "float16"},
    {"c10::complex<c10::Half>", "complex32"},
    {"c10::complex<float>", "complex64"},
    {"c10::complex<double>", "complex128"},
    {"std::complex<float>", "complex64"},
    {"std::complex<double>", "complex128"},
};

const struct dtype *dtype_of_c_type(const char *name, struct arena *arena)
{
    for (size_t i = 0; i < COUNT(c_types); i++)
        if (strcmp(c_types[i].c_type, name) == 0)
            return dtype_named(c_types[i].dtype);
    /* PyTorch's classes, such as c10::BFloat16 and c10::Float8_e5m2, are named like their
     * dtypes. */
    return starts_with(name, "c10::") ? dtype_named(lower_case(arena, name + strlen("c10::")))
                                      : NULL;
}

const struct dtype *dtype_or_undecoded(const char *name, struct arena *arena)
{
    static const struct dtype unknown = {.name = "unknown"};
    const struct dtype *known = dtype_named(name);
    if (known && known->kind != DTYPE_OPAQUE)
        return known;
    struct dtype *made = ARENA_NEW(arena, struct dtype, 1);
    if (made)
        made->name = printable(arena, name);
    return made ? made : &unknown;
}

static uint64_t low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static unsigned magnitude_bits(const struct dtype *dtype)
{
    return dtype->exponent_bits + dtype->mantissa_bits;
}

static double decode_float(const struct dtype *dtype, uint64_t bits)
{
    uint64_t magnitude = bits & low_bits(magnitude_bits(dtype));
    bool negative = bits != magnitude;
    uint64_t mantissa = magnitude & low_bits(dtype->mantissa_bits);
    uint64_t exponent = magnitude >> dtype->mantissa_bits;
    if (dtype->specials == SPECIALS_IEEE && exponent == low_bits(dtype->exponent_bits))
        return mantissa ? NAN : negative ? -INFINITY : INFINITY;
    if (dtype->specials == SPECIALS_ALL_ONES && magnitude == low_bits(magnitude_bits(dtype)))
        return NAN;
    if (dtype->specials == SPECIALS_NEGATIVE_ZERO && negative && magnitude == 0)
        return NAN;
    /* A format with no mantissa has no subnormals, and so no zero. */
    if (exponent == 0 && dtype->mantissa_bits)
        exponent = 1;
    else
        mantissa |= UINT64_C(1) << dtype->mantissa_bits;
    double value = ldexp((double)mantissa, (int)exponent - dtype->bias - (int)dtype->mantissa_bits);
    return negative ? -value : value;
}

int64_t dtype_to_signed(const struct dtype *dtype, uint64_t bits)
{
    uint64_t sign = UINT64_C(1) << (8 * dtype_component_size(dtype) - 1);
    return (int64_t)((bits ^ sign) - sign);
}

double dtype_to_double(const struct dtype *dtype, uint64_t bits)
{
    switch (dtype->kind) {
    case DTYPE_FLOAT:
        return decode_float(dtype, bits);
    case DTYPE_SIGNED:
        return (double)dtype_to_signed(dtype, bits);
    case DTYPE_BOOL:
        return bits != 0;
    default:
        return (double)bits;
    }
}

bool dtype_can_negate(const struct dtype *dtype)
{
    if (dtype->kind == DTYPE_FLOAT)
        return magnitude_bits(dtype) < 8 * dtype_component_size(dtype);
    return dtype->kind == DTYPE_SIGNED || dtype->kind == DTYPE_UNSIGNED;
}

uint64_t dtype_negate(const struct dtype *dtype, uint64_t bits)
{
    if (dtype->kind != DTYPE_FLOAT)
        return -bits & low_bits(8 * dtype->size);
    uint64_t sign = UINT64_C(1) << magnitude_bits(dtype);
    if (dtype->specials == SPECIALS_NEGATIVE_ZERO && (bits & ~sign) == 0)
        return bits;
    return bits ^ sign;
}

double dtype_magnitude(const double parts[2])
{
    return isnan(parts[0]) || isnan(parts[1]) ? NAN : hypot(parts[0], parts[1]);
}
