/* What a calling convention needs to know of a C++ type, on a 64-bit processor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed shape stands for a type of which nothing is known. */
struct value_shape {
    size_t size, alignment; /* both 0 if they are not known */
    /* Bit n is set if byte n belongs to an integer or a pointer. Only the first 64 bytes count. */
    uint64_t integer_bytes;
    /* The type has a copy constructor or a destructor of its own, so a caller passes the address of
     * a copy. */
    bool by_address;
    size_t padding;    /* how many bytes at its end belong to no member */
    size_t float_size; /* if all its members are floats of one size, that size; else 0 */
};

/* Initialisers for tables. INTEGERS_SHAPE is a struct of integers or pointers, under 64 bytes. */
#define INTEGERS_SHAPE(size, alignment)                           \
    {                                                             \
        size, alignment, (UINT64_C(1) << (size)) - 1, false, 0, 0 \
    }
#define INTEGER_SHAPE(size) INTEGERS_SHAPE(size, size)
#define FLOAT_SHAPE(size)             \
    {                                 \
        size, size, 0, false, 0, size \
    }
#define BY_ADDRESS_SHAPE(size, alignment) \
    {                                     \
        size, alignment, 0, true, 0, 0    \
    }

/* Whether enough is known to say where an argument of this shape travels. */
static inline bool shape_is_placeable(struct value_shape shape)
{
    return shape.size != 0 || shape.by_address;
}

/* How many words of eight bytes it fills. */
static inline size_t shape_words(struct value_shape shape)
{
    return (shape.size + 7) / 8;
}

/* These compose shapes as a compiler would. If the size of a member is unknown, so is the result's.
 */
struct value_shape shape_of_struct(struct value_shape first, struct value_shape second);
struct value_shape shape_of_union(struct value_shape first, struct value_shape second);

/* Where the second member starts in shape_of_struct. Both sizes must be known. */
size_t offset_of_second(struct value_shape first, struct value_shape second);
