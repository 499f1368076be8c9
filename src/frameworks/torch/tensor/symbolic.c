#include "frameworks/torch/tensor/symbolic.h"

/* Gives the address and the number of the SymInts that are a tensor's sizes. */
static tpk_error *find_sizes(struct decoder *decoder, uint64_t impl, uint64_t *sizes,
                             uint64_t *rank)
{
    uint64_t extra, shape;
    TRY(torch_need(decoder->build, PART_SYMBOLIC));
    TRY(read_member(decoder, SYMBOLIC_EXTRA, impl, &extra));
    TRY(read_member(decoder, EXTRA_SHAPE, extra, &shape));
    if (layout_has(decoder->layout, EXTRA_RANK)) {
        *sizes = shape;
        return read_member(decoder, EXTRA_RANK, extra, rank);
    }
    TRY(read_member(decoder, SYMBOLIC_SIZES, shape, sizes));
    return read_member(decoder, SYMBOLIC_RANK, shape, rank);
}

static tpk_error *read_sizes(struct decoder *decoder, struct torch_tensor *tensor)
{
    uint64_t address = 0, rank = 0;
    TRY(find_sizes(decoder, tensor->impl, &address, &rank));
    if (rank > MAX_RANK)
        return error_new(TPK_CORRUPT, "absurd rank");
    int64_t *sizes = ARENA_NEW(decoder->arena, int64_t, rank);
    struct symbolic_shape *shape = ARENA_NEW(decoder->arena, struct symbolic_shape, 1);
    if (!sizes || !shape)
        return error_no_memory();
    TRY(target_read(decoder->target, address, sizes, rank * sizeof(*sizes)));
    for (uint64_t dim = 0; dim < rank; dim++) {
        if (symint_is_symbolic((uint64_t)sizes[dim]))
            sizes[dim] = UNKNOWN_SIZE;
        else if (sizes[dim] < 0)
            return error_new(TPK_CORRUPT, "a size is negative");
    }
    *shape = (struct symbolic_shape){(int)rank, sizes};
    tensor->base.symbolic_shape = shape;
    return NULL;
}

tpk_error *torch_read_symbolic_shape(struct decoder *decoder, struct torch_tensor *tensor)
{
    return error_drop_unless_fatal(read_sizes(decoder, tensor));
}
