/* Comparing packed elements of two tensors, whatever their dtypes. */
#pragma once

#include "scan/decode.h"

/* Two elements agree if |a - b| <= atol + rtol * |b|, or if they are equal, or both NaN. */
struct tolerance {
    double rtol, atol;
};

struct comparison {
    struct value_decoder sides[2];
    struct tolerance tolerance;
};

struct mismatch {
    int64_t position;
    long double a[2], b[2];
    long double distance; /* infinite if only one is NaN */
};

struct verdict {
    int64_t count;        /* of pairs that do not agree */
    long double furthest; /* the greatest distance among those, or 0 */
};

/* Both take 1 to DECODED_AT_ONCE pairs, and judge each pair without regard to the others.
 *
 * compare_exactly works in long doubles. compare_quickly works in doubles, and so may round a
 * distance differently. It returns false if it needs AVX2, or if doubles cannot hold the values or
 * their distance. It does not refuse a part of what it has accepted. */
struct verdict compare_exactly(const struct comparison *comparison, struct elements a,
                               struct elements b);
bool compare_quickly(const struct comparison *comparison, struct elements a, struct elements b,
                     struct verdict *ret);

/* The values of one pair and their distance. It leaves `position` 0. */
struct mismatch describe_pair(const struct comparison *comparison, struct elements a,
                              struct elements b);
