/* TensorIterator: the shape that a kernel loops over, and its operands. */
#include <inttypes.h>

#include "frameworks/torch/types/companions.h"
#include "object/show.h"

enum {
    MAX_OPERANDS = 1024,
};

static tpk_error *read_integers(struct decoder *decoder, size_t data_want, size_t count_want,
                                uint64_t owner, struct object *ret)
{
    uint64_t data, count;
    struct span items;
    TRY(read_member(decoder, data_want, owner, &data));
    TRY(read_member(decoder, count_want, owner, &count));
    if (count > MAX_RANK)
        return error_new(TPK_CORRUPT, "absurd rank %" PRIu64, count);
    TRY(span_make(data, count, sizeof(int64_t), &items));
    return list_object(decoder, "", items, sizeof(int64_t), read_long, ret);
}

static tpk_error *read_strides(struct decoder *decoder, uint64_t operand, struct object *ret)
{
    return read_integers(decoder, OPERAND_STRIDES, OPERAND_RANK, operand, ret);
}

struct iterator {
    struct decoder *decoder;
    struct object shape;
    struct span operands;
    int64_t outputs;
};

static tpk_error *read_iterator_child(const struct object *record, int64_t index,
                                      struct object *ret)
{
    const struct iterator *iterator = record->context;
    struct decoder *decoder = iterator->decoder;
    uint64_t size = layout_size(decoder->layout, OPERAND);
    tpk_error *error = NULL;
    if (index == 0) {
        *ret = iterator->shape;
        ret->name = "shape";
    } else if (index == 1) {
        error = list_object(decoder, "", iterator->operands, size, read_strides, ret);
        ret->is_plain = true;
        ret->name = "byte_strides";
    } else {
        int64_t number = index - 2;
        bool output = number < iterator->outputs;
        error = read_handle(decoder,
                            member_address(decoder, OPERAND_TENSOR,
                                           iterator->operands.data + (uint64_t)number * size),
                            ret);
        ret->name = arena_printf(decoder->arena, "%s%" PRId64, output ? "output" : "input",
                                 output ? number : number - iterator->outputs);
    }
    return error;
}

tpk_error *read_iterator(struct decoder *decoder, uint64_t address, struct object *ret)
{
    TRY(expect_class(decoder->target, address, "at::TensorIteratorBase", NULL));
    TRY(torch_need(decoder->build, PART_ITERATOR));
    struct iterator *iterator = ARENA_NEW(decoder->arena, struct iterator, 1);
    if (!iterator)
        return error_no_memory();
    iterator->decoder = decoder;
    uint64_t operands, count;
    TRY(read_integers(decoder, ITERATOR_SHAPE, ITERATOR_RANK, address, &iterator->shape));
    TRY(read_member(decoder, ITERATOR_OPERANDS, address, &operands));
    TRY(read_member(decoder, ITERATOR_OPERAND_COUNT, address, &count));
    TRY(read_signed(decoder, ITERATOR_OUTPUT_COUNT, address, &iterator->outputs));
    if (count > MAX_OPERANDS || iterator->outputs < 0 || iterator->outputs > (int64_t)count)
        return error_new(TPK_CORRUPT, "absurd number of operands");
    iterator->operands = (struct span){operands, (int64_t)count};

    AUTO_TEXT heading = {0};
    text_add(&heading, "TensorIterator(shape=");
    TRY(show_object(&iterator->shape, TPK_STYLE_BRIEF,
                    &(struct tpk_print_options)TPK_PRINT_DEFAULTS, &heading, NULL));
    text_printf(&heading, ", outputs=%" PRId64 ", inputs=%" PRId64 ")", iterator->outputs,
                iterator->operands.count - iterator->outputs);
    *ret = (struct object){.form = OBJECT_RECORD,
                           .text = text_move(&heading, decoder->arena),
                           .arena = decoder->arena,
                           .items.count = 2 + iterator->operands.count,
                           .read_child = read_iterator_child,
                           .context = iterator};
    return NULL;
}
