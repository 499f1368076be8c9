/* Quantized tensors, per tensor and per channel. */
#include <math.h>

#include "format/number.h"
#include "frameworks/torch/tensor/kinds.h"
#include "frameworks/torch/tensor/storage.h"

enum {
    MAX_CHANNELS = 1 << 22,
};

static tpk_error *read_per_tensor(struct decoder *decoder, uint64_t quantizer, tpk_tensor *tensor,
                                  struct quantization *map)
{
    double scale, *numbers = ARENA_NEW(decoder->arena, double, 2);
    int64_t zero_point;
    if (!numbers)
        return error_no_memory();
    TRY(target_read(decoder->target, member_address(decoder, AFFINE_SCALE, quantizer), &scale,
                    sizeof(scale)));
    TRY(read_signed(decoder, AFFINE_ZERO_POINT, quantizer, &zero_point));
    /* PyTorch rounds a per-tensor scale to a float, although it uses per-channel scales as
     * doubles. */
    numbers[0] = (float)scale;
    numbers[1] = (double)zero_point;
    *map = (struct quantization){&numbers[0], &numbers[1], NO_AXIS, 0};

    struct text digits = {0};
    text_add_double(&digits, scale);
    tensor_add_text(tensor, IN_TREE, "qscheme", "per_tensor_affine");
    struct attribute *attribute =
        tensor_add_text(tensor, IN_SUMMARY, "scale", text_move(&digits, decoder->arena));
    if (attribute && isfinite(scale))
        attribute->json = attribute->text;
    tensor_add_integer(tensor, IN_SUMMARY, "zero_point", zero_point);
    return NULL;
}

static tpk_error *read_channels(struct decoder *decoder, size_t want, uint64_t quantizer,
                                int64_t count, const tpk_tensor **part, const double **ret)
{
    TRY(torch_decode_member(decoder, want, quantizer, part));
    if ((*part)->rank != 1 || (*part)->numel != count || count > MAX_CHANNELS)
        return error_new(TPK_CORRUPT, "its scales and zero points do not suit its shape");
    AUTO_FREE struct element *elements = NULL;
    TRY(tensor_read_first(*part, count, &elements));
    double *numbers = ARENA_NEW(decoder->arena, double, (size_t)count);
    if (!numbers)
        return error_no_memory();
    for (int64_t i = 0; i < count; i++)
        numbers[i] = elements[i].value[0];
    *ret = numbers;
    return NULL;
}

static tpk_error *read_per_channel(struct decoder *decoder, uint64_t quantizer, const char *scheme,
                                   tpk_tensor *tensor, struct quantization *map)
{
    int64_t axis;
    TRY(read_signed(decoder, CHANNEL_AXIS, quantizer, &axis));
    if (axis < 0 || axis >= tensor->rank)
        return error_new(TPK_CORRUPT, "its axis of quantization is outside its shape");
    const tpk_tensor *scales, *zero_points;
    *map = (struct quantization){.axis = (int)axis, .step = 1};
    TRY(read_channels(decoder, CHANNEL_SCALES, quantizer, tensor->shape[axis], &scales,
                      &map->scales));
    TRY(read_channels(decoder, CHANNEL_ZERO_POINTS, quantizer, tensor->shape[axis], &zero_points,
                      &map->zero_points));
    tensor_add_text(tensor, IN_TREE, "qscheme", scheme);
    tensor_add_integer(tensor, IN_SUMMARY, "axis", axis);
    tensor_add_part(tensor, "scale", scales);
    tensor_add_part(tensor, "zero_point", zero_points);
    return NULL;
}

tpk_error *decode_quantized(struct decoder *decoder, const struct record *impl,
                            struct torch_tensor *torch)
{
    tpk_tensor *tensor = &torch->base;
    uint64_t quantizer;
    const struct cxx_class *class;
    TRY(read_member(decoder, QUANTIZER, impl->address, &quantizer));
    TRY(expect_class(decoder->target, quantizer, "at::Quantizer", &class));
    if (!torch->strides)
        return error_new(TPK_CORRUPT, "it has no plain sizes and strides");
    /* Dtypes such as quint4x2 pack several elements into a byte, which strides cannot describe. */
    if (tensor->dtype->kind == DTYPE_OPAQUE)
        return error_new(TPK_INVALID, "%s values are not decoded", tensor->dtype->name);
    struct quantization *map = ARENA_NEW(decoder->arena, struct quantization, 1);
    if (!map)
        return error_no_memory();
    if (class_is(class, "at::PerTensorAffineQuantizer"))
        TRY(read_per_tensor(decoder, quantizer, tensor, map));
    else if (class_is(class, "at::PerChannelAffineQuantizer"))
        TRY(read_per_channel(decoder, quantizer, "per_channel_affine", tensor, map));
    else if (class_is(class, "at::PerChannelAffineFloatQParamsQuantizer"))
        TRY(read_per_channel(decoder, quantizer, "per_channel_affine_float_qparams", tensor, map));
    else
        return error_new(TPK_INVALID, "its quantizer is a %s", class_name(class));
    torch->form = FORM_QUANTIZED;
    tensor->quantization = map;
    TRY(torch_locate_values(decoder, impl, torch));
    return tensor->values == VALUES_UNKNOWN ? error_new(TPK_UNREADABLE, "%s", tensor->why_no_values)
                                            : NULL;
}
