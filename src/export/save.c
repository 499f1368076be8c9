#include "export/save.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "export/npy.h"
#include "scan/blocks.h"

enum {
    BLOCK_ELEMENTS = 1 << 20,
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

static void add_safetensors_header(struct text *out, const struct dtype *dtype,
                                   const tpk_tensor *tensor, int64_t bytes)
{
    AUTO_TEXT json = {0};
    text_printf(&json, "{\"tensor\":{\"dtype\":\"%s\",\"shape\":[", safetensors_code(dtype));
    text_add_integers(&json, tensor->shape, (size_t)tensor->rank);
    text_add(&json, !dtype->complex ? "" : tensor->rank ? ", 2" : "2");
    text_printf(&json, "],\"data_offsets\":[0,%" PRId64 "]}}", bytes);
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

static tpk_error *write_widened(struct output *output, const struct block *block,
                                const struct walk *walk, const struct dtype *dtype)
{
    double values[2 * DOUBLES_AT_ONCE];
    float singles[2 * DOUBLES_AT_ONCE];
    bool narrow = dtype_component_size(dtype) == sizeof(float);
    for (int64_t first = 0; first < block->count; first += DOUBLES_AT_ONCE) {
        int64_t count =
            block->count - first < DOUBLES_AT_ONCE ? block->count - first : DOUBLES_AT_ONCE;
        block_to_doubles(block, walk, first, count, values);
        for (int64_t i = 0; narrow && i < count * dtype_components(dtype); i++)
            singles[i] = (float)values[i];
        TRY(output_write(output, narrow ? (const void *)singles : values,
                         (size_t)count * dtype->size));
    }
    return NULL;
}

tpk_error *tensor_save(const tpk_tensor *tensor, const char *path, struct text *notes)
{
    bool npy = ends_with(path, ".npy");
    if (!npy && !ends_with(path, ".safetensors"))
        return error_new(TPK_INVALID, "the file's name must end in .npy or .safetensors");
    struct walk walk;
    TRY(walk_plan(tensor, IN_ROW_MAJOR_ORDER, BLOCK_ELEMENTS, &walk));
    tensor = walk.tensor;
    const struct dtype *dtype = choose_dtype(tensor, npy, notes);
    int64_t bytes;
    if (__builtin_mul_overflow(tensor->numel, dtype->size, &bytes))
        return error_new(TPK_INVALID, "it is too large for a file");
    AUTO_TEXT header = {0};
    if (npy)
        npy_add_header(&header, dtype, tensor->shape, tensor->rank);
    else
        add_safetensors_header(&header, dtype, tensor, bytes);
    TRY(text_check(&header));

    AUTO_BLOCK block = {0};
    AUTO_OUTPUT output = OUTPUT_CLOSED;
    TRY(block_init(&block, &walk));
    TRY(output_open(&output, path, (uint64_t)bytes));
    TRY(output_write(&output, header.data, header.length));
    for (int64_t i = 0; i < walk.blocks; i++) {
        TRY(target_poll(tensor->target, (uint64_t)i, (uint64_t)walk.blocks));
        TRY(block_read(&block, &walk, i));
        if (dtype == tensor->dtype || tensor->dtype->kind == DTYPE_OPAQUE)
            TRY(output_write(&output, block.bytes, (size_t)block.count * dtype->size));
        else
            TRY(write_widened(&output, &block, &walk, dtype));
    }
    TRY(target_poll(tensor->target, READING_IS_OVER, READING_IS_OVER));
    return output_commit(&output);
}
