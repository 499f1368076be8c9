#include "export/save.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "export/npy.h"
#include "scan/blocks.h"
#include "scan/decode.h"

enum {
    BLOCK_ELEMENTS = 1 << 20,
    TILE_BYTES = 1 << 25, /* large, so that a transposed tensor is read and written in long runs */
    WIDENED_AT_ONCE = 1 << 17,
    MAX_HEADER = 100000000, /* the safetensors library refuses a longer one */
};

static const char *safetensors_code(const struct dtype *dtype)
{
    static const struct {
        const char *dtype, *code;
    } codes[] = {
        {"bool", "BOOL"},
        {"int8", "I8"},
        {"int16", "I16"},
        {"int32", "I32"},
        {"int64", "I64"},
        {"uint8", "U8"},
        {"uint16", "U16"},
        {"uint32", "U32"},
        {"uint64", "U64"},
        {"float16", "F16"},
        {"bfloat16", "BF16"},
        {"float32", "F32"},
        {"float64", "F64"},
        {"float8_e4m3fn", "F8_E4M3"},
        {"float8_e5m2", "F8_E5M2"},
        /* Each number becomes a pair. */
        {"complex32", "F16"},
        {"bcomplex32", "BF16"},
        {"complex64", "F32"},
        {"complex128", "F64"},
    };
    for (size_t i = 0; i < COUNT(codes); i++)
        if (strcmp(codes[i].dtype, dtype->name) == 0)
            return codes[i].code;
    return NULL;
}

/* What is written for one tensor. The offset counts from the end of the header. */
struct slot {
    const char *key;
    const tpk_tensor *tensor;
    const struct dtype *dtype;
    int64_t offset, bytes;
};

static void add_safetensors_header(struct text *out, const struct slot *slots, size_t count)
{
    AUTO_TEXT json = {0};
    for (const struct slot *slot = slots; slot < slots + count; slot++) {
        text_add(&json, slot == slots ? "{" : ",");
        json_put_string(&(struct json){.out = &json}, NULL, slot->key);
        text_printf(&json, ":{\"dtype\":\"%s\",\"shape\":[", safetensors_code(slot->dtype));
        text_add_integers(&json, slot->tensor->shape, (size_t)slot->tensor->rank);
        text_add(&json, !slot->dtype->complex ? "" : slot->tensor->rank ? ", 2" : "2");
        text_printf(&json, "],\"data_offsets\":[%" PRId64 ",%" PRId64 "]}", slot->offset,
                    slot->offset + slot->bytes);
    }
    text_add(&json, count ? "}" : "{}");
    text_repeat(&json, ' ', -json.length % 8);
    text_add_bytes(out, (const char *)&(uint64_t){json.length}, sizeof(uint64_t));
    text_add(out, text_string(&json));
    out->failed |= json.failed;
}

static const struct dtype *choose_dtype(const tpk_tensor *tensor, bool npy, struct text *notes)
{
    const struct dtype *own = tensor->dtype, *dtype = own;
    const char *format = npy ? ".npy" : "safetensors";
    if (tensor->sparsity)
        text_add(notes, "\nThe sparse tensor was written dense.");
    if (tensor->quantization) {
        dtype = dtype_named("float32");
        text_printf(notes, "\nThe %s values were dequantized to float32.", own->name);
    } else if (own->kind == DTYPE_OPAQUE) {
        dtype = dtype_named(own->size == 1 ? "uint8" : "uint16");
        text_printf(notes, "\n%s has no %s, so its bits were written as %s.", format, own->name,
                    dtype->name);
    } else if (npy ? !npy_has_dtype(own) : !safetensors_code(own)) {
        dtype = dtype_named(own->kind != DTYPE_FLOAT ? "float64"
                            : own->complex           ? "complex64"
                                                     : "float32");
        text_printf(notes, "\n%s has no %s, so the values were widened exactly to %s.", format,
                    own->name, dtype->name);
    }
    if (!npy && dtype->complex)
        text_printf(notes,
                    "\nThe %s values were written as pairs of reals, in a last dimension of 2.",
                    own->name);
    return dtype;
}

/* Where the elements go, and as what. */
struct sink {
    struct output *output;
    uint64_t start; /* of the elements in the file */
    const struct dtype *dtype;
    struct value_decoder decoder;
    void *widened; /* room for WIDENED_AT_ONCE elements; NULL if they are written as they are */
};

static void sink_close(struct sink *sink)
{
    free(sink->widened);
}

static void widen(const struct sink *sink, struct elements elements)
{
    int64_t parts = dtype_components(sink->dtype);
    for (int64_t first = 0; first < elements.count; first += DECODED_AT_ONCE) {
        struct decoded room;
        int64_t count = smaller(DECODED_AT_ONCE, elements.count - first);
        const double *numbers = decode_numbers(
            &sink->decoder, some_elements(&sink->decoder, elements, first, count), &room);
        if (dtype_component_size(sink->dtype) == sizeof(double))
            memcpy((double *)sink->widened + first * parts, numbers,
                   (size_t)(count * parts) * sizeof(double));
        else
            for (int64_t i = 0; i < count * parts; i++)
                ((float *)sink->widened)[first * parts + i] = (float)numbers[i];
    }
}

/* The elements' positions are consecutive. */
static tpk_error *write_run(struct sink *sink, struct elements run)
{
    size_t size = sink->dtype->size;
    if (!sink->widened)
        return output_write_at(sink->output, sink->start + (uint64_t)run.position * size, run.bytes,
                               (size_t)run.count * size);
    for (int64_t first = 0; first < run.count; first += WIDENED_AT_ONCE) {
        struct elements piece =
            some_elements(&sink->decoder, run, first, smaller(WIDENED_AT_ONCE, run.count - first));
        widen(sink, piece);
        TRY(output_write_at(sink->output, sink->start + (uint64_t)piece.position * size,
                            sink->widened, (size_t)piece.count * size));
    }
    return NULL;
}

static tpk_error *write_blocks(struct sink *sink, const struct walk *walk)
{
    const tpk_tensor *tensor = walk->tensor;
    AUTO_BLOCK block = {0};
    TRY(block_init(&block, walk));
    for (int64_t i = 0; i < walk->blocks; i++) {
        TRY(target_poll(tensor->target, (uint64_t)i, (uint64_t)walk->blocks));
        TRY(block_read(&block, walk, i));
        int64_t length = block_run_length(&block, walk);
        for (int64_t nth = 0; nth < block.count; nth += length)
            TRY(write_run(sink, (struct elements){block.bytes + nth * tensor->dtype->size, length,
                                                  block_position(&block, walk, nth)}));
    }
    return NULL;
}

static tpk_error *plan_walk(const tpk_tensor *tensor, struct walk *ret)
{
    int64_t tile = TILE_BYTES / element_size(tensor);
    return walk_plan_tiles(tensor, (struct tiling){BLOCK_ELEMENTS, tile, square_side(tile)}, ret);
}

static tpk_error *plan_slot(const struct walk *walk, bool npy, struct text *notes,
                            struct slot *slot)
{
    slot->tensor = walk->tensor;
    slot->dtype = choose_dtype(slot->tensor, npy, notes);
    return __builtin_mul_overflow(slot->tensor->numel, slot->dtype->size, &slot->bytes)
               ? error_new(TPK_INVALID, "it is too large for a file")
               : NULL;
}

static tpk_error *write_values(struct output *output, uint64_t start, const struct dtype *dtype,
                               const struct walk *walk)
{
    CLEANUP(sink_close) struct sink sink = {.output = output, .start = start, .dtype = dtype};
    if (dtype != walk->tensor->dtype && walk->tensor->dtype->kind != DTYPE_OPAQUE) {
        TRY(value_decoder_init(&sink.decoder, walk->tensor, false));
        sink.widened = malloc((size_t)WIDENED_AT_ONCE * dtype->size);
        if (!sink.widened)
            return error_no_memory();
    }
    return write_blocks(&sink, walk);
}

static tpk_error *begin_file(struct output *output, const char *path, const struct text *header,
                             int64_t bytes)
{
    TRY(text_check(header));
    TRY(output_open(output, path, (uint64_t)bytes));
    return output_write_at(output, 0, header->data, header->length);
}

static tpk_error *end_file(struct output *output, struct target *target)
{
    TRY(target_poll(target, READING_IS_OVER, READING_IS_OVER));
    TRY(target_confirm_reads(target));
    return output_commit(output);
}

tpk_error *tensor_save(const tpk_tensor *tensor, const char *path, struct text *notes)
{
    bool npy = ends_with(path, ".npy");
    if (!npy && !ends_with(path, ".safetensors"))
        return error_new(TPK_INVALID, "the file's name must end in .npy or .safetensors");
    struct walk walk;
    struct slot slot = {.key = "tensor"};
    TRY(plan_walk(tensor, &walk));
    TRY(plan_slot(&walk, npy, notes, &slot));
    AUTO_TEXT header = {0};
    if (npy)
        npy_add_header(&header, slot.dtype, slot.tensor->shape, slot.tensor->rank);
    else
        add_safetensors_header(&header, &slot, 1);
    AUTO_OUTPUT output = OUTPUT_CLOSED;
    TRY(begin_file(&output, path, &header, slot.bytes));
    TRY(write_values(&output, header.length, slot.dtype, &walk));
    return end_file(&output, slot.tensor->target);
}

static tpk_error *plan_named(struct named_tensor named, struct text *notes, struct slot *slot)
{
    AUTO_TEXT own = {0};
    struct walk walk;
    if (strcmp(named.name, "__metadata__") == 0)
        return error_new(TPK_INVALID, "safetensors keeps that name for itself");
    slot->key = named.name;
    TRY(plan_walk(named.tensor, &walk));
    TRY(plan_slot(&walk, false, &own, slot));
    for (const char *line = text_string(&own); *line;) {
        int length = (int)strcspn(++line, "\n");
        text_printf(notes, "\n%s: %.*s", named.name, length, line);
        line += length;
    }
    return text_check(&own);
}

/* The format allows no padding, and loaders need aligned numbers. So the widest come first. */
static tpk_error *place_slots(struct slot *slots, size_t count, int64_t *bytes)
{
    *bytes = 0;
    for (size_t width = sizeof(uint64_t); width; width /= 2) {
        for (struct slot *slot = slots; slot < slots + count; slot++) {
            if ((size_t)dtype_component_size(slot->dtype) != width)
                continue;
            slot->offset = *bytes;
            if (__builtin_add_overflow(*bytes, slot->bytes, bytes))
                return error_new(TPK_INVALID, "they are too large for a file");
        }
    }
    return NULL;
}

static tpk_error *write_slot(struct output *output, uint64_t start, const struct slot *slot)
{
    struct walk walk;
    TRY(plan_walk(slot->tensor, &walk));
    return write_values(output, start + (uint64_t)slot->offset, slot->dtype, &walk);
}

tpk_error *tensors_save(const struct named_tensor *tensors, size_t count, const char *path,
                        struct text *notes)
{
    AUTO_ARENA arena = {0};
    struct slot *slots = ARENA_NEW(&arena, struct slot, count);
    if (!slots)
        return error_no_memory();
    for (size_t i = 0; i < count; i++)
        TRY(error_about(tensors[i].name, plan_named(tensors[i], notes, &slots[i])));
    int64_t bytes;
    TRY(place_slots(slots, count, &bytes));
    AUTO_TEXT header = {0};
    add_safetensors_header(&header, slots, count);
    if (header.length > MAX_HEADER)
        return error_new(TPK_INVALID, "they are too many for one .safetensors file");
    AUTO_OUTPUT output = OUTPUT_CLOSED;
    TRY(begin_file(&output, path, &header, bytes));
    for (size_t i = 0; i < count; i++)
        TRY(error_about(slots[i].key, write_slot(&output, header.length, &slots[i])));
    return count ? end_file(&output, slots->tensor->target) : output_commit(&output);
}
