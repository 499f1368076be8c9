#include "scan/repack.h"

#include <stdlib.h>
#include <string.h>

#include "scan/simd.h"
#include "scan/walk.h"

enum {
    VECTOR_BYTES = 16,
    LINE_BYTES = 64, /* of the cache */
    STRIP = 256,     /* elements; so many lines stay in the cache until they are used up */
};

INLINE void copy_line(const unsigned char *from, unsigned char *to, struct move axis, size_t size)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < axis.size; i++)
        memcpy(to + i * axis.to, from + i * axis.from, size);
}

/* Copies element by element, in strips along `inner`. */
INLINE void copy_plane(const unsigned char *from, unsigned char *to, struct move outer,
                       struct move inner, size_t size)
{
    for (int64_t start = 0; start < inner.size; start += STRIP) {
        struct move strip = {smaller(STRIP, inner.size - start), inner.from, inner.to};
        for (int64_t i = 0; i < outer.size; i++)
            copy_line(from + start * inner.from + i * outer.from,
                      to + start * inner.to + i * outer.to, strip, size);
    }
}

#ifdef __x86_64__
INLINE void interleave(__m128i a, __m128i b, size_t size, __m128i ret[2])
{
    ret[0] = size == 1   ? _mm_unpacklo_epi8(a, b)
             : size == 2 ? _mm_unpacklo_epi16(a, b)
             : size == 4 ? _mm_unpacklo_epi32(a, b)
                         : _mm_unpacklo_epi64(a, b);
    ret[1] = size == 1   ? _mm_unpackhi_epi8(a, b)
             : size == 2 ? _mm_unpackhi_epi16(a, b)
             : size == 4 ? _mm_unpackhi_epi32(a, b)
                         : _mm_unpackhi_epi64(a, b);
}

/* Transposes a square whose rows are one vector each. Interleaving the upper half of the rows with
 * the lower half, log2(side) times over, does that. */
INLINE void transpose_square(const unsigned char *from, int64_t from_stride, unsigned char *to,
                             int64_t to_stride, size_t size)
{
    const int64_t side = VECTOR_BYTES / (int64_t)size;
    __m128i rows[VECTOR_BYTES], mixed[VECTOR_BYTES];
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        rows[i] = _mm_loadu_si128((const __m128i *)(from + i * from_stride));
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctzll((uint64_t)side); round++) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < side / 2; i++)
            interleave(rows[i], rows[i + side / 2], size, &mixed[2 * i]);
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++)
            rows[i] = mixed[i];
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        _mm_storeu_si128((__m128i *)(to + i * to_stride), rows[i]);
}
#else
INLINE void transpose_square(const unsigned char *from, int64_t from_stride, unsigned char *to,
                             int64_t to_stride, size_t size)
{
    const int64_t step = (int64_t)size, side = VECTOR_BYTES / step;
    copy_plane(from, to, (struct move){side, step, to_stride},
               (struct move){side, from_stride, step}, size);
}
#endif

/* Elements are adjacent along `outer` in the source, and along `inner` in the destination. */
INLINE void transpose(const unsigned char *from, unsigned char *to, struct move outer,
                      struct move inner, size_t size)
{
    const int64_t side = VECTOR_BYTES / (int64_t)size;
    int64_t rows = outer.size / side * side, columns = inner.size / side * side;
    for (int64_t start = 0; start < columns; start += STRIP)
        for (int64_t row = 0; row < rows; row += side)
            for (int64_t column = start; column < smaller(start + STRIP, columns); column += side)
                transpose_square(from + row * outer.from + column * inner.from, inner.from,
                                 to + row * outer.to + column * inner.to, outer.to, size);
    copy_plane(from + rows * outer.from, to + rows * outer.to,
               (struct move){outer.size - rows, outer.from, outer.to}, inner, size);
    copy_plane(from + columns * inner.from, to + columns * inner.to,
               (struct move){inner.size - columns, inner.from, inner.to},
               (struct move){rows, outer.from, outer.to}, size);
}

/* `size` is a constant at every call, so that copying an element is one instruction. */
INLINE void repack_plane_of(const unsigned char *from, unsigned char *to, struct move outer,
                            struct move inner, size_t size)
{
    if (outer.from == (int64_t)size && inner.to == (int64_t)size)
        transpose(from, to, outer, inner, size);
    else if (inner.size < 8 && outer.size > inner.size)
        copy_plane(from, to, inner, outer, size);
    else
        copy_plane(from, to, outer, inner, size);
}

static void repack_plane(const unsigned char *from, unsigned char *to, struct move outer,
                         struct move inner, size_t size)
{
    if (size == 1)
        repack_plane_of(from, to, outer, inner, 1);
    else if (size == 2)
        repack_plane_of(from, to, outer, inner, 2);
    else if (size == 4)
        repack_plane_of(from, to, outer, inner, 4);
    else if (size == 8)
        repack_plane_of(from, to, outer, inner, 8);
    else if (size == 16)
        repack_plane_of(from, to, outer, inner, 16);
    else
        copy_plane(from, to, outer, inner, size);
}

static void repack_planes(const unsigned char *from, unsigned char *to, const struct move *axes,
                          int rank, size_t size)
{
    if (rank == 2)
        repack_plane(from, to, axes[0], axes[1], size);
    for (int64_t i = 0; rank > 2 && i < axes->size; i++)
        repack_planes(from + i * axes->from, to + i * axes->to, axes + 1, rank - 1, size);
}

/* Orders the axes by their `to` strides, longest first, and joins those that continue each other
 * on both sides. Returns how many are left. */
static int simplify(const struct move *axes, int rank, struct move *ret)
{
    int count = 0, joined = 0;
    for (int i = 0; i < rank; i++) {
        if (axes[i].size == 1)
            continue;
        int place = count++;
        for (; place > 0 && ret[place - 1].to < axes[i].to; place--)
            ret[place] = ret[place - 1];
        ret[place] = axes[i];
    }
    for (int i = 0; i < count; i++) {
        struct move axis = ret[i];
        if (joined && ret[joined - 1].from == axis.size * axis.from &&
            ret[joined - 1].to == axis.size * axis.to)
            axis.size *= ret[--joined].size;
        ret[joined++] = axis;
    }
    return joined;
}

void repack(const unsigned char *from, unsigned char *to, const struct move *axes, int rank,
            size_t size)
{
    /* Two axes of one element come first, so that there is always a plane. */
    struct move room[2 + MAX_AXES], *sorted = room + 2;
    room[0] = room[1] = (struct move){.size = 1};
    rank = simplify(axes, rank, sorted);
    /* A run that is contiguous on both sides moves as one large element. */
    if (rank && sorted[rank - 1].from == (int64_t)size && sorted[rank - 1].to == (int64_t)size)
        size *= (size_t)sorted[--rank].size;
    /* The plane holds the innermost axis of each side, so that both use whole lines of the cache.
     */
    for (int i = 0; i < rank - 2; i++) {
        struct move axis = sorted[i];
        int64_t rival = llabs(sorted[rank - 2].from);
        if (axis.from && llabs(axis.from) < LINE_BYTES && (!rival || llabs(axis.from) < rival)) {
            sorted[i] = sorted[rank - 2];
            sorted[rank - 2] = axis;
        }
    }
    int padding = rank < 2 ? 2 - rank : 0;
    repack_planes(from, to, sorted - padding, rank + padding, size);
}
