#include "arch/value_shape.h"

enum {
    MASK_BITS = 64,
};

static size_t round_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

size_t offset_of_second(struct value_shape first, struct value_shape second)
{
    return round_up(first.size, second.alignment);
}

static struct value_shape combine(struct value_shape first, struct value_shape second, bool overlap)
{
    struct value_shape whole = {.by_address = first.by_address || second.by_address};
    if (first.size == 0 || second.size == 0)
        return whole;
    size_t offset = overlap ? 0 : offset_of_second(first, second);
    whole.alignment = larger(first.alignment, second.alignment);
    whole.size = round_up(larger(first.size, offset + second.size), whole.alignment);
    whole.padding =
        whole.size - larger(first.size - first.padding, offset + second.size - second.padding);
    whole.float_size = first.float_size == second.float_size ? first.float_size : 0;
    whole.integer_bytes = first.integer_bytes;
    if (offset < MASK_BITS)
        whole.integer_bytes |= second.integer_bytes << offset;
    return whole;
}

struct value_shape shape_of_struct(struct value_shape first, struct value_shape second)
{
    return combine(first, second, false);
}

struct value_shape shape_of_union(struct value_shape first, struct value_shape second)
{
    return combine(first, second, true);
}
